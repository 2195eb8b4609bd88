"""The camera reader: capture, matching, presentation attack detection (PAD) and enrolment."""

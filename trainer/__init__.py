"""The part of Earis that fits, exports and evaluates models on a workstation."""

import device  # noqa: F401  (disables onnxruntime's telemetry before anything imports it)

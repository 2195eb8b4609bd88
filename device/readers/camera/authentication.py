"""Authenticating the person at the camera under the configured policy."""

from collections.abc import Sequence
from dataclasses import dataclass

from device.domain.denial import DenialReason
from device.domain.events import AuthenticationFailed, BiometricMatch
from device.domain.modality import Modality
from device.readers.camera.config import RecognitionConfig
from device.readers.camera.identification import Identification
from device.readers.camera.pad import INTERRUPTION_REASONS, PadChallenge
from device.readers.camera.presentation import Presentation, capture_presentation
from device.readers.camera.tracker import Tracker
from device.storage.roster import Roster

_UNMATCHED_REASONS = {
    Modality.IRIS: DenialReason.IRIS_NOT_MATCHED,
    Modality.EAR: DenialReason.EAR_NOT_MATCHED,
}


@dataclass(frozen=True)
class Authentication:
    config: RecognitionConfig
    roster: Roster
    trackers: Sequence[Tracker]
    identification: Identification
    challenge: PadChallenge

    def authenticate_person(self) -> BiometricMatch | AuthenticationFailed:
        first = capture_presentation(self.trackers, self.identification, self.challenge)
        if first is None or first.person is None:
            claimed_id = self.identification.claimed_id
            holder = self.roster.find_by_id(claimed_id) if claimed_id else None
            reason = DenialReason.HOLDER_NOT_MATCHED if holder else DenialReason.NO_MATCH
            return AuthenticationFailed(self.identification.guard_reason or reason, holder)
        needs_both = self.config.policy == "both"
        if failure := _report_pad_failure(first) or (
            self._check_second_factor(first) if needs_both else None
        ):
            return failure
        # The checks take seconds, during which the person may have been suspended or removed.
        if person := self.roster.find_by_id(first.person.id):
            factors = "iris and ear" if needs_both else first.tracker.modality
            return BiometricMatch(person, factors, self.roster.hours.read_hours())
        return AuthenticationFailed(DenialReason.NO_MATCH)

    def deny_during_lockout(self) -> AuthenticationFailed:
        """Name the person for the log. With one comparison and no PAD, nothing reveals a match."""
        for tracker in self.trackers:
            tracker.clear_history()
        matches = [self.identification.match_frames(tracker) for tracker in self.trackers]
        person = next((match.person for match in matches if match), None)
        return AuthenticationFailed(DenialReason.LOCKED_OUT, person, counts_for_lockout=False)

    def _check_second_factor(self, first: Presentation) -> AuthenticationFailed | None:
        [tracker] = [each for each in self.trackers if each is not first.tracker]
        self.identification.wait_for_modality(self.config.both_within_seconds)
        second = capture_presentation([tracker], self.identification, self.challenge)
        if second is None:
            was_compared = tracker.modality in self.identification.compared_samples
            return AuthenticationFailed(_UNMATCHED_REASONS[tracker.modality], first.person, was_compared)
        if (second.person and second.person.id) != (first.person and first.person.id):
            return AuthenticationFailed(DenialReason.FACTOR_MISMATCH, first.person)
        return _report_pad_failure(second)


def _report_pad_failure(presentation: Presentation) -> AuthenticationFailed | None:
    if not (reason := presentation.pad_failure):
        return None
    return AuthenticationFailed(reason, presentation.person, reason not in INTERRUPTION_REASONS.values())

"""Presentation attack detection (PAD) by challenge and response, which a failure makes stronger."""

import random
from collections import Counter
from collections.abc import Callable, Sequence

from device.domain.denial import DenialReason
from device.domain.modality import Modality
from device.readers.camera.claim import Claim
from device.readers.camera.config import RecognitionConfig
from device.readers.camera.light_challenge import run_light_pulse
from device.readers.camera.relief_check import run_relief_check
from device.readers.camera.rig import CameraRig
from device.readers.camera.tracker import Tracker

INTERRUPTION_REASONS = {Modality.IRIS: DenialReason.PAD_EYE_LOST, Modality.EAR: DenialReason.PAD_EAR_LOST}
ROUND_COUNTS = (1, 2, 2, 2, 2, 3)  # by the number of a person's failed challenges since their last pass


class PadChallenge:
    """Only a pass weakens the challenge again. If time did, a looped video could wait for the weakest."""

    def __init__(self, config: RecognitionConfig, rig: CameraRig, rng: random.Random) -> None:
        self._config, self._rig, self._rng = config, rig, rng
        self._failure_counts = Counter[tuple[Modality, str | None]]()
        self._failed_modalities: set[Modality] = set()  # by anyone, since anyone's last pass

    def run_challenge(
        self,
        tracker: Tracker,
        claims: Sequence[Claim],
        person_id: str | None,
        is_cancelled: Callable[[], bool],
    ) -> Sequence[Claim] | DenialReason:
        """Return the claims that pass, or why none does. `person_id` is None for an enrolment."""
        modality, key = tracker.modality, (tracker.modality, person_id)
        if not (self._config.light_challenge if modality is Modality.IRIS else self._config.relief_check):
            return claims
        failure_count = self._failure_counts[key]
        level = min(max(failure_count, modality in self._failed_modalities), len(ROUND_COUNTS) - 1)
        # Set first, since an attacker could interrupt each challenge whose timing does not suit the replay.
        self._failure_counts[key] = max(failure_count, 1)
        for round_index in range(max(ROUND_COUNTS[level], self._config.min_round_count)):
            if is_cancelled():
                return INTERRUPTION_REASONS[modality]
            reasons = self._run_round(tracker, claims, is_first=round_index == 0)
            claims = [claim for claim, reason in zip(claims, reasons, strict=True) if reason is None]
            if not claims:
                reason = min(filter(None, reasons), key=lambda each: each is INTERRUPTION_REASONS[modality])
                if reason is not INTERRUPTION_REASONS[modality]:
                    self._failure_counts[key] = failure_count + 1
                    self._failed_modalities.add(modality)
                return reason
        del self._failure_counts[key]
        self._failed_modalities.discard(modality)
        return claims

    def _run_round(
        self, tracker: Tracker, claims: Sequence[Claim], *, is_first: bool
    ) -> list[DenialReason | None]:
        if tracker.modality is Modality.IRIS:
            return run_light_pulse(self._rig, tracker, claims, self._rng, is_first=is_first)
        return [run_relief_check(self._rig, tracker, claim, self._rng) for claim in claims]

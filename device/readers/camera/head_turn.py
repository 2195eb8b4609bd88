"""Guiding an ear's enrolment through a turn of the head, and choosing references that span the turn."""

import math
from collections.abc import Sequence

import numpy as np

from device.domain.events import DoorPort, EnrolmentSampleCaptured, HeadTurnRequested
from device.recognition.sample import Sample

MIN_TURN_SECONDS = 4.0  # to reach both sides, which the span alone does not show
TURN_TIMEOUT_SECONDS = 8.0
# On generated ears, a turn of 15 degrees to each side spans about 0.23, and a still head about 0.02.
MIN_WIDTH_SPAN = 0.12


class HeadTurn:
    """Prompts on creation, and once more if the head has not turned after MIN_TURN_SECONDS."""

    def __init__(self, door: DoorPort, now: float) -> None:
        self._door, self._started_at = door, now
        self._is_reminded = False
        door.post_event(HeadTurnRequested())

    def check_complete(self, samples: Sequence[Sample], now: float) -> bool:
        elapsed_seconds = now - self._started_at
        if elapsed_seconds < MIN_TURN_SECONDS:
            return False
        if has_head_turn(samples) or elapsed_seconds >= TURN_TIMEOUT_SECONDS:
            self._door.post_event(EnrolmentSampleCaptured())  # the signal to hold still for PAD
            return True
        if not self._is_reminded:
            self._is_reminded = True
            self._door.post_event(HeadTurnRequested())
        return False


def measure_log_width(sample: Sample) -> float:
    """Return the log of the ear's width over its height, which rises with the yaw.

    It levels off once the face is turned about 10 degrees towards the camera. The tragus's and the lobe's
    outlines come from the same affine pose, so they add no information.
    """
    outline = sample.outlines["ear"]
    return math.log(outline.half_width / outline.half_height)


def has_head_turn(samples: Sequence[Sample]) -> bool:
    return bool(np.ptp([measure_log_width(sample) for sample in samples]) >= MIN_WIDTH_SPAN)


def select_spanning_samples(samples: Sequence[Sample], count: int) -> list[Sample]:
    """Choose the two extreme widths and evenly spaced ones between them. Sharpness breaks a tie."""
    remaining = {
        sample: measure_log_width(sample)
        for sample in sorted(samples, key=lambda sample: -sample.measures["sharpness"])
    }
    targets = np.linspace(min(remaining.values()), max(remaining.values()), min(count, len(remaining)))
    selected = []
    for target in np.roll(targets, 1):  # the extremes first, so that no other target takes their samples
        selected.append(min(remaining, key=lambda sample: abs(remaining[sample] - target)))
        del remaining[selected[-1]]
    return selected

"""Ear PAD: the two side lamps in a random order, under which the ear's shadows must change sides."""

import random

from device.domain.denial import DenialReason
from device.domain.pin_roles import OutputRole
from device.readers.camera.claim import Claim
from device.readers.camera.rig import CameraRig
from device.readers.camera.tracker import Tracker
from device.recognition.ear.relief import has_relief
from device.recognition.sample import Sample

LAMP_TIMEOUT_SECONDS = 1.5  # for the exposure to adapt

_LAMPS: list[OutputRole] = ["left_lamp", "right_lamp"]


def run_relief_check(
    rig: CameraRig, tracker: Tracker, claim: Claim, rng: random.Random
) -> DenialReason | None:
    samples = []
    for lamp in rng.sample(_LAMPS, 2):
        if not (sample := _capture_under_lamp(rig, tracker, claim, lamp)):
            return DenialReason.PAD_EAR_LOST
        samples.append(sample)
    return None if has_relief(*samples) else DenialReason.PAD_NO_RELIEF


def _capture_under_lamp(rig: CameraRig, tracker: Tracker, claim: Claim, lamp: OutputRole) -> Sample | None:
    track = claim.track
    with rig.switch_on_lamp(lamp) as checked_time:
        deadline = checked_time + LAMP_TIMEOUT_SECONDS
        while track in tracker.tracks and rig.clock.get_monotonic_time() < deadline:
            tracker.process_frame(after=checked_time)
            if track.latest_time > checked_time:
                checked_time = track.latest_time
                sample = claim.acquire_verified_sample(track.latest)
                if sample and claim.matches_references(sample):
                    return sample
    return None

"""`device capture`: collecting one person's frames for training, under each lamp."""

import time
from collections.abc import Callable
from pathlib import Path

from device.domain.errors import ConfigError, SampleQualityError
from device.domain.modality import Modality
from device.operations.gallery_cache import GalleryCache
from device.recognition.acquisition import Rejection, acquire_samples
from device.recognition.arrays import GreyImage
from device.recognition.components import Preprocessor
from device.service.camera_access import open_cameras
from device.service.camera_access.protocol import Cameras, Lamp
from device.service.config import Config
from device.service.dataset_writer import DatasetWriter
from device.storage.roster import SERVICE_TIMEOUT_SECONDS, Roster

FRAME_INTERVAL_SECONDS = 0.5  # so that the poses differ
QUALITY_TIMEOUT_SECONDS = 30.0  # for each frame

_LAMPS: dict[Modality, list[Lamp]] = {Modality.IRIS: ["light"], Modality.EAR: ["left_lamp", "right_lamp"]}

type Reporter = Callable[[str], None]


def select_modality(config: Config, modality: Modality | None) -> Modality:
    modalities, policy = config.recognition.modalities, config.recognition.policy
    if modality is None and len(modalities) > 1:
        raise ConfigError(f"policy {policy} uses both the iris and the ear: choose one with --modality")
    if modality and modality not in modalities:
        raise ConfigError(f"[recognition] policy is {policy!r}, so the {modality} has no camera")
    return modality or modalities[0]


def capture_dataset(
    config: Config, state_directory: Path, writer: DatasetWriter, frame_count: int, report: Reporter
) -> int:
    """Save `frame_count` frames under each lamp and as many under none, and return the total."""
    modality = writer.modality
    # No lamp comes first, as a pupil takes seconds to dilate again.
    lamps = [None, *(lamp for lamp in _LAMPS[modality] if lamp in config.pins.get_pin_numbers())]
    with Roster(state_directory, create=False, timeout_seconds=SERVICE_TIMEOUT_SECONDS) as roster:
        preprocessor = GalleryCache(roster).get_recogniser(modality).preprocessor
        with open_cameras(config, state_directory, is_reserved=True) as cameras:
            subject = roster.find_by_name(writer.name) or writer.name
            roster.log.record_change("notice", subject, f"capturing {modality} frames for training")
            cameras.capture_burst(modality)  # for the exposure and the lens to settle
            for lamp in lamps:
                for _ in range(frame_count):
                    frame = _capture_usable_frame(cameras, modality, lamp, preprocessor, report)
                    report(f"saved {writer.write_frame(frame, lamp or 'no_lamp')}")
    return frame_count * len(lamps)


def _capture_usable_frame(
    cameras: Cameras,
    modality: Modality,
    lamp: Lamp | None,
    preprocessor: Preprocessor,
    report: Reporter,
) -> GreyImage:
    deadline = time.monotonic() + QUALITY_TIMEOUT_SECONDS
    reported_reason = None
    while True:
        time.sleep(FRAME_INTERVAL_SECONDS)
        frame = cameras.capture_frame(modality, lamp)
        result = acquire_samples(preprocessor, frame)
        if not isinstance(result, Rejection):
            return frame
        if result.reason != reported_reason:
            report(f"rejected: {result.reason}")
            reported_reason = result.reason
        if time.monotonic() >= deadline:
            raise SampleQualityError(
                f"no usable frame within {QUALITY_TIMEOUT_SECONDS:g} s under {lamp or 'no lamp'}: "
                f"{result.reason}; the frames already saved are kept"
            )

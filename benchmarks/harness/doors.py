"""Simulated doors, and the outcome of a presentation at one."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from device.access.config import LockoutConfig
from device.domain.errors import EnrolmentError
from device.domain.events import DoorEvent
from device.hardware.config import PinsConfig
from device.operations.enrolment import EnrolmentOptions, enrol_samples
from device.operations.gallery_cache import GalleryCache
from device.operations.models import install_model
from device.readers.camera.config import RecognitionConfig
from device.recognition.acquisition import acquire_sample
from device.recognition.arrays import GreyImage
from device.recognition.recogniser import Recogniser
from device.recognition.sample import Sample
from device.service.config import Config
from device.service.simulation import Simulation
from device.storage.roster import Roster

GRANTED = "granted"


def acquire_usable_samples(recogniser: Recogniser, frames: Iterable[GreyImage]) -> list[Sample]:
    results = (acquire_sample(recogniser.preprocessor, frame) for frame in frames)
    return [result for result in results if isinstance(result, Sample)]


@contextmanager
def create_state(
    recogniser: Recogniser, members: Iterable[tuple[str, Iterable[GreyImage]]]
) -> Iterator[tuple[Path, list[str]]]:
    """Yield a state directory, and who is enrolled in it: not those whose images fail the button's checks."""
    with tempfile.TemporaryDirectory() as directory:
        names = []
        with Roster(Path(directory)) as roster:
            install_model(roster, recogniser.model)
            galleries = GalleryCache(roster)
            for name, frames in members:
                samples = {recogniser.model.modality: acquire_usable_samples(recogniser, frames)}
                try:
                    names.append(enrol_samples(galleries, name, samples, EnrolmentOptions()).person.name)
                except EnrolmentError as error:
                    print(f"{name} was not enrolled: {error}")
        yield Path(directory), names


@contextmanager
def start_door(
    state_directory: Path, recognition: RecognitionConfig, frame_rate: float, seed: int = 0
) -> Iterator[Simulation]:
    """Its lockout is too short to affect any presentation."""
    config = Config(
        PinsConfig(relay=17, left_lamp=12, right_lamp=13),
        recognition=recognition,
        lockout=LockoutConfig(failures=1000, seconds=0.1, longest_seconds=0.1),
    )
    with closing(Simulation(config, state_directory, seed=seed)) as door:
        door.frame_rate = frame_rate
        yield door


def describe_outcome(events: Iterable[DoorEvent], name: str) -> str:
    """Describe the first decision on a presentation of the member `name`."""
    for event in events:
        if event.kind == "granted":
            return GRANTED if event.person_name == name else "granted as another member"
        if event.kind == "denied":
            return str(event.reason_code)
    return "failure to acquire"

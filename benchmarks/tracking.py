"""Measure what following a presentation as video costs and gains.

    python benchmarks/tracking.py cost SET [--model MODEL]
    python benchmarks/tracking.py patterns SET [--faults NAME,NAME]

`cost` times the reader on a first frame (detection to match) and on each tracked frame, with the same images
in a small and a large frame. `patterns` presents moving eyes, without PAD, to doors of one member behind a
faulty camera, where no other person's references show the pattern. The tuning people are left out.
"""

import math
import statistics
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, islice
from pathlib import Path

import cv2
import numpy as np
from harness.camera_faults import apply_fault
from harness.datasets import exclude_tuning_people, read_joined_dataset
from harness.doors import GRANTED, acquire_usable_samples, create_state, describe_outcome, start_door
from harness.terminal import create_parser, print_table

from device.domain.modality import Modality
from device.hardware.clock import SystemClock
from device.hardware.config import CameraConfig
from device.hardware.frames import Frame
from device.operations.gallery_cache import GalleryCache
from device.readers.camera.config import RecognitionConfig
from device.readers.camera.tracker import Tracker
from device.recognition.arrays import GreyImage
from device.recognition.dataset import get_person_name
from device.recognition.images import load_image
from device.recognition.model import STARTER_PATHS, read_model
from device.recognition.recogniser import Recogniser
from device.service.simulation import Scene
from device.storage.roster import Roster
from trainer.synthetic.pupils import get_fixed_size
from trainer.synthetic.scenes import create_eye_video_scene

REFERENCE_COUNT = 3
FRAME_SIZES = [(640, 480), (2304, 1296)]
TRACKED_FRAME_COUNT = 20
EAR_FRAME_FRACTION = 0.9  # of the frame's height; the ear's detector has no fixed size in pixels
DRIFT_RADII = [0, 0.08, 0.2]  # the eyes of pi-reflex move by 0.1 to 0.3 in a second

type People = dict[str, list[GreyImage]]  # the references, then one probe


class ReplaySource:
    """A `FrameSource` that returns `frames` in turn, without waiting."""

    blocked_seconds = 0.0

    def __init__(self, frames: Sequence[GreyImage]) -> None:
        self._frames = iter(frames)

    def wait_for_frame(self, *, after: float, timeout_seconds: float | None = None) -> Frame:
        return Frame(next(self._frames), max(after, time.monotonic()) + 1 / 30)

    def set_config(self, config: CameraConfig) -> None:
        pass

    def close(self) -> None:
        pass


def render_drifting_frames(image: GreyImage, size: tuple[int, int], scale: float) -> Iterator[GreyImage]:
    for index in range(1 + TRACKED_FRAME_COUNT):
        drift = 8 * scale * np.sin([index / 9, index / 13])
        offset = (np.array(size) - scale * np.array(image.shape[::-1])) / 2 + drift
        transform = np.column_stack([scale * np.eye(2), offset])
        yield cv2.warpAffine(image, transform, size, borderMode=cv2.BORDER_REPLICATE)


def time_frames(
    galleries: GalleryCache, recogniser: Recogniser, frames: list[GreyImage]
) -> tuple[float, float]:
    """Return the milliseconds of the first frame, and the mean of the others."""
    tracker = Tracker(ReplaySource(frames), recogniser, SystemClock())
    start_time = time.perf_counter()
    tracker.process_frame()
    galleries.identify_samples(tracker.modality, tracker.acquire_current_samples())
    matched_time = time.perf_counter()
    for _ in frames[1:]:
        tracker.process_frame()
    return 1e3 * (matched_time - start_time), 1e3 * (time.perf_counter() - matched_time) / len(frames[1:])


def report_cost(recogniser: Recogniser, people: People) -> None:
    timings: dict[tuple[int, int], list[tuple[float, float]]] = {size: [] for size in FRAME_SIZES}
    with (
        create_state(recogniser, ((name, images[:-1]) for name, images in people.items())) as (directory, _),
        Roster(directory) as roster,
    ):
        galleries = GalleryCache(roster)
        for *_, image in people.values():
            for size in FRAME_SIZES:  # alternating, so that the machine's load affects both alike
                scale = (
                    1 if recogniser.model.modality == "iris" else EAR_FRAME_FRACTION * size[1] / len(image)
                )
                frames = list(render_drifting_frames(image, size, scale))
                timings[size].append(time_frames(galleries, recogniser, frames))
    rows = [["frame", "first frame", "tracked frame", "of the first", "of the smallest frame's"]]
    medians = {size: [*map(statistics.median, zip(*each, strict=True))] for size, each in timings.items()}
    for (width, height), (first, tracked) in medians.items():
        ratios = [f"{tracked / first:.0%}", f"{tracked / medians[FRAME_SIZES[0]][1]:.2f}"]
        rows.append([f"{width}x{height}", f"{first:.2f} ms", f"{tracked:.2f} ms", *ratios])
    print_table(rows)


def create_faulty_scene(image: GreyImage, fault: str, drift_radii: float) -> Scene:
    scene, seeds = create_eye_video_scene(image, get_fixed_size, drift_radii), count()
    return lambda outputs, now: apply_fault(fault, scene(outputs, now), next(seeds))


def report_patterns(
    recogniser: Recogniser, people: People, faults: Sequence[str], impostor_count: int
) -> None:
    rows = [["fault", "movement, iris radii", "misses", "false accepts"]]
    config = RecognitionConfig(light_challenge=False)
    for fault in faults:
        grant_counts, attempt_counts = Counter[tuple[float, bool]](), Counter[tuple[float, bool]]()
        for name, images in people.items():
            others = [each for each in people if get_person_name(each) != get_person_name(name)]
            start_index = math.floor(len(others) * list(people).index(name) / len(people))
            impostors = [*others[start_index:], *others[:start_index]][:impostor_count]
            references = [apply_fault(fault, image, seed) for seed, image in enumerate(images[:-1])]
            with (
                create_state(recogniser, [(name, references)]) as (directory, enrolled),
                start_door(directory, config, frame_rate=10) as door,
            ):
                for drift_radii, visitor in (
                    (a, b) for a in DRIFT_RADII for b in [name, *impostors] if enrolled
                ):
                    events = door.present_scene(create_faulty_scene(people[visitor][-1], fault, drift_radii))
                    attempt_counts[drift_radii, visitor == name] += 1
                    grant_counts[drift_radii, visitor == name] += describe_outcome(events, name) == GRANTED
        for drift_radii in DRIFT_RADII:
            mated, non_mated = (drift_radii, True), (drift_radii, False)
            misses = f"{attempt_counts[mated] - grant_counts[mated]} of {attempt_counts[mated]}"
            rows.append(
                [
                    fault,
                    f"{drift_radii:g}",
                    misses,
                    f"{grant_counts[non_mated]} of {attempt_counts[non_mated]}",
                ]
            )
    print_table(rows)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("check", choices=["cost", "patterns"])
    parser.add_argument("dataset", metavar="SET")
    parser.add_argument(
        "--model", type=Path, default=STARTER_PATHS[Modality.IRIS], help="cost: an ear or iris model"
    )
    parser.add_argument("--faults", default="smudge,scratches", help="patterns: those to simulate")
    parser.add_argument("--people", type=int, default=30, metavar="N", help="eyes or ears, at most")
    parser.add_argument("--impostors", type=int, default=4, metavar="N", help="patterns: at each door")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    recogniser = Recogniser(read_model(arguments.model))
    dataset = exclude_tuning_people(read_joined_dataset(arguments.dataset))
    loaded = ((name, [*map(load_image, paths[: REFERENCE_COUNT + 1])]) for name, paths in dataset.items())
    usable = (
        (name, images)
        for name, images in loaded
        if len(images) > REFERENCE_COUNT and acquire_usable_samples(recogniser, images[-1:])
    )
    people = dict(islice(usable, arguments.people))
    if arguments.check == "cost":
        report_cost(recogniser, people)
    else:
        report_patterns(recogniser, people, arguments.faults.split(","), arguments.impostors)


if __name__ == "__main__":
    main()

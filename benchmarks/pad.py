"""Measure presentation attack detection (PAD).

    python benchmarks/pad.py eyes SET [--people N] [--scale S]
    python benchmarks/pad.py recordings PI_REFLEX
    python benchmarks/pad.py ears EAR_MODEL [--people N] [--lamp-fraction F]
    python benchmarks/pad.py relief [--people N]
    python benchmarks/pad.py clutter [MODEL]

`eyes` and `ears` make whole presentations at a simulated door. Each meets a new door, and so the weakest
challenge, except in the row of one door. `eyes` enrols three images of each eye but the tuning people's, and
animates the fourth: its pupil follows a model, not a recording.

`relief` applies only the relief check, to generated ears and prints, at several strengths of the side lamps.
`recordings` tracks the eye in real videos of the reflex, and applies the door's rule to them.
`clutter` counts the samples acquired from frames with no eye or ear. Only a sample can be enrolled or match.
"""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from harness.datasets import exclude_tuning_people, read_joined_dataset
from harness.doors import GRANTED, acquire_usable_samples, create_state, describe_outcome, start_door
from harness.terminal import create_parser, print_table

from device.domain.errors import SampleQualityError
from device.domain.modality import Modality
from device.readers.camera.config import RecognitionConfig
from device.readers.camera.reflex import PupilMeasurement, Verdict, evaluate_reflex
from device.recognition.arrays import GreyImage
from device.recognition.dataset import read_dataset
from device.recognition.ear.preprocessor import EarPreprocessor
from device.recognition.ear.relief import has_relief
from device.recognition.images import load_image
from device.recognition.model import STARTER_PATHS, ComponentSpec, read_model
from device.recognition.observation import Observation
from device.recognition.recogniser import Recogniser
from device.service.simulation import Scene
from trainer.synthetic import pupils, scenes
from trainer.synthetic.clutter import render_clutter
from trainer.synthetic.ears import LAMP_FRACTION, render_ear

IRIS_REFERENCE_COUNT, EAR_REFERENCE_COUNT = 3, 5
FIRST_EAR_IDENTITY = 500
LAMP_FRACTIONS = (0.1, 0.2, 0.3, 0.35, LAMP_FRACTION, 0.6, 0.67, 0.8)
FIRST_CLUTTER_SEED = 10**6
RECORDING_FRAME_RATE = 9
LIGHT_FRAME_RANGE = range(40, 50)  # of pi-reflex; the first lit frame is the one that brightens most


class Condition(NamedTuple):
    label: str
    create_scene: Callable[[str, np.random.Generator], Scene]  # for a member's name
    frame_rate: float = 30
    shares_door: bool = False


def report_conditions(
    state_directory: Path, names: Sequence[str], config: RecognitionConfig, conditions: Sequence[Condition]
) -> None:
    rows = [["presentation", "frames a second", "granted", "median seconds", "other outcomes"]]
    for label, create_scene, frame_rate, shares_door in conditions:
        outcomes, durations = Counter[str](), []
        with ExitStack() as stack:
            for seed, name in enumerate(names):
                if seed == 0 or not shares_door:
                    stack.close()
                    door = stack.enter_context(start_door(state_directory, config, frame_rate, seed))
                start_time = door.get_monotonic_time()
                events = door.present_scene(create_scene(name, np.random.default_rng(seed)))
                outcomes[describe_outcome(events, name)] += 1
                durations += [event.monotonic_time - start_time for event in events if event.kind == GRANTED]
        granted = f"{outcomes.pop(GRANTED, 0)} of {len(names)}"
        duration = f"{statistics.median(durations):.2f}" if durations else "-"
        others = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
        rows.append([label, f"{frame_rate:g}", granted, duration, others or "-"])
    print_table(rows)


def list_eye_conditions(probes: dict[str, GreyImage]) -> Iterator[Condition]:
    def animate_pupil(
        create_pupil: Callable[[np.random.Generator], pupils.PupilModel],
    ) -> Callable[[str, np.random.Generator], Scene]:
        return lambda name, rng: scenes.create_eye_video_scene(probes[name], create_pupil(rng))

    def create_live_condition(latency: float, constriction: float, frame_rate: int) -> Condition:
        label = f"live: latency {latency} s, constriction {constriction:.0%}"
        return Condition(label, animate_pupil(lambda _: pupils.LivePupil(latency, constriction)), frame_rate)

    for latency, constriction, frame_rate in product([0.2, 0.45], [0.08, 0.3], [10, 60]):
        yield create_live_condition(latency, constriction, frame_rate)
    yield create_live_condition(0.25, 0.2, 30)
    yield create_live_condition(0.25, 0.2, 5)
    attacks: dict[str, Callable[[str, np.random.Generator], Scene]] = {
        "still": animate_pupil(lambda _: pupils.get_fixed_size),
        "still, moved, tilted and relit": lambda name, rng: scenes.create_photograph_scene(
            probes[name], int(rng.integers(2**32))
        ),
        "still, defocused after the light": lambda name, _: scenes.create_defocused_scene(probes[name]),
        "two stills, swapped": animate_pupil(
            lambda rng: pupils.create_swapped_pupil(rng.uniform(0.2, 0.45), rng.uniform(0.05, 0.25))
        ),
        "looped clip of a shrinking pupil": animate_pupil(
            lambda rng: pupils.create_shrinking_pupil(rng.uniform(1.5, 6), rng.random())
        ),
    }
    for (label, create_scene), frame_rate in product(attacks.items(), [10, 30]):
        yield Condition(label, create_scene, frame_rate)
    video = animate_pupil(lambda rng: pupils.create_recorded_pupil(rng.uniform(2, 3), rng.random()))
    yield Condition("looped video of a reflex", video)
    yield Condition("looped video of a reflex, at one door", video, shares_door=True)


def report_eyes(directories: str, person_count: int, scale: float) -> None:
    recogniser = Recogniser(read_model(STARTER_PATHS[Modality.IRIS]))
    dataset = exclude_tuning_people(read_joined_dataset(directories))
    images = {
        name: [
            cv2.resize(load_image(path), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            for path in paths[: IRIS_REFERENCE_COUNT + 1]
        ]
        for name, paths in islice(dataset.items(), person_count)
        if len(paths) > IRIS_REFERENCE_COUNT
    }
    probes = {
        name: each[-1] for name, each in images.items() if acquire_usable_samples(recogniser, each[-1:])
    }
    with create_state(recogniser, ((name, images[name][:-1]) for name in probes)) as (state_directory, names):
        report_conditions(state_directory, names, RecognitionConfig(), [*list_eye_conditions(probes)])


def report_ears(model_path: Path, person_count: int, lamp_fraction: float) -> None:
    identities = range(FIRST_EAR_IDENTITY, FIRST_EAR_IDENTITY + person_count)
    members = (
        (str(each), [render_ear(each, shot) for shot in range(EAR_REFERENCE_COUNT)]) for each in identities
    )
    conditions = [
        Condition(
            "live", lambda name, _: scenes.create_live_ear_scene(int(name), 100, lamp_fraction=lamp_fraction)
        ),
        Condition(
            "print under the lamps",
            lambda name, _: scenes.create_printed_ear_scene(int(name), 100, lamp_fraction=lamp_fraction),
        ),
        Condition(
            "still, moved, tilted and relit",
            lambda name, _: scenes.create_photograph_scene(render_ear(int(name), 100), int(name)),
        ),
    ]
    with create_state(Recogniser(read_model(model_path)), members) as (state_directory, names):
        report_conditions(state_directory, names, RecognitionConfig("ear"), conditions)


def report_relief(person_count: int) -> None:
    preprocess_frame = EarPreprocessor(ComponentSpec("ear")).preprocess_frame
    identities = range(FIRST_EAR_IDENTITY, FIRST_EAR_IDENTITY + person_count)

    def check_scene(scene: Scene) -> bool:
        try:
            return has_relief(*map(preprocess_frame, [scene({"left_lamp"}, 1), scene({"right_lamp"}, 1.1)]))
        except SampleQualityError:
            return False

    rows = [["lamp's fraction of the light", "live ears passed", "prints passed"]]
    for fraction in LAMP_FRACTIONS:
        pass_counts = [
            sum(check_scene(create_scene(each, 100, lamp_fraction=fraction)) for each in identities)
            for create_scene in (scenes.create_live_ear_scene, scenes.create_printed_ear_scene)
        ]
        rows.append([f"{fraction:.0%}", *(f"{count} of {person_count}" for count in pass_counts)])
    print_table(rows)


def measure_pupil_sizes(frames: Sequence[GreyImage]) -> list[PupilMeasurement]:
    """Measure each usable frame, with its index as the time."""
    preprocessor = Recogniser(read_model(STARTER_PATHS[Modality.IRIS])).preprocessor
    sizes = []
    previous: Observation | None = None
    for index, frame in enumerate(frames):
        with suppress(SampleQualityError):
            followed = previous.follow_into(frame) if previous else None
            previous = followed or preprocessor.detect_observations(frame)[0]
            sizes.append(
                PupilMeasurement(index, previous.measure_pupil_size() or math.nan, previous.sharpness)
            )
    return sizes


def evaluate_recording(sizes: Sequence[PupilMeasurement], light_index: float) -> Verdict:
    series = [each._replace(time=(each.time - light_index) / RECORDING_FRAME_RATE) for each in sizes]
    verdicts = (
        evaluate_reflex(series[: index + 1], each.time) for index, each in enumerate(series) if each.time > 0
    )
    return next((verdict for verdict in verdicts if verdict is not Verdict.PENDING), Verdict.INTERRUPTED)


def report_recordings(directory: Path) -> None:
    """The light came on between two frames, so each case tries five times in that interval."""
    rows = [["recording", "case", "passed"]]
    for name, paths in read_dataset(directory).items():
        frames = list(map(load_image, paths))
        lit_index = max(LIGHT_FRAME_RANGE, key=lambda index: frames[index].mean() - frames[index - 1].mean())
        forward, backward = measure_pupil_sizes(frames), measure_pupil_sizes(frames[::-1])
        for label, sizes, first_lit_indices in [
            ("as recorded", forward, [lit_index]),
            ("light 1 s early", forward, [lit_index - RECORDING_FRAME_RATE]),
            ("light 1 s late", forward, [lit_index + RECORDING_FRAME_RATE]),
            ("reversed, light at each frame from 30 to 59", backward, list(range(30, 60))),
        ]:
            light_indices = np.add.outer(first_lit_indices, np.linspace(-0.99, -0.01, 5)).ravel().tolist()
            pass_count = sum(evaluate_recording(sizes, each) is Verdict.PASSED for each in light_indices)
            rows.append([name, label, f"{pass_count} of {len(light_indices)}"])
    print_table(rows)


def report_clutter(model_path: Path, frame_count: int) -> None:
    frames = map(render_clutter, range(FIRST_CLUTTER_SEED, FIRST_CLUTTER_SEED + frame_count))
    sample_count = len(acquire_usable_samples(Recogniser(read_model(model_path)), frames))
    print(f"{sample_count} of {frame_count:,} frames with no eye or ear gave a sample")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("check", choices=["eyes", "recordings", "ears", "relief", "clutter"])
    parser.add_argument(
        "path", type=Path, nargs="?", default=STARTER_PATHS[Modality.IRIS], metavar="SET|MODEL"
    )
    parser.add_argument("--people", type=int, default=50, metavar="N", help="eyes or ears, at most")
    parser.add_argument("--scale", type=float, default=1, help="eyes: resize each image by this factor")
    parser.add_argument(
        "--lamp-fraction",
        type=float,
        default=LAMP_FRACTION,
        metavar="F",
        help="ears: a side lamp's fraction of the light",
    )
    parser.add_argument("--frames", type=int, default=2000, metavar="N", help="frames of clutter")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    match arguments.check:
        case "eyes":
            report_eyes(str(arguments.path), arguments.people, arguments.scale)
        case "recordings":
            report_recordings(arguments.path)
        case "ears":
            report_ears(arguments.path, arguments.people, arguments.lamp_fraction)
        case "relief":
            report_relief(arguments.people)
        case _:
            report_clutter(arguments.path, arguments.frames)


if __name__ == "__main__":
    main()

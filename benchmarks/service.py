"""Measure the service's CPU load while idle, and its memory over many presentations (Linux only).

    python benchmarks/service.py DIRECTORY waiting [--ear-model MODEL]
    python benchmarks/service.py DIRECTORY endurance [--presentations N]

A roster of generated people is cached in DIRECTORY. For `waiting`, the real service runs in its own process,
on simulated pins and a camera that reads a directory. `endurance` runs a simulated door, with PAD on.
"""

import os
import resource
import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Iterable, Set
from contextlib import suppress
from itertools import cycle, islice, product
from pathlib import Path

import cv2
from harness.doors import start_door
from harness.processes import (
    build_device_command,
    measure_cpu_load,
    run_in_new_process,
    start_service,
    wait_for_service,
    write_door_config,
)
from harness.terminal import create_parser, print_table

import device.cli  # noqa: F401  (counts towards the real service's memory)
from device.domain.errors import EnrolmentError, SampleQualityError
from device.domain.modality import Modality
from device.domain.pin_roles import OutputRole
from device.operations.enrolment import EnrolmentOptions, enrol_samples
from device.operations.gallery_cache import GalleryCache
from device.readers.camera.config import RecognitionConfig
from device.recognition.arrays import GreyImage
from device.service.recorders import RosterRecorder
from device.service.simulation import Scene
from device.storage.roster import Roster
from trainer.synthetic import pupils
from trainer.synthetic.clutter import render_clutter
from trainer.synthetic.irises import render_eye
from trainer.synthetic.scenes import create_eye_video_scene

REFERENCE_COUNT = 5  # per person
FRAME_SIZES = [(640, 480), (2304, 1296)]
SCENE_FRAME_COUNTS = {"static": 1, "always changing": 8}
IMPOSTOR_IDENTITY = 10**6
REPORT_COUNT = 10  # in an endurance run


def fill_roster(state_directory: Path, person_count: int) -> None:
    """Enrol generated people up to `person_count`, skipping each who has an unusable image."""
    with Roster(state_directory) as roster:
        galleries, identity = GalleryCache(roster), len(roster.list_people())
        preprocessor = galleries.get_recogniser(Modality.IRIS).preprocessor
        while (enrolled_count := len(roster.list_people())) < person_count:
            frames = (render_eye(identity, shot) for shot in range(REFERENCE_COUNT))
            with suppress(SampleQualityError, EnrolmentError):
                samples = {Modality.IRIS: list(map(preprocessor.preprocess_frame, frames))}
                enrol_samples(galleries, f"synthetic-{identity}", samples, EnrolmentOptions())
            identity += 1
    print(f"{enrolled_count:,} people enrolled", flush=True)


def write_frames(work_directory: Path, frames: Iterable[GreyImage]) -> None:
    """Replace the camera's frames. They are PGM files, whose decoding costs as little as a camera's copy."""
    frame_directory = work_directory / "frames"
    shutil.rmtree(frame_directory, ignore_errors=True)
    frame_directory.mkdir()
    for index, frame in enumerate(frames):
        cv2.imwrite(frame_directory / f"{index:03}.pgm", frame)


def read_resident_mb(pid: int) -> float:
    page_count = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return page_count * resource.getpagesize() / 1e6


def report_idle_load(work_directory: Path, ear_model_path: Path | None, duration_seconds: float) -> None:
    """Measure each policy and frame size for `duration_seconds`, after half as long to warm up."""
    state_directory = work_directory / "state"
    device_command = build_device_command(state_directory)
    if ear_model_path:
        subprocess.run([*device_command, "install", ear_model_path], check=True, stdout=subprocess.DEVNULL)
    rows = [["policy", "frame", "scene", "load of one core", "resident"]]
    policies = ["iris", "either"] if ear_model_path else ["iris"]
    for policy, (width, height), (scene, frame_count) in product(
        policies, FRAME_SIZES, SCENE_FRAME_COUNTS.items()
    ):
        # Every fifth seed of the clutter is noise.
        write_frames(
            work_directory, [cv2.resize(render_clutter(5 * n), (width, height)) for n in range(frame_count)]
        )
        with start_service(state_directory, write_door_config(work_directory, policy)) as process:
            wait_for_service(state_directory, process)
            time.sleep(duration_seconds / 2)
            load = measure_cpu_load(process.pid, duration_seconds)
            rows.append([policy, f"{width}x{height}", scene, load, f"{read_resident_mb(process.pid):.0f} MB"])
            # This fails on a fault, which would have made the load too low.
            subprocess.run([*device_command, "status"], check=True, capture_output=True)
    print_table(rows)


def create_cached_scene(identity: int, pupil: pupils.PupilModel) -> Scene:
    """Render each size of the pupil once, since rendering would take longer than the door does."""
    scale = 1.0
    video = create_eye_video_scene(render_eye(identity, REFERENCE_COUNT), lambda *_: scale, drift_radii=0)
    frames: dict[float, GreyImage] = {}

    def get_frame(outputs: Set[OutputRole], now: float) -> GreyImage:
        nonlocal scale
        scale = round(pupil(now, "light" in outputs), 2)
        if scale not in frames:
            frames[scale] = video(outputs, now)
        return frames[scale]

    return get_frame


def report_endurance(state_directory: Path, presentation_count: int) -> None:
    """Present two members, a photograph of one and an impostor in turn, with the audit log being written."""
    cv2.setNumThreads(1)
    scenes = [
        create_cached_scene(0, pupils.LivePupil(hippus=0)),
        create_cached_scene(0, pupils.get_fixed_size),
        create_cached_scene(1, pupils.LivePupil(hippus=0)),
        create_cached_scene(IMPOSTOR_IDENTITY, pupils.LivePupil(hippus=0)),
    ]
    counts = Counter[str]()
    with start_door(state_directory, RecognitionConfig(), frame_rate=10) as door:
        door.control_loop.start_adapter(RosterRecorder(state_directory))
        for number, scene in enumerate(islice(cycle(scenes), presentation_count), start=1):
            counts.update(event.kind for event in door.present_scene(scene, 0.2))
            door.board.history.clear()  # only simulated pins have one
            if number % max(presentation_count // REPORT_COUNT, 1) == 0:
                outcomes = ", ".join(f"{counts[kind]:,} {kind}" for kind in ("granted", "denied", "fault"))
                print(
                    f"{number:6,} presentations: {read_resident_mb(os.getpid()):.1f} MB, {outcomes}",
                    flush=True,
                )


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("work_directory", type=Path, metavar="DIRECTORY")
    parser.add_argument("check", choices=["waiting", "endurance"])
    parser.add_argument("--people", type=int, default=1000, metavar="N", help="at least, in the roster")
    parser.add_argument("--ear-model", type=Path, metavar="MODEL", help="waiting: also measure `either`")
    parser.add_argument("--seconds", type=float, default=20, help="waiting: the duration of a measurement")
    parser.add_argument(
        "--presentations", type=int, default=50_000, metavar="N", help="endurance: its length"
    )
    arguments = parser.parse_args()
    fill_roster(arguments.work_directory / "state", arguments.people)
    if arguments.check == "waiting":
        report_idle_load(arguments.work_directory, arguments.ear_model, arguments.seconds)
    else:
        run_in_new_process(report_endurance, arguments.work_directory / "state", arguments.presentations)


if __name__ == "__main__":
    main()

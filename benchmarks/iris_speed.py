"""Time an iris decision on one thread.

    python benchmarks/iris_speed.py SET [--peer COMMAND]

SET holds at least twice --people identities, in frames about 320 pixels wide. The peer is a shell command
that makes a template of every image in the directory `{images}`, and writes to the directory `{out}`. Its
start-up time, measured on one image, is subtracted. Each figure is the lowest median of several rounds.

File to decision is the time of `device identify`. The table's galleries have their samples in memory, so its
rows exclude reading them from the roster.
"""

import json
import shlex
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import cv2
import numpy as np
from harness.camera_faults import apply_fault
from harness.galleries import encode_frame, enrol_members, identify_probes
from harness.processes import build_device_command
from harness.terminal import create_parser, print_table

from device.domain.modality import Modality
from device.recognition.arrays import GreyImage
from device.recognition.dataset import read_dataset
from device.recognition.gallery import Gallery
from device.recognition.images import load_image
from device.recognition.iris.coarse_code import SMALL_SHIFT_COUNT
from device.recognition.iris.iris_code import COARSE_CODE_BYTES
from device.recognition.model import STARTER_PATHS, read_model
from device.recognition.recogniser import Recogniser
from trainer.synthetic.clutter import render_clutter

REFERENCE_COUNT = 3  # per member
EMPTY_FRAME_COUNT = 50
CLUTTER_KINDS = ("noise", "uniform", "gradient", "ellipses", "text")  # by seed, as in `render_clutter`
TIMED_FAULTS = ("flicker", "smudge")
SCAN_COUNT = 20
UPDATE_COUNT = 99

type Timing = tuple[str, float]  # a label and milliseconds


@dataclass(frozen=True)
class Workload:
    references: list[list[Path]]  # of each member
    probes_by_group: dict[str, list[Path]]  # "members" and "impostors"
    round_count: int
    large_template_count: int

    @property
    def probes(self) -> list[Path]:
        return [path for paths in self.probes_by_group.values() for path in paths]

    def measure_decision_ms(self, gallery: Gallery, frames: Iterable[GreyImage]) -> float:
        return self.measure_median_ms(
            lambda frame: identify_probes(gallery, encode_frame(gallery.recogniser, frame)), list(frames)
        )

    def measure_median_ms[Input](self, function: Callable[[Input], object], inputs: Sequence[Input]) -> float:
        """Return the median time of `function` over `inputs`, in the fastest round."""

        def measure_call_ms(value: Input) -> float:
            start = time.perf_counter()
            function(value)
            return 1000 * (time.perf_counter() - start)

        return min(statistics.median(map(measure_call_ms, inputs)) for _ in range(self.round_count))


def copy_images(paths: Iterable[Path], output_directory: Path) -> Path:
    output_directory.mkdir(parents=True)
    for index, path in enumerate(paths):
        shutil.copy(path, output_directory / f"{index}{path.suffix}")
    return output_directory


def measure_peer_seconds(peer_command: str, image_directory: Path) -> float:
    with tempfile.TemporaryDirectory() as output_directory:
        command = peer_command.replace("{images}", shlex.quote(str(image_directory)))
        command = command.replace("{out}", shlex.quote(output_directory))
        start = time.perf_counter()
        subprocess.run(command, shell=True, check=True, capture_output=True)
        return time.perf_counter() - start


def report_file_to_decision(workload: Workload, peer_command: str | None, work_directory: Path) -> None:
    """Alternate between `device identify`, which reports its own time for each image, and the peer."""
    for index, paths in enumerate(workload.references):
        copy_images(paths, work_directory / "members" / str(index))
    device = build_device_command(work_directory / "state")
    subprocess.run([*device, "enrol", "--from", work_directory / "members"], capture_output=True)
    all_probes = copy_images(workload.probes, work_directory / "probes")
    first_probe = copy_images(workload.probes[:1], work_directory / "first-probe")
    device_ms: dict[str, list[float]] = {group: [] for group in workload.probes_by_group}
    peer_ms = []
    for _ in range(workload.round_count):
        output = subprocess.run(
            [*device, "identify", "--json", *workload.probes], capture_output=True, check=True
        )
        answers = map(json.loads, output.stdout.splitlines())
        ms_by_path = {path: answer["ms"] for path, answer in zip(workload.probes, answers, strict=True)}
        for group, paths in workload.probes_by_group.items():
            device_ms[group].append(statistics.median(ms_by_path[path] for path in paths))
        if peer_command:
            total_seconds = measure_peer_seconds(peer_command, all_probes)
            start_up_seconds = measure_peer_seconds(peer_command, first_probe)
            peer_ms.append(1000 * (total_seconds - start_up_seconds) / (len(workload.probes) - 1))
    if peer_ms:
        print(f"peer, file to template: {min(peer_ms):.1f} ms")
    for group, paths in workload.probes_by_group.items():
        median_ms = min(device_ms[group])
        ratio = f"; the peer takes {min(peer_ms) / median_ms:.1f} times as long" if peer_ms else ""
        print(
            f"file to decision, {len(workload.references)} people, {len(paths)} images of {group}: "
            f"{median_ms:.2f} ms{ratio}"
        )


def pad_frames(frames: Iterable[GreyImage], width: int, height: int) -> list[GreyImage]:
    """Extend each frame to `width` x `height` with its mean grey level."""
    padded = []
    for frame in frames:
        right, bottom = max(width - frame.shape[1], 0), max(height - frame.shape[0], 0)
        padded.append(
            cv2.copyMakeBorder(frame, 0, bottom, 0, right, cv2.BORDER_CONSTANT, value=cv2.mean(frame))
        )
    return padded


def measure_decisions(workload: Workload, recogniser: Recogniser) -> Iterator[Timing]:
    """Time decisions on decoded frames, with one template per member and then in a large gallery."""
    references = {
        str(index): [encode_frame(recogniser, load_image(paths[0]))]
        for index, paths in enumerate(workload.references)
    }
    gallery, rng = enrol_members(recogniser, references), np.random.default_rng(0)

    def measure_frames_ms(frames: Iterable[GreyImage]) -> float:
        return workload.measure_decision_ms(gallery, frames)

    def add_and_remove_template(template: bytes) -> None:
        gallery.add_templates("", [template])
        gallery.remove_templates("")

    frames = [load_image(path) for path in workload.probes]
    yield f"frame to decision, {len(gallery)} templates", measure_frames_ms(frames)
    yield "  in a 640x480 frame", measure_frames_ms(pad_frames(frames, 640, 480))
    yield "  in a 4608x2592 frame", measure_frames_ms(pad_frames(frames[::10], 4608, 2592))
    gradients = np.linspace(60, 160, 640) + rng.normal(0, 4, (EMPTY_FRAME_COUNT, 480, 640))
    yield "  no eye in a 640x480 frame", measure_frames_ms(gradients.astype(np.uint8))
    blobs = [
        cv2.resize(rng.integers(0, 256, (24, 32), np.uint8), (640, 480)) for _ in range(EMPTY_FRAME_COUNT)
    ]
    yield "  no eye, but many pupil candidates", measure_frames_ms(blobs)
    clutter = list(map(render_clutter, range(EMPTY_FRAME_COUNT)))
    yield "  no eye, but clutter", measure_frames_ms(clutter)
    slowest_ms, slowest_kind = max(
        (measure_frames_ms(clutter[index :: len(CLUTTER_KINDS)]), kind)
        for index, kind in enumerate(CLUTTER_KINDS)
    )
    yield f"    the slowest kind: {slowest_kind}", slowest_ms

    template_bytes = recogniser.matcher.template_bytes
    while len(gallery) < workload.large_template_count:
        gallery.add_templates(f"{len(gallery)} random", [rng.bytes(template_bytes)])
    yield f"  {len(gallery):,} templates, padded with random ones", measure_frames_ms(frames)
    templates = [bytes(template_bytes)] * UPDATE_COUNT
    yield "add and remove one of them", workload.measure_median_ms(add_and_remove_template, templates)


def measure_faults(workload: Workload, recogniser: Recogniser) -> Iterator[Timing]:
    """Time decisions with a fault in every frame. The guard uses all references, so all are enrolled."""
    seeds = count()

    def load_frames(paths: Iterable[Path], fault: str) -> list[GreyImage]:
        return [apply_fault(fault, load_image(path), next(seeds)) for path in paths]

    for fault in TIMED_FAULTS:
        references = {
            str(index): [encode_frame(recogniser, frame) for frame in load_frames(paths, fault)]
            for index, paths in enumerate(workload.references)
        }
        gallery = enrol_members(recogniser, references)
        for group, paths in workload.probes_by_group.items():
            frames = load_frames(paths, fault)
            # A failure to acquire is faster, so a high rate would lower the median.
            acquired_count = sum(bool(encode_frame(recogniser, frame)) for frame in frames)
            label = f"{fault}, {len(gallery)} templates, {group} ({acquired_count} of {len(frames)} acquired)"
            yield label, workload.measure_decision_ms(gallery, frames)


def measure_scans(workload: Workload, recogniser: Recogniser) -> Iterator[Timing]:
    """Time the preselection of a large gallery, and faiss's search of the same coarse codes."""
    shape = (workload.large_template_count, COARSE_CODE_BYTES)
    codes, is_occupied = np.random.default_rng(0).integers(0, 256, shape, np.uint8), np.ones(shape[0], bool)
    preselector = recogniser.matcher.create_preselector()
    assert preselector, "the iris matcher has a preselector"
    for row, code in enumerate(codes):
        preselector.set_template(row, code.tobytes())
    sample = recogniser.preprocessor.preprocess_frame(load_image(workload.probes[0]))
    probes = [recogniser.matcher.extract_features(sample)] * SCAN_COUNT
    scan_ms = workload.measure_median_ms(lambda probe: preselector.select_rows(probe, is_occupied), probes)
    yield "preselection alone", scan_ms
    try:
        import faiss  # type: ignore[import-not-found, import-untyped, unused-ignore]
    except ImportError:
        print("install faiss-cpu to time its search of the same coarse codes")
        return
    faiss.omp_set_num_threads(1)
    index = faiss.IndexBinaryFlat(8 * COARSE_CODE_BYTES)
    index.add(codes)
    candidate_count = len(preselector.select_rows(probes[0], is_occupied))
    queries = [codes[:SMALL_SHIFT_COUNT]] * SCAN_COUNT  # one code for each shift of a partial scan
    faiss_ms = workload.measure_median_ms(lambda query: index.search(query, candidate_count), queries)
    yield "faiss IndexBinaryFlat, same codes, no mask", faiss_ms


def report_frame_to_decision(workload: Workload) -> None:
    recogniser = Recogniser(read_model(STARTER_PATHS[Modality.IRIS]))
    timings = [
        *measure_decisions(workload, recogniser),
        *measure_scans(workload, recogniser),
        *measure_faults(workload, recogniser),
    ]
    _, baseline_ms = timings[0]
    rows = [[label, f"{median_ms:.2f} ms", f"{median_ms / baseline_ms:.2f}x"] for label, median_ms in timings]
    print_table([["workload", "median", "ratio"], *rows])


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("dataset_directory", type=Path, metavar="SET")
    parser.add_argument("--peer", metavar="COMMAND")
    parser.add_argument("--people", type=int, default=100, metavar="N", help="members, and as many impostors")
    parser.add_argument("--templates", type=int, default=100_000, metavar="N", help="in the large gallery")
    parser.add_argument("--rounds", type=int, default=5, metavar="N", help="of each measurement")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    dataset = read_dataset(arguments.dataset_directory)
    identities = [paths for paths in dataset.values() if len(paths) > REFERENCE_COUNT]
    members, impostors = identities[::2][: arguments.people], identities[1::2][: arguments.people]
    workload = Workload(
        references=[paths[:REFERENCE_COUNT] for paths in members],
        probes_by_group={
            "members": [paths[REFERENCE_COUNT] for paths in members],
            "impostors": [paths[REFERENCE_COUNT] for paths in impostors],
        },
        round_count=arguments.rounds,
        large_template_count=arguments.templates,
    )
    with tempfile.TemporaryDirectory() as work_directory:
        report_file_to_decision(workload, arguments.peer, Path(work_directory))
    report_frame_to_decision(workload)


if __name__ == "__main__":
    main()

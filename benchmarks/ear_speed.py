"""Time a decision on a decoded 640x480 frame of an ear, against a bare ResNet-18 pass at 224x224.

    python benchmarks/ear_speed.py EAR_MODEL DATASET

The members and impostors are those of ear_accuracy.py. The two workloads alternate on one thread, and are
measured in that thread's CPU time.
"""

import statistics
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from harness.datasets import partition_people
from harness.galleries import encode_frame, enrol_members, identify_probes
from harness.terminal import create_parser, print_table

from device.recognition.arrays import GreyImage
from device.recognition.dataset import read_dataset
from device.recognition.gallery import Gallery
from device.recognition.graph import Graph
from device.recognition.images import load_image
from device.recognition.model import read_model
from device.recognition.recogniser import Recogniser
from trainer.ear.backbone import Backbone
from trainer.graphs import GraphBuilder
from trainer.recipes.ear import EarMaps

FRAME_WIDTH, FRAME_HEIGHT = 640, 480
RESNET_INPUT_SHAPE = (1, 1, 224, 224)
BASELINE = "ResNet-18"


def build_resnet(backbone: str) -> Graph:
    """Return all four stages, on a grey image and without the classifier: a little less than a usual pass."""
    builder = GraphBuilder()
    outputs = Backbone(backbone).add_stages(builder, builder.add_input("image", RESNET_INPUT_SHAPE), 4)
    return Graph(builder.serialise_graph(builder.add_node("GlobalAveragePool", outputs[-1])))


def load_frame(path: Path) -> GreyImage:
    """Scale an image to FRAME_HEIGHT, and pad or compress it to FRAME_WIDTH."""
    image = load_image(path)
    width = min(FRAME_WIDTH, image.shape[1] * FRAME_HEIGHT // len(image))
    image = cv2.resize(image, (width, FRAME_HEIGHT), interpolation=cv2.INTER_AREA)
    padding = FRAME_WIDTH - width
    return cv2.copyMakeBorder(image, 0, 0, padding // 2, padding - padding // 2, cv2.BORDER_REPLICATE)


def measure_seconds(gallery: Gallery, probes: dict[str, list[Path]], resnet: Graph) -> dict[str, list[float]]:
    """Return the times of each kind of `probes`, without failures to acquire, and of BASELINE."""
    resnet_input = np.ones(RESNET_INPUT_SHAPE, np.float32)
    seconds = defaultdict(list)
    for kind, paths in probes.items():
        for frame in map(load_frame, paths):
            resnet_start = time.thread_time()
            resnet(resnet_input)
            decision_start = time.thread_time()
            if samples := encode_frame(gallery.recogniser, frame):
                identify_probes(gallery, samples)
                seconds[kind].append(time.thread_time() - decision_start)
            seconds[BASELINE].append(decision_start - resnet_start)
    return seconds


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("model_path", type=Path, metavar="EAR_MODEL")
    parser.add_argument("dataset_directory", type=Path, metavar="DATASET")
    parser.add_argument("--enrol", type=int, default=3, metavar="N", help="references per member")
    parser.add_argument(
        "--backbone", default=EarMaps().backbone, help="the ResNet-18's directory or repository"
    )
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    _, members, impostors = partition_people(read_dataset(arguments.dataset_directory), 3)
    recogniser = Recogniser(read_model(arguments.model_path))
    references = {
        name: [encode_frame(recogniser, load_frame(path)) for path in paths[: arguments.enrol]]
        for name, paths in members.items()
    }
    gallery = enrol_members(recogniser, references)
    probes = {
        "impostor": [paths[-1] for paths in impostors.values()],
        "member": [path for paths in members.values() for path in paths[arguments.enrol :]],
    }
    seconds = measure_seconds(gallery, probes, build_resnet(arguments.backbone))
    medians = {kind: statistics.median(times) for kind, times in seconds.items()}
    rows = [
        [kind, str(len(seconds[kind])), f"{1000 * median:.1f} ms", f"{median / medians[BASELINE]:.2f}"]
        for kind, median in medians.items()
    ]
    print(f"{len(gallery)} templates")
    print_table([["workload", "runs", "median", f"ratio to {BASELINE}"], *sorted(rows)])


if __name__ == "__main__":
    main()

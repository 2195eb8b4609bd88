"""Generate eyes and ears, train the networks on them, and write them into the packages."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from device.domain.errors import EarisError
from device.files import open_output
from device.recognition.ear import network_layout as ear_layout
from device.recognition.iris import network_layout as iris_layout
from trainer.ear import DESCRIPTOR_PATH
from trainer.output_kinds import NETWORK
from trainer.segmentation import ear_losses, iris_losses
from trainer.segmentation.data import Renderer, generate_examples, render_crop, render_person, render_scene
from trainer.segmentation.network import UNet, export_network

PEAK_LEARNING_RATE = 6e-3
REPORT_INTERVAL_STEPS = 1000


class Schedule(NamedTuple):
    example_count: int
    step_count: int
    batch_size: int


class Task(NamedTuple):
    path: Path
    render_example: Renderer
    create_network: Callable[[], UNet]
    compute_loss: Callable[[UNet, Tensor, Tensor, Tensor, int], Tensor]
    schedule: Schedule


IRIS_SCHEDULE = Schedule(60_000, 20_000, 24)
EAR_PERSON_COUNT = 4000
TASKS = {
    "detector": Task(
        iris_layout.DETECTOR_PATH,
        render_scene,
        partial(UNet, (16, 16, 32, 48)),
        iris_losses.compute_detector_loss,
        IRIS_SCHEDULE,
    ),
    "segmenter": Task(
        iris_layout.SEGMENTER_PATH,
        render_crop,
        partial(UNet, (16, 24, 40, 56), is_upsampled=True),
        iris_losses.compute_segmenter_loss,
        IRIS_SCHEDULE,
    ),
    "ear-detector": Task(
        ear_layout.DETECTOR_PATH,
        render_person,
        partial(UNet, (16, 24, 48, 64), 7),
        ear_losses.compute_detector_loss,
        Schedule(EAR_PERSON_COUNT, 4000, 16),
    ),
    "ear-aligner": Task(
        ear_layout.ALIGNER_PATH,
        render_person,
        partial(UNet, (16, 32, 48, 80)),
        ear_losses.compute_aligner_loss,
        Schedule(EAR_PERSON_COUNT, 8000, 16),
    ),
    "ear-descriptor": Task(
        DESCRIPTOR_PATH,
        render_person,
        partial(UNet, (16, 32, 64, 96), ear_layout.DESCRIPTOR_LENGTH),
        ear_losses.compute_descriptor_loss,
        Schedule(EAR_PERSON_COUNT, 5000, 8),
    ),
}


def train_network(task: Task, example_count: int, step_count: int, batch_size: int) -> UNet:
    """Train on a GPU if there is one. The examples and the random draws are seeded."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.manual_seed(0)
    fields = [
        torch.as_tensor(each, device=device) for each in generate_examples(task.render_example, example_count)
    ]
    network: UNet = task.create_network().to(device, memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(
        network.parameters(), PEAK_LEARNING_RATE, (0.9, 0.98), weight_decay=0.03, fused=True
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: _get_rate_factor(step / step_count))
    for step in range(step_count):
        indices = torch.randint(example_count, (batch_size,), device=device)
        images, maps, poses = (field[indices] for field in fields)
        loss = task.compute_loss(network, images, maps, poses, step)
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call, unused-ignore]
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        if step % REPORT_INTERVAL_STEPS == 0:
            print(f"{task.path.stem}: step {step:,} of {step_count:,}, loss {loss.item():.4f}", flush=True)
    return network


def _get_rate_factor(progress: float) -> float:
    """Warm up, hold, then decay linearly."""
    return min(0.02 + progress / 0.03, 1, 0.005 + (1 - progress) / 0.7)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m trainer.segmentation", description=__doc__)
    parser.add_argument("networks", nargs="*", choices=TASKS, help="default: all")
    parser.add_argument("--examples", type=int, metavar="N", help="for each network; default: its own")
    parser.add_argument("--steps", type=int, metavar="N")
    parser.add_argument(
        "--batch-size", type=int, metavar="N", help="a multiple of 4, and for the ear of 16 if larger"
    )
    parser.add_argument("--out", type=Path, metavar="DIRECTORY", help="default: where each network ships")
    parser.add_argument("--force", action="store_true", help="replace a file that is not an ONNX network")
    arguments = parser.parse_args()
    overrides = (arguments.examples, arguments.steps, arguments.batch_size)
    for name in arguments.networks or TASKS:
        task = TASKS[name]
        output_path = arguments.out / f"{name}.onnx" if arguments.out else task.path
        # Opened first, so that a bad path fails before the long training.
        with open_output(output_path, NETWORK, force=arguments.force) as file:
            network = train_network(
                task, *(new or old for new, old in zip(overrides, task.schedule, strict=True))
            )
            file.write(export_network(network))
        output_path.chmod(0o644)  # package data, which the service's user must be able to read
        print(f"wrote {output_path}")


if __name__ == "__main__":
    try:
        main()
    except EarisError as error:
        sys.exit(str(error))

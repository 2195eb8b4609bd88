"""`make demo`: train, export, enrol by the button and open a simulated door, all on generated images."""

import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from device.domain.events import DoorEvent, EventKind
from device.domain.modality import Modality
from device.hardware.config import PinsConfig
from device.operations.models import install_model
from device.readers.camera.config import RecognitionConfig
from device.recognition.dataset import read_dataset
from device.recognition.model import read_model
from device.service.config import Config
from device.service.simulation import Scene, Simulation
from device.storage.roster import Roster
from trainer.recipes import find_recipe
from trainer.synthetic.datasets import write_dataset
from trainer.synthetic.irises import render_eye
from trainer.synthetic.scenes import (
    create_live_ear_scene,
    create_live_eye_scene,
    create_photograph_scene,
    create_printed_ear_scene,
)
from trainer.training import train_model

TRAINING_IDENTITIES, SHOT_COUNT = range(100, 124), 3
MEMBER, IMPOSTOR = 5, 6
PINS = PinsConfig(relay=17, left_lamp=12, right_lamp=13)


def export_iris_model(directory: Path) -> Path:
    dataset = read_dataset(write_dataset(directory / "images", render_eye, TRAINING_IDENTITIES, SHOT_COUNT))
    path = directory / "iris.model"
    size_kb = path.write_bytes(train_model(dataset, find_recipe(Modality.IRIS)).to_bytes()) // 1000
    print(f"iris: trained on {len(dataset)} generated people, exported {path.name} ({size_kb:,} kB)")
    return path


def report_result(label: str, events: list[DoorEvent], expected_kind: EventKind) -> None:
    event = next((each for each in events if each.kind != "enrolment"), events[0])  # skips the prompts
    summary = " ".join(filter(None, [event.kind, event.person_name]))
    print(f"  {event.monotonic_time:5.1f} s  {label:20}{summary}: {event.reason}")
    if event.kind != expected_kind:
        raise SystemExit(f"the demo has failed: expected {expected_kind}, got {event.kind}")


def enrol_by_button(door: Simulation, scene: Scene) -> list[DoorEvent]:
    door.press_button("button", 2.5)
    door.run_for(1)
    return door.present_scene(scene)


def simulate_door(
    modality: Modality, state_directory: Path, create_live_scene: Callable[[int, int], Scene], attack: Scene
) -> None:
    config = Config(PINS, recognition=RecognitionConfig(modality.value))
    presentations: list[tuple[str, Scene, EventKind]] = [
        ("the member", create_live_scene(MEMBER, 50), "granted"),
        ("an impostor", create_live_scene(IMPOSTOR, 0), "denied"),
        ("the member's photo", attack, "denied"),
    ]
    with closing(Simulation(config, state_directory)) as door:
        report_result("the button is held", enrol_by_button(door, create_live_scene(MEMBER, 0)), "enrolled")
        for label, scene, expected_kind in presentations:
            report_result(label, door.present_scene(scene), expected_kind)
            door.run_for(5)
        history = door.get_output_history("relay")
        changes = (f"{'UNLOCKED' if is_on else 'locked'} at {time:.1f} s" for time, is_on in history)
        print(f"  relay: {', '.join(changes)}")


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        state_directory = Path(directory, "iris")
        with Roster(state_directory) as roster:
            install_model(roster, read_model(export_iris_model(Path(directory))))
        photograph = create_photograph_scene(render_eye(MEMBER, 60), seed=0)
        simulate_door(Modality.IRIS, state_directory, create_live_eye_scene, photograph)
        print("ear: the starter model, with no training")
        simulate_door(
            Modality.EAR,
            Path(directory, "ear"),
            partial(create_live_ear_scene, turn_degrees=20),
            create_printed_ear_scene(MEMBER, 60),
        )


if __name__ == "__main__":
    main()

"""The parts of the running door that the console's requests work with."""

from pathlib import Path
from typing import NamedTuple

from device.readers.camera.reader import CameraReader
from device.readers.camera.rig import CameraRig
from device.service.config import Config
from device.service.control_loop import ControlLoop
from device.storage.roster import SERVICE_TIMEOUT_SECONDS, Roster


class Door(NamedTuple):
    config: Config
    state_directory: Path
    control_loop: ControlLoop
    camera_rig: CameraRig
    camera_reader: CameraReader

    def open_roster(self, actor: str) -> Roster:
        return Roster(
            self.state_directory, create=False, timeout_seconds=SERVICE_TIMEOUT_SECONDS, actor=actor
        )


def format_actor(operator_name: str) -> str:
    """The suffix tells an operator from a login name, and from `button` or `mqtt`."""
    return f"{operator_name} (console)"

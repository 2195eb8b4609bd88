"""Running `device` commands as real processes, on file-backed pins and a directory camera."""

import os
import subprocess
import sys

import cv2

RELAY_PIN = 17
CONFIG = """
[pins]
relay = 17
exit_button = 5
inverted = ["relay"]
simulated = "pins"
[camera]
kind = "folder"
folder = "frames"
[recognition]
light_challenge = false
[lock]
unlock_seconds = 60
"""


class DoorProcessHarness:
    """A config, a state directory and simulated hardware, under a path short enough for a socket."""

    def __init__(self, directory):
        self.directory, self.state_directory, self.config_path = (
            directory,
            directory / "state",
            directory / "door.toml",
        )
        self.config_path.write_text(CONFIG)
        (directory / "frames").mkdir()
        self.environment = os.environ | {
            "EARIS_STATE": str(self.state_directory),
            "EARIS_CONFIG": str(self.config_path),
        }

    def spawn_command(self, *arguments, **environment):
        command = [sys.executable, "-c", "from device.cli import main; main()", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, env=self.environment | environment, **pipes)

    def run_command(self, *arguments, **environment):
        with self.spawn_command(*arguments, **environment) as process:
            return process.communicate(timeout=60)[0], process.returncode

    def show_frame(self, frame):
        cv2.imwrite(str(self.directory / "temporary.png"), frame)
        (self.directory / "temporary.png").replace(self.directory / "frames" / "now.png")

    def read_history(self, pin_number):
        """Return whether the pin was high after each change."""
        history = self.directory / "pins" / "history"
        changes = [line.split() for line in history.read_text().splitlines()] if history.exists() else []
        return [level == "1" for _, pin, level in changes if int(pin) == pin_number]

    def read_relay_history(self):
        """Return whether the door was unlocked after each change. The relay is active low."""
        return [not is_high for is_high in self.read_history(RELAY_PIN)]

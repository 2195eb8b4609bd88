"""A door's service as a real process."""

import shutil
import subprocess

from tests.support import wait_until
from tests.system.support import DEVICE, TIMEOUT_SECONDS, run_command


class RunningDoor:
    """`device run` in a process of its own, on simulated pins and a directory camera."""

    def __init__(self, directory, eyes):
        self._directory = directory
        self._eyes = eyes
        self._process = None
        (directory / "camera").mkdir()

    @property
    def pid(self):
        return self._process.pid

    def start_service(self, tables):
        self.write_config(tables)
        self.start_process()

    def write_config(self, tables):
        (self._directory / "door.toml").write_text(
            '[pins]\nrelay = 17\nexit_button = 5\ndoor_contact = 6\ntamper = 16\nsimulated = "pins"\n'
            '[camera]\nkind = "folder"\nfolder = "camera"\n'
            "[recognition]\nlight_challenge = false\n"
            f"[lock]\nunlock_seconds = 60\n{tables}",
            encoding="utf-8",
        )

    def start_process(self):
        command = [
            *DEVICE,
            "--state",
            self._directory / "state",
            "run",
            "--config",
            self._directory / "door.toml",
        ]
        with (self._directory / "journal").open("a") as journal:
            start_count = self.read_journal().count("started")
            self._process = subprocess.Popen(command, stderr=journal)
        wait_until(lambda: self.read_journal().count("started") > start_count)

    def stop_service(self, signal="terminate"):
        if self._process:
            getattr(self._process, signal)()
            self._process.wait(TIMEOUT_SECONDS)

    def run_device(self, *arguments, check=True):
        return run_command(*DEVICE, "--state", self._directory / "state", *arguments, check=check).stdout

    def read_journal(self):
        return (self._directory / "journal").read_text()

    def present_images(self, identity, outcome):
        """Show the identity's images until the journal has one more line that contains `outcome`."""
        before = self.read_journal().count(outcome)
        for image in self._eyes[identity]:
            shutil.copy(image, self._directory / "temporary")
            (self._directory / "temporary").rename(self._directory / "camera" / image.name)
        wait_until(lambda: self.read_journal().count(outcome) > before)
        for image in (self._directory / "camera").iterdir():
            image.unlink()

    def set_input(self, pin, level):
        (self._directory / f"pins/gpio{pin}").write_text(str(level))

    def read_levels(self, pin):
        """Return the output's initial level and every change."""
        changes = [line.split() for line in (self._directory / "pins/history").read_text().splitlines()]
        return [int(level) for _, number, level in changes if int(number) == pin]

"""A member who presents repeatedly at a real service, whose decisions are read from its journal."""

import math
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from harness.processes import start_service

ABSENCE_SECONDS = 1.3  # between presentations; the reader ends one after 1 s
GRANT_TIMEOUT_SECONDS = 120.0
POLL_SECONDS = 0.02

# A member who stays in view gets no further attempt while the door is unlocked.
_CONFIG = """
pins = { relay = 17, simulated = "pins" }
camera = { kind = "folder", folder = "frames" }
recognition = { light_challenge = false }
lock = { unlock_seconds = 0.1 }
"""


class Member:
    def __init__(self, image_path: Path, frame_directory: Path, journal: TextIO) -> None:
        self.events: list[str] = []  # the journal's lines, such as "denied: <reason>"
        self._image_path, self._frame_path = image_path, frame_directory / image_path.name
        self._journal, self._partial_line = journal, ""

    def wait_for_grant(self) -> float:
        """Present, and again after each denial. Return the seconds until the grant, or inf on a timeout."""
        start = time.monotonic()
        while (remaining_seconds := start + GRANT_TIMEOUT_SECONDS - time.monotonic()) > 0:
            is_granted = self._present_image(remaining_seconds)
            wait_seconds = time.monotonic() - start
            time.sleep(ABSENCE_SECONDS)
            self._read_event_kinds()  # a late decision is not the next presentation's
            if is_granted:
                return wait_seconds
        return math.inf

    def _present_image(self, timeout_seconds: float) -> bool:
        """Stay in view until a decision or the timeout, and return whether access was granted."""
        deadline = time.monotonic() + timeout_seconds
        kinds: set[str] = set()
        os.link(self._image_path, self._frame_path)  # atomic, so the camera never reads a partial file
        while not kinds & {"granted", "denied"} and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            kinds = self._read_event_kinds()
        self._frame_path.unlink()
        return "granted" in kinds

    def _read_event_kinds(self) -> set[str]:
        *lines, self._partial_line = (self._partial_line + self._journal.read()).split("\n")
        self.events += lines
        return set(map(get_event_kind, lines))


def get_event_kind(line: str) -> str:
    return line.partition(":")[0]


@contextmanager
def start_member_door(state_directory: Path, image_path: Path, other_tables: str = "") -> Iterator[Member]:
    """Start the service, with its other files beside `state_directory`, and yield after a first grant."""
    config_path, journal_path, frame_directory = map(
        state_directory.with_name, ("door.toml", "journal", "frames")
    )
    config_path.write_text(_CONFIG + other_tables)
    frame_directory.mkdir()
    with (
        journal_path.open("w") as stderr,
        journal_path.open() as journal,
        start_service(state_directory, config_path, stderr=stderr.fileno()),
    ):
        member = Member(image_path, frame_directory, journal)
        if member.wait_for_grant() == math.inf:
            sys.exit(f"the service on {state_directory} did not grant the member: {member.events}")
        member.events.clear()
        yield member

"""Run the simulated door until it is interrupted. Everything is then deleted."""

import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import uvicorn

from device.storage.roster import Roster
from trainer.console_demo.control_page import create_control_app
from trainer.console_demo.door import SimulatedDoor, find_free_port
from trainer.console_demo.population import populate_roster


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with tempfile.TemporaryDirectory(prefix="earis-") as directory:
        door = SimulatedDoor(Path(directory), port := find_free_port(), "tls = false\nremote_unlock = true")
        with Roster(door.state_directory, actor="simulator") as roster:
            populate_roster(roster)
        with door.run_service(), door.run_console():
            url, control_port = f"http://127.0.0.1:{port}/", find_free_port()
            print(f"console    {url}")
            print(f"code       {door.issue_code()}")
            print(f"simulator  http://127.0.0.1:{control_port}/  (makes people walk up)")
            print("The people and their history are synthetic. Stop with Ctrl+C.", flush=True)
            uvicorn.run(create_control_app(door, url), port=control_port, log_level="error")


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()

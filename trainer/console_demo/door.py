"""A door with its console, whose surroundings the caller controls. The console's tests use it too."""

import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from device.domain.errors import EarisError
from device.domain.pin_roles import OUTPUT_ROLES, InputRole, OutputRole
from device.domain.wiegand import add_parity
from device.hardware.boards import DirectoryBoard
from device.hardware.clock import SystemClock
from device.hardware.frame_source import ThreadedFrameSource
from device.recognition.arrays import GreyImage
from device.service.config import read_config
from device.service.control_socket import ConsoleCodeRequest, fetch_response, is_service_running
from device.service.daemon import run_service
from device.service.simulation import Scene, render_empty_scene
from trainer.console_demo.camera import SceneCamera

START_TIMEOUT_SECONDS = 60

_CONFIG = """
card_reader = {{ d0 = 20, d1 = 21 }}
{tables}
[access]
trust_clock = true
{access_lines}
[pins]
relay = 17
exit_button = 5
door_contact = 6
tamper = 16
left_lamp = 12
right_lamp = 13
simulated = "pins"
[console]
address = "127.0.0.1"
port = {port}
socket = "console.sock"
{console_lines}
"""


class SimulatedDoor:
    """`directory` needs a short path, as it holds sockets."""

    def __init__(
        self, directory: Path, port: int, console_lines: str, tables: str = "", access_lines: str = ""
    ) -> None:
        self.scene: Scene = render_empty_scene
        self.state_directory, self.config_path = directory / "state", directory / "door.toml"
        self.config_path.write_text(
            _CONFIG.format(tables=tables, access_lines=access_lines, port=port, console_lines=console_lines)
        )
        self.config = read_config(self.config_path)
        self._directory, self.port = directory, port
        self._board = DirectoryBoard(directory / "pins")

    @contextmanager
    def run_service(self) -> Iterator[None]:
        clock = SystemClock()
        create_source = partial(ThreadedFrameSource, open_camera=partial(SceneCamera, self._render_frame))
        thread = threading.Thread(
            target=run_service, args=(self.config, self.state_directory, clock, create_source)
        )
        thread.start()
        try:
            _wait_for_start(
                lambda: (
                    is_service_running(self.state_directory) and (self._directory / "console.sock").exists()
                ),
                thread.is_alive,
            )
            yield
        finally:
            clock.stop_event.set()
            thread.join()

    @contextmanager
    def run_console(self) -> Iterator["subprocess.Popen[bytes]"]:
        command: list[str | Path] = [
            sys.executable,
            "-c",
            "from device.cli import main; main()",
            "console",
            "serve",
        ]
        command += ["--config", self.config_path, "--certificate-directory", self._directory]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            try:
                _wait_for_start(partial(_is_listening, self.port), lambda: process.poll() is None)
                yield process
            finally:
                process.terminate()

    def issue_code(self) -> str:
        return fetch_response(self.state_directory, ConsoleCodeRequest(), str)

    def present_card(self, card: int) -> None:
        with (self._directory / "pins" / "wiegand").open("a") as file:
            print(f"{add_parity(card, 26):026b}", file=file)

    def type_code(self, digits: str) -> None:
        with (self._directory / "pins" / "wiegand").open("a") as file:
            file.writelines(f"{int(digit):04b}\n" for digit in digits)

    def set_input(self, role: InputRole, is_active: bool) -> None:
        pins = self.config.pins
        self._board.write_level(pins.get_pin_numbers()[role], pins.get_level(role, is_active))

    def is_active(self, role: InputRole | OutputRole) -> bool:
        pins = self.config.pins
        number = pins.get_pin_numbers().get(role)
        return number is not None and self._board.read_level(number) == pins.get_level(role, True)

    def _render_frame(self, exposed_at: float) -> GreyImage:
        return self.scene({role for role in OUTPUT_ROLES if self.is_active(role)}, exposed_at)


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _is_listening(port: int) -> bool:
    with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def _wait_for_start(is_ready: Callable[[], bool], is_running: Callable[[], bool]) -> None:
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while not is_ready():
        if not is_running() or time.monotonic() > deadline:
            raise EarisError("the simulated door did not start")
        time.sleep(0.02)

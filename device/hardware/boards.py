"""The GPIO header, real and simulated."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from device.domain.errors import HardwareError
from device.files import is_missing, open_atomic
from device.hardware.edges import EdgeFile, EdgeQueue, EdgeSource, SimulatedEdges

DEVICE_DIRECTORY = Path("/dev")
HEADER_LABELS = ("pinctrl-rp1", "pinctrl-bcm2711", "pinctrl-bcm2835")  # Pi 5; Pi 4; Pi 3 and Zero 2 W


class Board(Protocol):
    """Levels are True for high. A pin that cannot be used raises `HardwareError`."""

    def claim_output(self, pin: int, level: bool) -> None:
        """Claim the pin with `level` as its initial value, so that it does not glitch."""

    def claim_input(self, pin: int, idle_level: bool) -> None:
        """Claim the pin with a pull-up. A simulated board starts it at `idle_level`."""

    def claim_wiegand(self, d0_pin: int, d1_pin: int) -> EdgeSource:
        """Claim both pins with pull-ups. A pulse of either polarity gives one edge."""

    def write_level(self, pin: int, level: bool) -> None: ...

    def read_level(self, pin: int) -> bool: ...

    def close(self) -> None:
        """Release the pins. Outputs may keep their level, as they do when the process dies."""


class GpioBoard:
    """A Pi's header, through lgpio. gpiozero would claim each pin low, pulsing an active-low relay."""

    def __init__(self) -> None:
        try:
            import lgpio
        except ImportError as error:
            raise HardwareError("lgpio is missing: sudo apt install python3-lgpio") from error
        except OSError as error:
            raise HardwareError(f"lgpio needs a writable working directory, not {Path.cwd()}") from error
        self._lgpio: Any = lgpio
        self._chip = self._open_header()

    def claim_output(self, pin: int, level: bool) -> None:
        self._call_lgpio(self._lgpio.gpio_claim_output, pin, int(level))

    def claim_input(self, pin: int, idle_level: bool) -> None:
        self._call_lgpio(self._lgpio.gpio_claim_input, pin, self._lgpio.SET_PULL_UP)

    def claim_wiegand(self, d0_pin: int, d1_pin: int) -> EdgeSource:
        # A pulse lasts 20 to 100 us, so only the kernel's interrupts see it.
        lgpio, edges = self._lgpio, EdgeQueue()
        for bit, pin in enumerate([d0_pin, d1_pin]):
            self._call_lgpio(lgpio.gpio_claim_alert, pin, lgpio.FALLING_EDGE, lgpio.SET_PULL_UP)
            lgpio.callback(self._chip, pin, lgpio.FALLING_EDGE, partial(edges.put_edge, bit))
        return edges

    def write_level(self, pin: int, level: bool) -> None:
        self._call_lgpio(self._lgpio.gpio_write, pin, int(level))

    def read_level(self, pin: int) -> bool:
        return bool(self._call_lgpio(self._lgpio.gpio_read, pin))

    def close(self) -> None:
        self._lgpio.gpiochip_close(self._chip)

    def _open_header(self) -> int:
        # The header's chip number differs between models and between kernels; its label does not.
        for device in sorted(DEVICE_DIRECTORY.glob("gpiochip[0-9]*")):
            with suppress(self._lgpio.error):
                chip: int = self._lgpio.gpiochip_open(int(device.name.removeprefix("gpiochip")))
                *_, label = self._lgpio.gpio_get_chip_info(chip)
                if label in HEADER_LABELS:
                    return chip
                self._lgpio.gpiochip_close(chip)
        raise HardwareError("cannot open a Raspberry Pi's GPIO header: is this user in the group gpio?")

    def _call_lgpio(self, function: Callable[..., int], pin: int, *arguments: int) -> int:
        try:
            return function(self._chip, pin, *arguments)
        except self._lgpio.error as error:
            raise HardwareError(f"GPIO {pin}: {error}; does another program or overlay use it?") from error


class SimulatedBoard:
    """Pins in memory. `history` holds (time, pin, level) for each output's first level and every change."""

    def __init__(self, get_time: Callable[[], float] = time.monotonic) -> None:
        self.levels: dict[int, bool] = {}
        self.history: list[tuple[float, int, bool]] = []
        self.wiegand = SimulatedEdges()
        self._get_time = get_time

    def claim_output(self, pin: int, level: bool) -> None:
        self.write_level(pin, level)

    def claim_input(self, pin: int, idle_level: bool) -> None:
        self.levels.setdefault(pin, idle_level)

    def claim_wiegand(self, d0_pin: int, d1_pin: int) -> EdgeSource:
        return self.wiegand

    def write_level(self, pin: int, level: bool) -> None:
        if self.levels.get(pin) != level:
            self.levels[pin] = level
            self.history.append((self._get_time(), pin, level))

    def read_level(self, pin: int) -> bool:
        return self.levels[pin]

    def close(self) -> None:
        pass


class DirectoryBoard:
    """Pins as files such as `gpio17`, holding 0 or 1. Like real pins, they outlive the process."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._last_levels: dict[int, bool] = {}
        with self._translate_errors():
            directory.mkdir(parents=True, exist_ok=True)

    def claim_output(self, pin: int, level: bool) -> None:
        self.write_level(pin, level)

    def claim_input(self, pin: int, idle_level: bool) -> None:
        self._last_levels[pin] = idle_level
        with self._translate_errors():
            if is_missing(self._get_path(pin)):
                self._write_file(pin, idle_level)

    def claim_wiegand(self, d0_pin: int, d1_pin: int) -> EdgeSource:
        with self._translate_errors():
            return EdgeFile(self._directory / "wiegand")

    def write_level(self, pin: int, level: bool) -> None:
        with self._translate_errors():
            if is_missing(self._get_path(pin)) or self.read_level(pin) != level:
                self._write_file(pin, level)  # first, so that the history lists only levels that were set
                with (self._directory / "history").open("a") as history:
                    print(f"{time.monotonic():.3f} {pin} {level:d}", file=history)

    def read_level(self, pin: int) -> bool:
        with self._translate_errors():
            text = self._get_path(pin).read_bytes().strip()
        if text:  # `echo 1 > gpio27` truncates the file before writing it
            self._last_levels[pin] = text == b"1"
        return self._last_levels.get(pin, False)

    def close(self) -> None:
        pass

    def _get_path(self, pin: int) -> Path:
        return self._directory / f"gpio{pin}"

    def _write_file(self, pin: int, level: bool) -> None:
        with open_atomic(self._get_path(pin), durable=False) as file:  # the control loop must not block
            file.write(b"%d\n" % level)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise HardwareError(f"simulated pins in {self._directory}: {error.strerror}") from error

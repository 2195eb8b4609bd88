"""The `[pins]`, `[camera]` and `[ear_camera]` tables of the config."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from device.domain.config_table import ConfigTable
from device.domain.pin_roles import INPUT_ROLES, OUTPUT_ROLES, InputRole, OutputRole

type GpioNumber = Annotated[int, Meta(ge=0, le=27)]
type PixelCount = Annotated[int, Meta(ge=64, le=10_000)]


def check_distinct_pins(assignments: Collection[tuple[str, int]]) -> None:
    [(pin, use_count)] = Counter(number for _, number in assignments).most_common(1)
    if use_count > 1:
        roles = " and ".join(role for role, number in assignments if number == pin)
        raise ValueError(f"{roles} are both on GPIO {pin}")


class PinsConfig(ConfigTable, frozen=True):
    """GPIO (BCM) numbers. Outputs are active high, and inputs are switches to ground, unless `inverted`."""

    relay: GpioNumber
    green: GpioNumber = 22
    red: GpioNumber = 23
    buzzer: GpioNumber = 24
    light: GpioNumber = 25
    button: GpioNumber = 27
    left_lamp: GpioNumber | None = None
    right_lamp: GpioNumber | None = None
    alarm: GpioNumber | None = None
    exit_button: GpioNumber | None = None
    door_contact: GpioNumber | None = None
    tamper: GpioNumber | None = None
    inverted: frozenset[OutputRole | InputRole] = frozenset()
    fail_safe: bool = False  # the relay is energised to lock
    simulated: Path | None = None  # a directory of files that replaces the GPIO header

    def __post_init__(self) -> None:
        check_distinct_pins(self.get_pin_numbers().items())

    def get_pin_numbers(self) -> dict[OutputRole | InputRole, int]:
        """Return the pin of each connected role."""
        roles = (*OUTPUT_ROLES, *INPUT_ROLES)
        return {role: number for role in roles if (number := getattr(self, role)) is not None}

    def get_level(self, role: OutputRole | InputRole, is_active: bool) -> bool:
        """Return whether the pin is high. Active means unlocked, lit, sounding, pressed or open."""
        is_active_low = role in ("button", "exit_button") or (role == "relay" and self.fail_safe)
        return is_active ^ is_active_low ^ (role in self.inverted)


class PinsOnlyConfig(Struct):
    """Ignores the other tables, so that an error in them cannot prevent the door from being locked."""

    pins: PinsConfig


class CameraConfig(ConfigTable, frozen=True):
    kind: Literal["picamera2", "usb", "video", "folder"] = "picamera2"
    index: Annotated[int, Meta(ge=0, le=255)] = 0
    size: tuple[PixelCount, PixelCount] | None = None
    focus_cm: Annotated[float, Meta(ge=3, le=200)] = 20
    exposure_us: Annotated[int, Meta(ge=0, le=100_000)] = 0  # 0: automatic
    gain: Annotated[float, Meta(ge=0, le=64)] = 0  # 0: automatic
    tuning: str | None = None
    directory: Path | None = field(name="folder", default=None)
    path: Path | None = None  # a USB camera's device, or a video file
    rotation: Literal[0, 90, 180, 270] = 0  # degrees clockwise
    mirror: bool = False  # left to right, after the rotation

    def __post_init__(self) -> None:
        if (self.kind == "folder") != (self.directory is not None):
            raise ValueError('kind = "folder" and the key `folder` go together')
        if self.path is not None and self.kind not in ("usb", "video"):
            raise ValueError(f'the key `path` needs kind = "usb" or "video", not "{self.kind}"')
        if self.kind == "usb" and self.path is not None and self.index:
            raise ValueError("`index` and `path` both select a USB camera: remove one")
        if self.kind == "video":
            if self.path is None:
                raise ValueError('kind = "video" needs the key `path`')
            defaults = CameraConfig()
            for key in ("index", "size", "focus_cm", "exposure_us", "gain", "tuning"):
                if getattr(self, key) != getattr(defaults, key):
                    raise ValueError(f'the key `{key}` does not apply to kind = "video"')

"""Helpers for testing the access controller and the simulated door."""

import math
from datetime import UTC, datetime

import msgspec

from device.access.controller import AccessController, PersistentState
from device.domain.events import BiometricMatch, CredentialRead, InputChanged
from device.domain.person import Person
from device.domain.pin_roles import INPUT_ROLES
from device.domain.time import ClockReading
from device.domain.wiegand import add_parity
from device.service.config import Config

ALL_PINS = {"relay": 17, "left_lamp": 12, "right_lamp": 13, "alarm": 26}
ALL_PINS |= {"exit_button": 5, "door_contact": 6, "tamper": 16}
OSDP_TABLE = {"port": "/dev/ttyUSB0", "key": "8f3a1c5e7b9d2046a1b2c3d4e5f60718"}
CARD_READER_TABLE = {"d0": 20, "d1": 21}
MONDAY_NOON = datetime(2027, 1, 4, 12, tzinfo=UTC)


def create_config(pins=None, **tables):
    tables["pins"] = ALL_PINS | (pins or {})
    return msgspec.convert(tables, Config, dec_hook=lambda target_type, text: target_type(text))


def create_person(name="Ada", **fields):
    return Person(id=f"id-{name}", name=name, enrolled=MONDAY_NOON, edited=MONDAY_NOON, **fields)


def create_match(name="Ada", **fields):
    return BiometricMatch(create_person(name, **fields), "iris")


def create_read(kind="card", name="Ada", **fields):
    return CredentialRead(kind, create_person(name, **fields))


def encode_card(card, frame_length=26):
    return f"{add_parity(card, frame_length):0{frame_length}b}"


def encode_keys(characters, frame_length=4):
    keys = map("0123456789*#".index, characters)
    return [(f"{key ^ 15:04b}" if frame_length == 8 else "") + f"{key:04b}" for key in keys]


def format_events(events):
    """Return "kind person reason" for each event, with a denial's code as its reason."""
    return [
        " ".join(filter(None, [event.kind, event.person_name, event.reason_code or event.reason]))
        for event in events
    ]


def create_scene_sequence(*scenes):
    """Show each scene for one frame, then repeat the last."""
    remaining = list(scenes)
    return lambda outputs, time: (remaining.pop(0) if len(remaining) > 1 else remaining[0])(outputs, time)


def create_timed_scene(before, switch_time, after):
    """Show `before` until the door's time reaches `switch_time`, and then `after`."""
    return lambda outputs, time: (before if time < switch_time else after)(outputs, time)


def create_substitution_scene(original, substitute, start_seconds=0.0, end_seconds=math.inf):
    """Show `substitute` in this interval after the light comes on. Both scenes always receive the light."""
    light_time = math.inf

    def render_frame(outputs, time):
        nonlocal light_time
        light_time = min(light_time, time) if "light" in outputs else math.inf
        frames = original(outputs, time), substitute(outputs, time)
        return frames[start_seconds <= time - light_time + 1e-6 < end_seconds]

    return render_frame


def list_names(roster):
    return [person.name for person in roster.list_people()]


def list_activation_times(door, role):
    return [time for time, is_on in door.get_output_history(role) if is_on]


def present_until_decided(door, scene):
    """Show `scene` for one attempt, and return the first formatted event."""
    return format_events(door.present_scene(scene, 0.3))[0]


class ControllerHarness:
    """An access controller whose clocks the test sets. Each method returns the formatted events."""

    def __init__(self, config=None, *, inputs=None, start_time=MONDAY_NOON, **stored):
        self.monotonic_time, self.epoch, self.synchronised_at = 0.0, start_time.timestamp(), 1.0
        self.controller = AccessController(
            (config or create_config()).controller,
            dict.fromkeys(INPUT_ROLES, False) | (inputs or {}),
            PersistentState(**stored),
            self.take_reading(),
        )

    @property
    def state(self):
        return self.controller.state

    def take_reading(self):
        return ClockReading(self.monotonic_time, self.epoch + self.monotonic_time, self.synchronised_at)

    def send_event(self, event=None):
        return format_events(self.controller.run_step(self.take_reading(), event))

    def advance_time(self, seconds):
        self.monotonic_time += seconds
        return self.send_event()

    def press_button(self, role, seconds):
        events = self.send_event(InputChanged(role, True)) + self.advance_time(seconds)
        return events + self.send_event(InputChanged(role, False))

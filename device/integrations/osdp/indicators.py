"""The LED and buzzer state that an access panel's OSDP commands define over time."""

import math
from typing import NamedTuple

from osdp import BuzzerControlCode, LEDColor, TemporaryLEDControlCode
from osdp.commands import LED, Buzzer, PermanentLEDParams, TemporaryLEDParams

from device.domain.events import PanelSignal

TICK_SECONDS = 0.1  # OSDP's unit of time


class _DutyCycle(NamedTuple):
    """A repeating on and off period."""

    started_at: float
    on_ticks: int
    off_ticks: int
    duration_ticks: float = math.inf

    def is_expired(self, now: float) -> bool:
        return self._count_ticks(now) >= self.duration_ticks

    def is_on(self, now: float) -> bool:
        return (
            self.on_ticks > 0
            and not self.is_expired(now)
            and self._count_ticks(now) % (self.on_ticks + self.off_ticks) < self.on_ticks
        )

    def _count_ticks(self, now: float) -> float:
        return (now - self.started_at) / TICK_SECONDS


class _LedState(NamedTuple):
    duty_cycle: _DutyCycle
    on_colour: LEDColor = LEDColor.Black
    off_colour: LEDColor = LEDColor.Black


_ALWAYS_OFF = _DutyCycle(started_at=0, on_ticks=0, off_ticks=0, duration_ticks=0)


class Indicators:
    """A reader's LED, on which a temporary state overrides the permanent one, and its buzzer."""

    def __init__(self) -> None:
        self._permanent = self._temporary = _LedState(_ALWAYS_OFF)
        self._buzzer = _ALWAYS_OFF

    def apply_command(self, command: LED | Buzzer, now: float) -> None:
        if isinstance(command, Buzzer):
            self._buzzer = _parse_buzzer_command(command, now)
            return
        if command.permanent:
            self._permanent = _parse_led_state(command.permanent, now, math.inf)
        if temporary := command.temporary:
            is_cancelled = temporary.control_code is TemporaryLEDControlCode.Cancel
            self._temporary = _parse_led_state(temporary, now, 0 if is_cancelled else temporary.timer_count)

    def get_signal(self, now: float) -> PanelSignal:
        led = self._permanent if self._temporary.duty_cycle.is_expired(now) else self._temporary
        colour = led.on_colour if led.duty_cycle.is_on(now) else led.off_colour
        return PanelSignal(
            green=colour in (LEDColor.Green, LEDColor.Amber),
            red=colour in (LEDColor.Red, LEDColor.Amber),
            buzzer=self._buzzer.is_on(now),
        )


def _parse_led_state(
    state: PermanentLEDParams | TemporaryLEDParams, now: float, duration_ticks: float
) -> _LedState:
    return _LedState(
        _DutyCycle(now, state.on_count, state.off_count, duration_ticks), state.on_color, state.off_color
    )


def _parse_buzzer_command(command: Buzzer, now: float) -> _DutyCycle:
    if command.control_code is not BuzzerControlCode.DefaultTone:
        return _ALWAYS_OFF
    duration_ticks = command.rep_count * (command.on_count + command.off_count) or math.inf  # 0: unlimited
    return _DutyCycle(now, command.on_count, command.off_count, duration_ticks)

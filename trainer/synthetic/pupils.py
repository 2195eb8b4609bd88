"""The size of a pupil over time, relative to its size at rest: a live one, and those of replay attacks."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

type PupilModel = Callable[[float, bool], float]  # from the time and the light's state; called in time order

_STEP_SECONDS = 0.002


@dataclass
class LivePupil:
    """A delay, then two first-order lags, with a slow oscillation (hippus). It is only a model."""

    latency_seconds: float = 0.25
    constriction: float = 0.2
    time_constant_seconds: float = 0.15
    recovery_seconds: float = 1.0
    hippus: float = 0.01
    _time: float = -math.inf
    _drive: float = 0.0
    _response: float = 0.0
    _stimuli: deque[tuple[float, bool]] = field(default_factory=lambda: deque([(-math.inf, False)]))

    def __call__(self, time: float, is_lit: bool) -> float:
        """A change of the light counts from halfway between the previous call and this one."""
        self._time = max(self._time, time - 10 * self.recovery_seconds)
        if is_lit != self._stimuli[-1][1]:
            self._stimuli.append(((self._time + time) / 2 + self.latency_seconds, is_lit))
        while self._time < time:
            self._time += _STEP_SECONDS
            if len(self._stimuli) > 1 and self._stimuli[1][0] <= self._time:
                self._stimuli.popleft()
            stimulus = self._stimuli[0][1]
            drive_seconds = self.time_constant_seconds if stimulus else self.recovery_seconds
            self._drive += (stimulus - self._drive) * _STEP_SECONDS / drive_seconds
            self._response += (self._drive - self._response) * _STEP_SECONDS / self.time_constant_seconds
        return 1 - self.constriction * self._response + self.hippus * math.sin(2.1 * time)


def get_fixed_size(_time: float, _is_lit: bool) -> float:
    return 1.0


def create_swapped_pupil(delay_seconds: float = 0.3, constriction: float = 0.2) -> PupilModel:
    """Two photographs, which an attacker exchanges `delay_seconds` after the light comes on."""
    swap_time = math.inf

    def get_size(time: float, is_lit: bool) -> float:
        nonlocal swap_time
        swap_time = min(swap_time, time + delay_seconds) if is_lit else math.inf
        return 1 - constriction * (time >= swap_time)

    return get_size


def create_shrinking_pupil(period_seconds: float, phase: float = 0.0) -> PupilModel:
    """One photograph, edited into a clip in which the pupil shrinks steadily and then restarts."""
    return lambda time, _: 1.1 - 0.35 * ((time / period_seconds + phase) % 1)


def create_recorded_pupil(period_seconds: float, phase: float = 0.0) -> PupilModel:
    """A looped recording of a reflex, which does not depend on the door's light."""
    pupil = LivePupil()
    return lambda time, _: pupil(time, (time + phase * period_seconds) % period_seconds < 0.7)

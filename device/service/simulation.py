"""A whole door on simulated pins and simulated time, for the demo, the tests and the benchmarks."""

import math
import random
from collections.abc import Callable, Set
from contextlib import closing
from pathlib import Path

from device.domain.events import DoorEvent
from device.domain.pin_roles import OUTPUT_ROLES, InputRole, OutputRole
from device.domain.time import ClockReading
from device.hardware.boards import SimulatedBoard
from device.hardware.cameras import EMPTY_FRAME
from device.hardware.config import CameraConfig
from device.hardware.frames import Frame
from device.recognition.arrays import GreyImage
from device.service.config import Config
from device.service.control_loop import CYCLE_SECONDS
from device.service.wiring import build_door

type Scene = Callable[[Set[OutputRole], float], GreyImage]  # from the active outputs and the time to a frame

DEPARTURE_SECONDS = 1.5  # long enough to end a presentation


def render_empty_scene(_outputs: Set[OutputRole], _time: float) -> GreyImage:
    return EMPTY_FRAME


class Simulation:
    """Runs the service's control loop and readers in one thread, and acts as their `Clock`."""

    def __init__(self, config: Config, state_directory: Path, *, seed: int = 0, epoch: float = 1.8e9) -> None:
        self.epoch = epoch
        self.synchronised_at: float | None = epoch
        self.scene: Scene = render_empty_scene
        self.ear_scene: Scene = render_empty_scene  # for `[ear_camera]`, if configured
        self.frame_rate = 20.0  # per second
        self.board = SimulatedBoard(self.get_monotonic_time)
        self._time = 0.0
        self._cycle_count = 0
        self._pins_config = config.pins
        self._pin_numbers = config.pins.get_pin_numbers()
        self._pins, self.control_loop, _, self._reader, self._card_reader = build_door(
            config,
            state_directory,
            board=self.board,
            clock=self,
            create_source=lambda camera_config: _SimulatedSource(self, camera_config is config.ear_camera),
            rng=random.Random(seed),
        )
        self._link = self.control_loop.create_link()

    def get_monotonic_time(self) -> float:
        return self._time

    def take_reading(self) -> ClockReading:
        now = self.get_monotonic_time()
        return ClockReading(now, self.epoch + now, self.synchronised_at)

    def sleep_for(self, seconds: float) -> None:
        """Keep running the control loop, as its own thread would."""
        deadline = round(self._time + seconds, 9)
        while (cycle_time := round(self._cycle_count * CYCLE_SECONDS, 9)) < deadline:
            self._time = cycle_time
            self.control_loop.run_cycle(0)
            self._cycle_count += 1
        self._time = deadline

    def run_for(self, seconds: float) -> list[DoorEvent]:
        """Run the reader for at least `seconds`, and return the events since the previous call."""
        deadline = self.get_monotonic_time() + seconds
        while self.get_monotonic_time() < deadline:
            self._reader.run_step()
        self.control_loop.run_cycle(0)
        return list(iter(lambda: self._link.receive_event(0), None))

    def present_scene(self, scene: Scene, seconds: float = 1) -> list[DoorEvent]:
        """Show `scene` for `seconds`, and until a presentation under way is decided. Then remove it."""
        self.scene = scene
        events = self.run_for(seconds)
        self.scene = render_empty_scene
        return events + self.run_for(DEPARTURE_SECONDS)

    def set_input(self, role: InputRole, is_active: bool, seconds: float = 0.1) -> None:
        """Set an input, then advance the time by `seconds`."""
        self.board.levels[self._pin_numbers[role]] = self._pins_config.get_level(role, is_active)
        self.sleep_for(seconds)

    def press_button(self, role: InputRole, seconds: float) -> None:
        self.set_input(role, True, seconds)
        self.set_input(role, False)

    def send_wiegand_frames(self, *frames: str) -> None:
        """Send frames such as "0101" from the `[card_reader]`, a tenth of a second apart."""
        for frame in frames:
            self.board.wiegand.send_frame(frame)
            if self._card_reader:
                self._card_reader.run_step()
            self.sleep_for(0.1)

    def get_output_history(self, role: OutputRole) -> list[tuple[float, bool]]:
        """Return (time, is_on) for the output's initial level and for every change."""
        role_pin, active_level = self._pin_numbers[role], self._pins_config.get_level(role, True)
        return [(time, level == active_level) for time, pin, level in self.board.history if pin == role_pin]

    def get_active_outputs(self) -> set[OutputRole]:
        return {
            role
            for role in OUTPUT_ROLES
            if role in self._pin_numbers
            and self.board.read_level(self._pin_numbers[role]) == self._pins_config.get_level(role, True)
        }

    def close(self) -> None:
        with closing(self._reader):
            self._pins.close()
            if self._card_reader:
                self._card_reader.close()
            self.control_loop.stop_adapters()


class _SimulatedSource:
    """A `FrameSource` that advances the simulated time to its next frame."""

    blocked_seconds = 0.0

    def __init__(self, simulation: Simulation, is_ear_camera: bool) -> None:
        self._simulation, self._is_ear_camera = simulation, is_ear_camera
        self._newest = Frame(EMPTY_FRAME, -math.inf)

    def wait_for_frame(self, *, after: float, timeout_seconds: float | None = None) -> Frame | None:
        if self._newest.exposed_at > after:
            return self._newest
        simulation = self._simulation
        now, rate = simulation.get_monotonic_time(), simulation.frame_rate
        frame_index = max(math.ceil(now * rate - 1e-6), math.floor(after * rate + 1e-6) + 1)
        if timeout_seconds is not None and frame_index / rate - now > timeout_seconds + 1e-6:
            simulation.sleep_for(timeout_seconds)
            return None
        simulation.sleep_for(max(frame_index / rate - now, 0))
        scene, now = (
            simulation.ear_scene if self._is_ear_camera else simulation.scene,
            simulation.get_monotonic_time(),
        )
        self._newest = Frame(scene(simulation.get_active_outputs(), now), now)
        return self._newest

    def set_config(self, config: CameraConfig) -> None:
        pass

    def close(self) -> None:
        pass

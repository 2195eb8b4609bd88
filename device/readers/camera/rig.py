"""The door's cameras and lamps, which the reader shares with `device check` and `device capture`."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from device.domain.errors import HardwareError
from device.domain.modality import Modality
from device.domain.pin_roles import OutputRole
from device.hardware.clock import Clock
from device.hardware.config import CameraConfig
from device.hardware.frames import FrameSource
from device.hardware.pins import Pins

PRESENTATION_TIMEOUT_SECONDS = 45.0  # how long a reservation waits for a presentation to end

type SourceFactory = Callable[[CameraConfig], FrameSource]


class CameraRig:
    def __init__(
        self, configs: Mapping[Modality, CameraConfig], create_source: SourceFactory, pins: Pins, clock: Clock
    ) -> None:
        """Modalities with equal configs share a source."""
        sources = {config: create_source(config) for config in dict.fromkeys(configs.values())}
        self.sources = {modality: sources[config] for modality, config in configs.items()}
        self.clock = clock
        self.lamp_lock = threading.Lock()  # the reader holds it for a whole presentation
        self._reservation_lock = threading.Lock()
        self._pins = pins

    @property
    def is_reserved(self) -> bool:
        return self._reservation_lock.locked()

    @contextmanager
    def reserve_cameras(self) -> Iterator[None]:
        """Wait for a presentation that is under way, and keep the reader from starting another."""
        if not self._reservation_lock.acquire(blocking=False):
            raise HardwareError("the cameras are reserved by another `device capture` or `device check`")
        try:
            if not self.lamp_lock.acquire(timeout=PRESENTATION_TIMEOUT_SECONDS):
                raise HardwareError(f"the reader is still busy after {PRESENTATION_TIMEOUT_SECONDS:g} s")
            self.lamp_lock.release()  # if it were held, the blocked reader would count as hung
            yield
        finally:
            self._reservation_lock.release()

    @contextmanager
    def switch_on_lamp(self, lamp: OutputRole) -> Iterator[float]:
        """Yield the time after which an exposure shows `lamp`. It needs `lamp_lock` or a reservation."""
        self._pins.set_output(lamp, True)
        try:
            yield self.clock.get_monotonic_time()
        finally:
            self._pins.set_output(lamp, False)

    def close(self) -> None:
        for source in set(self.sources.values()):
            source.close()

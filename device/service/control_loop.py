"""The loop that connects the access controller to the pins. It never waits for a camera, disk or network."""

import math
import queue
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import NamedTuple

from device.access.config import ControllerConfig
from device.access.controller import AccessController, PersistentState
from device.domain.errors import EarisError
from device.domain.events import DoorEvent, DoorState, EventKind, InputChanged, InputEvent, LockRequest
from device.hardware.clock import Clock
from device.hardware.pins import Pins
from device.integrations.adapter import Adapter, AdapterLink, supervise_adapter

CYCLE_SECONDS = 0.025
SHUTDOWN_TIMEOUT_SECONDS = 2.0  # per adapter
REQUEST_TIMEOUT_SECONDS = 5.0
MAX_REQUEST_AGE_SECONDS = REQUEST_TIMEOUT_SECONDS - 1  # a request that timed out must not unlock later


class _Input(NamedTuple):
    event: InputEvent | None = None
    future: Future[DoorState] | None = None
    deadline: float = math.inf


class ControlLoop:
    """Implements `DoorPort`. That and `apply_request` are for any thread, and the rest for the main one."""

    def __init__(self, config: ControllerConfig, pins: Pins, clock: Clock, stored: PersistentState) -> None:
        self._pins = pins
        self._clock = clock
        self._controller = AccessController(config, pins.inputs, stored, clock.take_reading())
        self._state = self._controller.state
        self._input_queue = queue.SimpleQueue[_Input]()
        self._links: list[AdapterLink] = []
        self._threads: list[threading.Thread] = []

    def post_event(self, event: InputEvent) -> None:
        self._input_queue.put(_Input(event))

    def apply_request(self, request: InputEvent, sent_at: float = math.inf) -> DoorState:
        """Return the state that follows `request`, once the pins show it. A stale request is dropped."""
        future = Future[DoorState]()
        self._input_queue.put(_Input(request, future, sent_at + MAX_REQUEST_AGE_SECONDS))
        try:
            return future.result(REQUEST_TIMEOUT_SECONDS)
        except TimeoutError:
            raise EarisError("the service did not confirm the request; see `device status`") from None

    def get_state(self) -> DoorState:
        return self._state

    def create_link(self) -> AdapterLink:
        self._links.append(AdapterLink(self))
        return self._links[-1]

    def start_adapter(self, adapter: Adapter) -> None:
        thread = threading.Thread(target=supervise_adapter, args=(adapter, self.create_link()), daemon=True)
        self._threads.append(thread)
        thread.start()

    def run_cycle(self, timeout_seconds: float) -> None:
        """Wait up to `timeout_seconds` for a posted event, step the controller, and write the outputs."""
        posted = _Input()
        with suppress(queue.Empty):
            posted = self._input_queue.get(timeout=timeout_seconds)
        now = self._clock.take_reading()
        if now.monotonic_time > posted.deadline:
            posted = _Input()
        events = self._controller.run_step(now, posted.event)
        for role in self._pins.poll_inputs(now.monotonic_time):
            events += self._controller.run_step(now, InputChanged(role, self._pins.inputs[role]))
        for output, is_on in self._controller.get_outputs().items():
            self._pins.set_output(output, is_on)
        self._publish_events(events)
        if posted.future:
            posted.future.set_result(self.get_state())

    def publish_service_event(self, kind: EventKind, reason: str = "") -> None:
        now = self._clock.take_reading()
        self._publish_events([DoorEvent(kind, now.unix_time, now.monotonic_time, reason=reason)])

    def stop_adapters(self) -> None:
        """Publish the final events, and wait for the adapters to drain. Close the pins first."""
        self._publish_events(self._controller.run_step(self._clock.take_reading(), LockRequest("stop")))
        self.publish_service_event("stopped")
        for link in self._links:
            link.request_stop()
        for thread in self._threads:
            thread.join(SHUTDOWN_TIMEOUT_SECONDS)

    def _publish_events(self, events: list[DoorEvent]) -> None:
        # Only after the outputs are written, so that no adapter reports a lock before the relay has moved.
        self._state = self._controller.state
        for event in events:
            for link in self._links:
                link.enqueue_event(event)

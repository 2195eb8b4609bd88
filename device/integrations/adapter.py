"""Adapters: slow or fallible work, each in its own thread behind a bounded queue of door events."""

import threading
from collections import deque
from collections.abc import Iterator
from itertools import chain, count
from typing import Protocol

from device.domain.events import DoorEvent, DoorPort
from device.domain.faults import create_fault_status
from device.domain.log_entry import EVENT_CATEGORIES, LogCategory

MAX_QUEUED_EVENTS = 10_000  # in each category
RETRY_SECONDS = 5.0


class AdapterLink:
    """An adapter's connection to the door. A full queue drops its oldest event, and never blocks.

    Each category of event has its own queue, so that noise cannot push out a grant.
    """

    def __init__(self, door: DoorPort) -> None:
        self.post_event = door.post_event
        self.get_state = door.get_state
        self.stop_event = threading.Event()
        self.drop_count = 0
        self._serials = count()
        self._queues = {
            category: deque[tuple[int, DoorEvent]](maxlen=MAX_QUEUED_EVENTS) for category in LogCategory
        }
        self._condition = threading.Condition()

    def receive_event(self, timeout_seconds: float) -> DoorEvent | None:
        """Return the oldest queued event, or None after `timeout_seconds` or once a stop is requested."""
        with self._condition:
            self._condition.wait_for(
                lambda: any(self._queues.values()) or self.stop_event.is_set(), timeout_seconds
            )
            queue = min(filter(None, self._queues.values()), key=lambda each: each[0][0], default=None)
            return queue.popleft()[1] if queue else None

    def drain_events(self) -> list[DoorEvent]:
        """Return the queued events without waiting."""
        with self._condition:
            events = sorted(chain(*self._queues.values()))
            for queue in self._queues.values():
                queue.clear()
        return [event for _, event in events]

    def iter_events(self, timeout_seconds: float = 3600) -> Iterator[DoorEvent | None]:
        """Yield every event until the door stops, and None after each `timeout_seconds` without one."""
        while (event := self.receive_event(timeout_seconds)) or not self.stop_event.is_set():
            yield event

    def enqueue_event(self, event: DoorEvent) -> None:
        with self._condition:
            queue = self._queues[EVENT_CATEGORIES[event.kind]]
            self.drop_count += len(queue) == queue.maxlen
            queue.append((next(self._serials), event))
            self._condition.notify()

    def request_stop(self) -> None:
        with self._condition:
            self.stop_event.set()
            self._condition.notify()


class Adapter(Protocol):
    name: str

    def run_until_stopped(self, link: AdapterLink) -> None:
        """Run until `link.stop_event` is set, posting `ComponentStatus(name)` whenever known to work.

        An exception is reported as a fault of the component `name`, and the adapter is restarted.
        """


def supervise_adapter(adapter: Adapter, link: AdapterLink) -> None:
    while True:
        try:
            adapter.run_until_stopped(link)
        except Exception as error:  # no exception of an adapter may reach the control loop
            link.post_event(create_fault_status(adapter.name, error))
        if link.stop_event.wait(RETRY_SECONDS):
            return

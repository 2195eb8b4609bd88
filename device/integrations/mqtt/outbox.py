"""The door's events, each kept until the broker accepts it."""

import math
import time

from device.domain.events import DoorEvent
from device.integrations.adapter import AdapterLink
from device.integrations.mqtt.connection import MqttConnection
from device.integrations.mqtt.messages import MqttMessages
from device.integrations.mqtt.refusals import RefusedTopics


class EventOutbox:
    """Outlives connections. Late and refused events wait in a backlog, so they never delay a new event."""

    def __init__(self, link: AdapterLink, messages: MqttMessages, refused_topics: RefusedTopics) -> None:
        self._link = link
        self._messages = messages
        self._refused_topics = refused_topics
        self._backlog = AdapterLink(link)  # for its queues, which are bounded by category
        # Both are kept until they are acknowledged, as the connection may be lost first.
        self._new_event: DoorEvent | None = None
        self._late_event: DoorEvent | None = None

    def publish_events(self, connection: MqttConnection, is_retry_due: bool) -> bool:
        """Publish at most one new event and one late event. Return whether more may be ready."""
        if is_retry_due and self._messages.event_topic in self._refused_topics:
            # Refused events go to the late topic, so without this only the next event could end the fault.
            notice = DoorEvent("notice", time.time(), 0, reason="the broker accepts events again")
            connection.publish_message(*self._messages.build_event_message(notice, now=0))
        has_progressed = self._publish_new_event(connection)
        if is_retry_due or self._messages.late_event_topic not in self._refused_topics:
            has_progressed |= self._publish_late_event(connection)
        return has_progressed

    def _publish_new_event(self, connection: MqttConnection) -> bool:
        while event := self._new_event or self._link.receive_event(0):
            self._new_event = event
            topic, payload = self._messages.build_event_message(event, time.monotonic())
            is_new = topic == self._messages.event_topic
            if not (is_new and connection.publish_message(topic, payload)):
                self._backlog.enqueue_event(event)
            self._new_event = None
            if is_new:
                return True
        return False

    def _publish_late_event(self, connection: MqttConnection) -> bool:
        self._late_event = self._late_event or self._backlog.receive_event(0)
        if self._late_event is None:
            return False
        if not connection.publish_message(*self._messages.build_event_message(self._late_event, math.inf)):
            return False
        self._late_event = None
        return True

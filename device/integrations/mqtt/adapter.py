"""The MQTT adapter."""

import time
from contextlib import closing

from paho.mqtt.client import MQTTMessage

from device.domain.errors import EarisError
from device.domain.events import ComponentStatus
from device.hardware.config import PinsConfig
from device.integrations.adapter import AdapterLink
from device.integrations.config import MqttConfig
from device.integrations.mqtt.commands import CommandHandler
from device.integrations.mqtt.connection import MqttConnection
from device.integrations.mqtt.messages import MqttMessages
from device.integrations.mqtt.outbox import EventOutbox
from device.integrations.mqtt.refusals import RefusedTopics

REFUSAL_RETRY_SECONDS = 5.0
MIN_REDISCOVERY_INTERVAL_SECONDS = 5.0


class MqttAdapter:
    """Each run is one connection. Refusals and undelivered events carry over to the next."""

    name = "mqtt"

    def __init__(self, config: MqttConfig, pins: PinsConfig) -> None:
        self._config = config
        self._messages = MqttMessages(config, pins)
        # Without remote_unlock, commands are received only to log why they are ignored.
        self._refused_topics = RefusedTopics(() if config.remote_unlock else [self._messages.command_topic])
        self._outbox: EventOutbox | None = None

    def run_until_stopped(self, link: AdapterLink) -> None:
        self._outbox = self._outbox or EventOutbox(link, self._messages, self._refused_topics)
        try:
            _Session(self._config, self._messages, self._refused_topics, self._outbox, link).run_session()
        except (OSError, UnicodeError) as error:
            host, port = self._config.address
            raise EarisError(f"{host}, port {port}: {error}") from error


class _Session:
    """Keeps the broker up to date for as long as one connection lasts."""

    def __init__(
        self,
        config: MqttConfig,
        messages: MqttMessages,
        refused_topics: RefusedTopics,
        outbox: EventOutbox,
        link: AdapterLink,
    ) -> None:
        self._messages = messages
        self._refused_topics = refused_topics
        self._outbox = outbox
        self._link = link
        self._commands = CommandHandler(config.remote_unlock, link.post_event)
        self._connection = MqttConnection(config, refused_topics, self._handle_message)
        self._subscriptions = (messages.command_topic, messages.birth_topic)
        self._discovery_messages = messages.build_discovery_messages()
        self._sent_payloads: dict[str, bytes] = {}  # of retained messages, whether accepted or refused
        self._is_rediscovery_requested = False
        self._next_rediscovery_time = 0.0
        self._next_retry_time = 0.0
        self._posted_status: ComponentStatus | None = None

    def run_session(self) -> None:
        availability_topic = self._messages.availability_topic
        with closing(self._connection) as connection:
            connection.connect_to_broker(availability_topic, b"offline")
            for topic in self._subscriptions:
                if topic not in self._refused_topics:  # the first cycle retries the others
                    connection.subscribe_to_topic(topic)
            while True:
                is_stopping = self._link.stop_event.is_set()
                if self._run_cycle():
                    continue
                if is_stopping:
                    break
                connection.poll_network()
            connection.publish_message(availability_topic, b"offline", retain=True)
            connection.send_disconnect()

    def _run_cycle(self) -> bool:
        """Send what is due, then report the status. Return whether more events may be ready."""
        now = time.monotonic()
        if is_retry_due := now >= self._next_retry_time:
            self._next_retry_time = now + REFUSAL_RETRY_SECONDS
            for topic in self._subscriptions:
                if topic in self._refused_topics:
                    self._connection.subscribe_to_topic(topic)
        if self._is_rediscovery_requested and now >= self._next_rediscovery_time:
            self._is_rediscovery_requested = False
            self._next_rediscovery_time = now + MIN_REDISCOVERY_INTERVAL_SECONDS
            self._sent_payloads.clear()

        self._publish_retained(self._discovery_messages, is_retry_due)
        self._publish_retained(self._messages.build_state_messages(self._link.get_state()), is_retry_due)
        self._publish_retained({self._messages.availability_topic: b"online"}, is_retry_due)
        has_more_events = self._outbox.publish_events(self._connection, is_retry_due)

        status = ComponentStatus(MqttAdapter.name, self._refused_topics.format_fault())
        if status != self._posted_status:
            self._posted_status = status
            self._link.post_event(status)
        return has_more_events

    def _publish_retained(self, messages: dict[str, bytes], is_retry_due: bool) -> None:
        for topic, payload in messages.items():
            if self._sent_payloads.get(topic) != payload or (is_retry_due and topic in self._refused_topics):
                self._connection.publish_message(topic, payload, retain=True)
                self._sent_payloads[topic] = payload

    def _handle_message(self, message: MQTTMessage) -> None:
        if message.topic == self._messages.command_topic:
            self._commands.handle_command(bytes(message.payload), message.retain, time.monotonic())
        elif message.payload == b"online":
            self._is_rediscovery_requested = True

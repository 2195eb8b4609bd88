"""One connection to the broker, on which every request waits for the broker's reason code."""

import ssl
import time
from collections.abc import Callable
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from device.domain.errors import EarisError
from device.integrations.config import MqttConfig
from device.integrations.mqtt.refusals import Operation, Refusal, RefusedTopics

KEEPALIVE_SECONDS = 10
ACKNOWLEDGEMENT_TIMEOUT_SECONDS = 2 * KEEPALIVE_SECONDS
MAX_PACKET_BYTES = 4096
_POLL_SECONDS = 0.05
# Reasons of a DISCONNECT packet that concern the request in flight, and not the session.
_REFUSAL_REASONS = ("Not authorized", "Topic filter invalid", "Topic name invalid", "Packet too large")
# Without retainAsPublished, a broker clears the retain flag for existing subscribers.
_SUBSCRIBE_OPTIONS = SubscribeOptions(
    retainAsPublished=True, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND
)


class _SizeLimitedClient(Client):
    """paho buffers a packet of any size, even one that exceeds the Maximum Packet Size that it announced."""

    def _sock_recv(self, bufsize: int) -> bytes:
        # paho requests a packet's whole remaining length at once. It would swallow an OSError.
        if bufsize > MAX_PACKET_BYTES:
            raise EarisError(f"the broker sent a packet of {bufsize} bytes; the limit is {MAX_PACKET_BYTES}")
        return super()._sock_recv(bufsize)


class MqttConnection:
    """Has its own client, so paho never resends an old event as if it were new.

    Once the connection is lost, every request raises `ConnectionError`, or `EarisError` for a refusal.
    """

    def __init__(
        self, config: MqttConfig, refused_topics: RefusedTopics, on_message: Callable[[MQTTMessage], None]
    ) -> None:
        self._config = config
        self._refused_topics = refused_topics
        self._acknowledgement: ReasonCode | None = None  # only one request is in flight at a time
        self._disconnect_reason: ReasonCode | None = None
        self._client = client = _SizeLimitedClient(
            CallbackAPIVersion.VERSION2,
            f"earis-{config.door_id}",
            protocol=MQTTv5,
            reconnect_on_failure=False,
        )
        client.on_message = lambda _client, _userdata, message: on_message(message)
        client.on_connect = client.on_publish = client.on_subscribe = self._record_acknowledgement
        client.on_disconnect = self._record_disconnect

    def connect_to_broker(self, will_topic: str, will_payload: bytes) -> None:
        config = self._config
        self._client.will_set(will_topic, will_payload, qos=1, retain=True)
        self._client.username_pw_set(config.username, config.password)
        if config.tls:
            self._client.tls_set_context(_create_tls_context(config))
        properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        properties.MaximumPacketSize = MAX_PACKET_BYTES
        # A clean start: the broker keeps no command for a door that is offline.
        self._client.connect(*config.address, KEEPALIVE_SECONDS, clean_start=True, properties=properties)
        if (reason := self._wait_for_acknowledgement()).is_failure:
            raise ConnectionError(f"refused: {reason}")

    def publish_message(self, topic: str, payload: bytes, retain: bool = False) -> bool:
        """Return whether the broker accepted it. At QoS 0 a refusal would be silent."""
        return self._send_request(
            "publishing", topic, lambda: self._client.publish(topic, payload, qos=1, retain=retain)
        )

    def subscribe_to_topic(self, topic: str) -> None:
        self._send_request(
            "subscribing", topic, lambda: self._client.subscribe(topic, options=_SUBSCRIBE_OPTIONS)
        )

    def poll_network(self) -> None:
        if self._client.loop(_POLL_SECONDS) != MQTTErrorCode.MQTT_ERR_SUCCESS:
            raise ConnectionError("the connection was lost")

    def send_disconnect(self) -> None:
        """End the session, so that the broker discards the last will."""
        self._client.disconnect()

    def close(self) -> None:
        if open_socket := self._client.socket():
            open_socket.close()

    def _send_request(self, operation: Operation, topic: str, send_packet: Callable[[], object]) -> bool:
        if self._refused_topics.is_suspended(topic):
            return False
        self._acknowledgement = None
        send_packet()  # if this fails, so does the next poll
        try:
            reason = self._wait_for_acknowledgement()
        except ConnectionError as error:
            if str(self._disconnect_reason) not in _REFUSAL_REASONS:
                raise
            # This broker refuses by disconnecting, so an early retry would block every other topic.
            self._refused_topics.suspend_topic(topic)
            self._refused_topics.record_refusal(topic, Refusal(operation, str(self._disconnect_reason)))
            raise EarisError(self._refused_topics.format_fault() or f"{topic}: {error}") from error
        if reason.is_failure:
            self._refused_topics.record_refusal(topic, Refusal(operation, str(reason)))
        else:
            self._refused_topics.record_acceptance(topic)
        return not reason.is_failure

    def _wait_for_acknowledgement(self) -> ReasonCode:
        deadline = time.monotonic() + ACKNOWLEDGEMENT_TIMEOUT_SECONDS
        while self._acknowledgement is None:
            if time.monotonic() > deadline:
                raise TimeoutError(f"no acknowledgement within {ACKNOWLEDGEMENT_TIMEOUT_SECONDS} s")
            try:
                self.poll_network()
            except ConnectionError:
                if self._acknowledgement is None:  # a CONNACK that refuses also ends the connection
                    raise
        return self._acknowledgement

    def _record_acknowledgement(
        self, _client: Client, _userdata: Any, _header: Any, reason: ReasonCode | list[ReasonCode], _: Any
    ) -> None:
        self._acknowledgement = reason[0] if isinstance(reason, list) else reason

    def _record_disconnect(
        self, _client: Client, _userdata: Any, _flags: Any, reason: ReasonCode, _properties: Any
    ) -> None:
        self._disconnect_reason = reason


def _create_tls_context(config: MqttConfig) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=config.ca_file)
    except OSError as error:
        raise EarisError(f"cannot use ca_file {config.ca_file}: {error.strerror}") from error
    # Python 3.13 turns this on, and it refuses the plain certificates that most brokers' guides produce.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context

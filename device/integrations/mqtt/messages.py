"""The door's MQTT topics and messages, including Home Assistant's discovery messages."""

from datetime import UTC, datetime
from typing import Any, get_args

import msgspec

from device.domain.events import AccessMode, Alarm, DoorEvent, DoorState, EventKind
from device.domain.pin_roles import InputRole
from device.hardware.config import PinsConfig
from device.integrations.config import MqttConfig

MAX_EVENT_AGE_SECONDS = 2.0

# topic -> name, device class, required input
_SENSORS: dict[str, tuple[str, str, InputRole | None]] = {
    "door": ("Door", "door", "door_contact"),
    "forced": ("Forced", "problem", "door_contact"),
    "held_open": ("Held open", "problem", "door_contact"),
    "tamper": ("Tamper", "tamper", "tamper"),
    "lockout": ("Lockout", "problem", None),
    "fault": ("Fault", "problem", None),
}


class MqttMessages:
    """Everything that one door publishes, as topics and payloads."""

    def __init__(self, config: MqttConfig, pins: PinsConfig) -> None:
        self._config = config
        self._pins = pins
        self.availability_topic = self._get_topic("availability")
        # Modes share this topic, so that a broker's access list that protects it covers them too.
        self.command_topic = self._get_topic("lock/set")
        self.event_topic = self._get_topic("event")
        self.late_event_topic = self._get_topic("late_event")
        self.birth_topic = f"{config.discovery_prefix}/status"

    def build_discovery_messages(self) -> dict[str, bytes]:
        """Return one message per entity. An empty payload removes an entity that the config rules out."""
        messages = {
            self._get_discovery_topic("lock", "lock"): self._encode_entity(
                "lock", name="Lock", command_topic=self.command_topic
            ),
            self._get_discovery_topic("event", "event"): self._encode_entity(
                "event", name="Event", event_types=get_args(EventKind)
            ),
        }
        for key, (name, device_class, required_input) in _SENSORS.items():
            is_connected = required_input is None or required_input in self._pins.get_pin_numbers()
            entity = self._encode_entity(key, name=name, device_class=device_class) if is_connected else b""
            messages[self._get_discovery_topic("binary_sensor", key)] = entity
        return messages | self._build_access_mode_discovery()

    def build_state_messages(self, state: DoorState) -> dict[str, bytes]:
        sensors = {
            "door": bool(state.is_open),
            "lockout": state.is_locked_out or state.is_card_reader_locked_out,
            "fault": bool(state.faults),
        }
        sensors |= {alarm: alarm in state.alarms for alarm in get_args(Alarm)}
        messages = {self._get_topic(key): b"ON" if is_on else b"OFF" for key, is_on in sensors.items()}
        return messages | {
            self._get_topic("lock"): b"UNLOCKED" if state.is_unlocked else b"LOCKED",
            self._get_topic("access_mode"): state.access_mode.encode(),
        }

    def build_event_message(self, event: DoorEvent, now: float) -> tuple[str, bytes]:
        """A late event gets a topic that no entity reads. The card number is a credential, and is omitted."""
        is_late = now - event.monotonic_time > MAX_EVENT_AGE_SECONDS
        payload = {
            "event_type": event.kind,
            "time": datetime.fromtimestamp(event.unix_time, UTC).isoformat(timespec="milliseconds"),
            "person": event.person_name,
            "person_id": event.person_id,
            "reason": event.reason,
            "reason_code": event.reason_code,
            "late": is_late,
        }
        return self.late_event_topic if is_late else self.event_topic, msgspec.json.encode(payload)

    def _build_access_mode_discovery(self) -> dict[str, bytes]:
        """A select if commands are accepted, else a sensor. The other may remain from an earlier config."""
        if self._config.remote_unlock:
            component, removed_component = "select", "sensor"
            fields = {"command_topic": self.command_topic}
        else:
            component, removed_component = "sensor", "select"
            fields = {"device_class": "enum"}
        return {
            self._get_discovery_topic(removed_component, "access_mode"): b"",
            self._get_discovery_topic(component, "access_mode"): self._encode_entity(
                "access_mode", name="Access mode", options=get_args(AccessMode), **fields
            ),
        }

    def _get_topic(self, suffix: str) -> str:
        return f"earis/{self._config.door_id}/{suffix}"

    def _get_discovery_topic(self, component: str, key: str) -> str:
        return f"{self._config.discovery_prefix}/{component}/earis_{self._config.door_id}/{key}/config"

    def _encode_entity(self, key: str, **fields: Any) -> bytes:
        door_id = self._config.door_id
        common = {
            "unique_id": f"earis_{door_id}_{key}",
            "state_topic": self._get_topic(key),
            "availability_topic": self.availability_topic,
            "device": {
                "identifiers": [f"earis_{door_id}"],
                "name": self._config.name or door_id,
                "model": "Earis",
            },
        }
        return msgspec.json.encode(common | fields)

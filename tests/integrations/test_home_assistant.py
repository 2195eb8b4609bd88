import json

import pytest

from device.domain.events import AccessModeRequest, DoorEvent, DoorState, LockRequest, UnlockRequest
from device.hardware.config import PinsConfig
from device.integrations.config import MqttConfig
from device.integrations.mqtt.commands import MAX_COMMANDS_PER_SECOND, CommandHandler
from device.integrations.mqtt.messages import MqttMessages

CONFIG = MqttConfig(host="localhost", door_id="front")
MESSAGES = MqttMessages(CONFIG, PinsConfig(relay=17, door_contact=6))


def test_entity_that_the_config_rules_out_gets_an_empty_discovery_payload():
    removed_topics = [topic for topic, payload in MESSAGES.build_discovery_messages().items() if not payload]
    assert removed_topics == [
        "homeassistant/binary_sensor/earis_front/tamper/config",
        "homeassistant/select/earis_front/access_mode/config",
    ]


def test_every_entity_except_the_event_has_a_state():
    entities = [json.loads(payload) for payload in MESSAGES.build_discovery_messages().values() if payload]
    states = MESSAGES.build_state_messages(DoorState(is_unlocked=True, is_open=True, alarms=("held_open",)))
    assert {entity["name"]: states.get(entity["state_topic"]) for entity in entities} == {
        "Lock": b"UNLOCKED",
        "Event": None,
        "Door": b"ON",
        "Forced": b"OFF",
        "Held open": b"ON",
        "Lockout": b"OFF",
        "Fault": b"OFF",
        "Access mode": b"normal",
    }


def test_remote_unlock_replaces_the_access_mode_sensor_with_a_select():
    config = MqttConfig(host="localhost", door_id="front", remote_unlock=True)
    discovery = MqttMessages(config, PinsConfig(relay=17)).build_discovery_messages()
    assert discovery["homeassistant/sensor/earis_front/access_mode/config"] == b""
    select = json.loads(discovery["homeassistant/select/earis_front/access_mode/config"])
    assert select["command_topic"] == "earis/front/lock/set"
    assert select["options"] == ["normal", "open", "lockdown"]


@pytest.mark.parametrize("state", [DoorState(is_locked_out=True), DoorState(is_card_reader_locked_out=True)])
def test_lockout_sensor_covers_either_reader(state):
    assert MESSAGES.build_state_messages(state)["earis/front/lockout"] == b"ON"


def test_event_payload_has_the_name_as_text_and_no_card_number():
    event = DoorEvent("presented", 86_400.5, 10, 'Zoë "#/+" 李', reason="iris", card=4242, person_id="ab12")
    topic, payload = MESSAGES.build_event_message(event, now=10.1)
    assert topic == "earis/front/event"
    assert json.loads(payload) == {
        "event_type": "presented",
        "time": "1970-01-02T00:00:00.500+00:00",
        "person": 'Zoë "#/+" 李',
        "person_id": "ab12",
        "reason": "iris",
        "reason_code": None,
        "late": False,
    }


def test_late_event_uses_a_topic_that_no_entity_reads():
    topic, payload = MESSAGES.build_event_message(
        DoorEvent("granted", unix_time=0, monotonic_time=10), now=13
    )
    assert json.loads(payload)["late"]
    assert not any(topic.encode() in entity for entity in MESSAGES.build_discovery_messages().values())


def test_commands_over_the_rate_limit_are_dropped_unless_they_lock():
    requests = []
    handler = CommandHandler(remote_unlock=True, post_request=requests.append)
    payloads = [b"UNLOCK"] * MAX_COMMANDS_PER_SECOND + [b"LOCK", b"open", b"lockdown", b"normal"]
    for now in (0, 0.5, 1):
        for payload in payloads:
            handler.handle_command(payload, is_retained=False, now=now)
    locking_requests = [LockRequest("mqtt"), AccessModeRequest("lockdown", actor="mqtt")]
    assert requests == 2 * ([UnlockRequest("mqtt")] * MAX_COMMANDS_PER_SECOND + locking_requests)

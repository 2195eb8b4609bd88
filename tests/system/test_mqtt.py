"""The running door and a real Mosquitto."""

import json
import re
import signal
import socket
import statistics
import time
from pathlib import Path

import pytest

from device.integrations.mqtt.adapter import REFUSAL_RETRY_SECONDS
from device.integrations.mqtt.messages import MAX_EVENT_AGE_SECONDS
from tests.support import wait_until
from tests.system.broker import Subscriber, make_certificate
from tests.system.support import TIMEOUT_SECONDS

RELAY, CONTACT = 17, 6
AVAILABILITY, LOCK, COMMAND = "earis/front/availability", "earis/front/lock", "earis/front/lock/set"
EVENT, LATE_EVENT, FAULT = "earis/front/event", "earis/front/late_event", "earis/front/fault"
BIRTH, LOCK_DISCOVERY = "homeassistant/status", "homeassistant/lock/earis_front/lock/config"
MODE = "earis/front/access_mode"
MAX_MEMORY_GROWTH_MB = 10


@pytest.fixture
def subscriber(broker):
    subscriber = Subscriber(broker)
    yield subscriber
    subscriber.close()


def start_connected_door(door, broker, subscriber, **changes):
    door.start_service(broker.format_config_table(**changes))
    subscriber.wait_for_payload(AVAILABILITY, "online")


def get_mqtt_fault(door):
    return json.loads(door.run_device("status", "--json", check=False))["door"]["faults"].get("mqtt")


def wait_for_journal(door, text):
    wait_until(lambda: text in door.read_journal())


def list_event_types(subscriber, suffix):
    return [event["event_type"] for event in subscriber.list_events(suffix)]


def read_peak_memory_mb(door):
    status = Path(f"/proc/{door.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1000


def measure_initial_peak_mb(door):
    door.present_images("impostor", "denied")  # the service grows until its recogniser has run once
    return read_peak_memory_mb(door)


def assert_memory_is_bounded(door, initial_peak_mb):
    peak_mb = read_peak_memory_mb(door)
    print(f"peak resident memory: {initial_peak_mb:.0f} MB, then {peak_mb:.0f} MB")
    assert peak_mb < initial_peak_mb + MAX_MEMORY_GROWTH_MB


def test_state_and_event_messages_describe_the_door(door, broker, subscriber):
    start_connected_door(door, broker, subscriber)
    door.set_input(CONTACT, 1)
    subscriber.wait_for_payload("earis/front/door", "ON")
    subscriber.wait_for_payload("earis/front/forced", "ON")
    door.set_input(CONTACT, 0)
    subscriber.wait_for_payload("earis/front/door", "OFF")
    door.present_images("member", "granted")
    subscriber.wait_for_payload(LOCK, "UNLOCKED")

    door.stop_service()
    subscriber.wait_for_payload(AVAILABILITY, "offline")
    assert subscriber.list_payloads(LOCK) == ["LOCKED", "UNLOCKED", "LOCKED"]
    events = subscriber.list_events("event")
    assert ("granted", "Alice") in [(event["event_type"], event["person"]) for event in events]


def test_discovery_is_resent_when_home_assistant_starts(door, broker, subscriber):
    start_connected_door(door, broker, subscriber)
    subscriber.publish_message(BIRTH, "online")
    wait_until(lambda: len(subscriber.list_payloads(LOCK_DISCOVERY)) == 2)


def test_last_will_marks_a_killed_door_offline(door, broker, subscriber):
    start_connected_door(door, broker, subscriber)
    door.stop_service("kill")
    subscriber.wait_for_payload(AVAILABILITY, "offline")


def test_remote_unlock_is_off_by_default(door, broker, subscriber):
    start_connected_door(door, broker, subscriber)
    subscriber.publish_message(COMMAND, "UNLOCK")
    wait_for_journal(door, "remote_unlock is off")
    door.stop_service()
    assert door.read_levels(RELAY) == [0]


def test_retained_and_unknown_commands_are_ignored(door, broker, subscriber):
    subscriber.publish_message(COMMAND, "UNLOCK", retain=True)
    start_connected_door(door, broker, subscriber, remote_unlock=True)
    subscriber.publish_message(COMMAND, "UNLOCK", retain=True)
    wait_for_journal(door, "ignored a retained")
    broker.restart_server()
    wait_for_journal(door, "recovered: mqtt")
    subscriber.publish_message(COMMAND, "OPEN SESAME")
    wait_for_journal(door, "not one of LOCK, UNLOCK")
    assert door.read_levels(RELAY) == [0]

    subscriber.publish_message(COMMAND, "UNLOCK")
    wait_until(lambda: door.read_levels(RELAY) == [0, 1])
    subscriber.publish_message(COMMAND, "LOCK")
    wait_until(lambda: "locked\n" in door.read_journal() and door.read_levels(RELAY) == [0, 1, 0])


def test_access_mode_is_published_but_cannot_be_set_by_default(door, broker, subscriber):
    start_connected_door(door, broker, subscriber)
    door.run_device("access", "lockdown")
    subscriber.wait_for_payload(MODE, "lockdown")
    for mode in ("normal", "open"):
        subscriber.publish_message(COMMAND, mode)
    wait_until(lambda: door.read_journal().count("remote_unlock is off") == 2)
    door.stop_service()
    assert subscriber.list_payloads(MODE) == ["normal", "lockdown"]
    assert door.read_levels(RELAY) == [0]


def test_access_mode_follows_valid_commands_that_are_not_retained(door, broker, subscriber):
    subscriber.publish_message(COMMAND, "open", retain=True)
    start_connected_door(door, broker, subscriber, remote_unlock=True)
    subscriber.publish_message(COMMAND, "open", retain=True)
    subscriber.publish_message(COMMAND, "OPEN")
    wait_for_journal(door, "not one of LOCK, UNLOCK, normal, open, lockdown")
    assert door.read_levels(RELAY) == [0]

    subscriber.publish_message(COMMAND, "open")
    subscriber.wait_for_payload(MODE, "open")
    subscriber.publish_message(COMMAND, "LOCK")
    subscriber.wait_for_payload(MODE, "normal")
    subscriber.publish_message(COMMAND, "lockdown")
    subscriber.wait_for_payload(MODE, "lockdown")
    subscriber.publish_message(COMMAND, "UNLOCK")
    subscriber.publish_message(COMMAND, "normal")
    wait_until(lambda: list_event_types(subscriber, "event").count("access_mode") == 4)
    assert door.read_levels(RELAY) == [0, 1, 0]


@pytest.mark.parametrize("outage", ["stopped", "frozen"])
def test_events_during_an_outage_are_published_as_late(door, broker, subscriber, outage):
    start_connected_door(door, broker, subscriber)
    if outage == "stopped":
        broker.stop_server()
        wait_for_journal(door, "fault: mqtt")
        door.present_images("member", "granted")
    else:  # the event is sent, and never acknowledged
        broker.process.send_signal(signal.SIGUSR1)  # save the subscriber's session
        wait_until((broker.certificate.parent / "mosquitto.db").exists)
        broker.process.send_signal(signal.SIGSTOP)
        door.present_images("member", "granted")
        broker.kill_server()
    assert door.read_levels(RELAY) == [0, 1]
    time.sleep(MAX_EVENT_AGE_SECONDS)
    broker.start_server()

    [granted, *_] = wait_until(
        lambda: [e for e in subscriber.list_events("late_event") if e["event_type"] == "granted"]
    )
    assert (granted["person"], granted["late"]) == ("Alice", True)
    assert "granted" not in [event["event_type"] for event in subscriber.list_events("event")]
    wait_for_journal(door, "recovered: mqtt")


def test_broker_outage_does_not_delay_decisions(door, broker, subscriber):
    def measure_median_seconds():
        seconds = []
        for _ in range(3):
            time.sleep(2.5)  # the door has a cooldown after each attempt
            start = time.monotonic()
            door.present_images("member", "granted")
            seconds.append(time.monotonic() - start)
        return statistics.median(seconds)

    start_connected_door(door, broker, subscriber)
    connected = measure_median_seconds()
    broker.process.send_signal(signal.SIGSTOP)
    frozen = measure_median_seconds()
    broker.process.kill()
    disconnected = measure_median_seconds()
    # The margin is for a busy machine. Any wait on the broker would last 5 s or more.
    assert max(frozen, disconnected) < connected + 1.5


@pytest.mark.parametrize(
    ("wrong_key", "message"),
    [("password", "refused: Not authorized"), ("ca_file", "certificate verify failed"), ("host", "mismatch")],
)
def test_tls_or_authentication_failure_is_reported_as_a_fault(
    door, broker, subscriber, tmp_path, wrong_key, message
):
    wrong = {"password": "wrong", "ca_file": str(make_certificate(tmp_path / "other")), "host": "127.0.0.1"}
    door.start_service(broker.format_config_table(**{wrong_key: wrong[wrong_key]}))
    wait_for_journal(door, message)
    assert not subscriber.received
    door.present_images("member", "granted")
    assert door.read_levels(RELAY) == [0, 1]


def test_refused_alarm_is_a_steady_fault_and_is_delivered_once_allowed(door, broker, subscriber):
    start_connected_door(door, broker, subscriber)
    broker.set_denied_topics(EVENT, LATE_EVENT)
    door.set_input(CONTACT, 1)
    subscriber.wait_for_payload("earis/front/forced", "ON")
    subscriber.wait_for_payload(FAULT, "ON")
    expected_fault = f"the broker refuses publishing to {EVENT}, {LATE_EVENT}: Not authorized"
    assert get_mqtt_fault(door) == expected_fault
    fault_count = door.read_journal().count("fault: mqtt")
    time.sleep(REFUSAL_RETRY_SECONDS + 1)
    assert door.read_journal().count("fault: mqtt") == fault_count

    broker.restart_server()
    wait_until(lambda: door.read_journal().count(expected_fault) == 2)
    assert "recovered: mqtt" not in door.read_journal()

    broker.set_denied_topics()
    subscriber.wait_for_payload(FAULT, "OFF")
    wait_until(lambda: "alarm" in list_event_types(subscriber, "late_event"))
    late_types = list_event_types(subscriber, "late_event")
    assert [kind for kind in late_types if kind in ("opened", "alarm")] == ["opened", "alarm"]
    assert "alarm" not in list_event_types(subscriber, "event")


def test_refused_event_topic_stays_a_fault_while_late_events_are_accepted(door, broker, subscriber):
    start_connected_door(door, broker, subscriber)
    broker.set_denied_topics(EVENT)
    door.set_input(CONTACT, 1)
    wait_until(lambda: {"alarm", "fault"} <= set(list_event_types(subscriber, "late_event")))
    assert get_mqtt_fault(door) == f"the broker refuses publishing to {EVENT}: Not authorized"
    broker.set_denied_topics()
    wait_for_journal(door, "recovered: mqtt")
    assert door.read_journal().count("fault: mqtt") == 1


def test_refused_late_events_do_not_block_new_events(door, broker, subscriber):
    start_connected_door(door, broker, subscriber)
    broker.set_denied_topics(EVENT, LATE_EVENT)
    door.set_input(CONTACT, 1)
    subscriber.wait_for_payload(FAULT, "ON")
    broker.set_denied_topics(LATE_EVENT)
    door.set_input(CONTACT, 0)
    wait_until(lambda: "closed" in list_event_types(subscriber, "event"))
    assert get_mqtt_fault(door) == f"the broker refuses publishing to {LATE_EVENT}: Not authorized"


@pytest.mark.parametrize("topic", [LOCK, AVAILABILITY, LOCK_DISCOVERY])
def test_refused_retained_message_is_a_fault_and_is_published_once_allowed(door, broker, subscriber, topic):
    broker.set_denied_topics(topic)
    door.start_service(broker.format_config_table())
    subscriber.wait_for_payload(FAULT, "ON")
    assert get_mqtt_fault(door) == f"the broker refuses publishing to {topic}: Not authorized"
    door.set_input(CONTACT, 1)
    wait_until(lambda: "alarm" in list_event_types(subscriber, "event"))
    assert not subscriber.list_payloads(topic)

    broker.set_denied_topics()
    subscriber.wait_for_payload(FAULT, "OFF")
    assert len(subscriber.list_payloads(topic)) == 1
    assert door.read_journal().count("fault: mqtt") == 1


def test_refused_subscription_is_a_fault_and_is_retried(door, broker, subscriber):
    broker.restart_with_subscriptions_denied()
    start_connected_door(door, broker, subscriber, remote_unlock=True)
    subscriber.wait_for_payload(FAULT, "ON")
    topics = f"{COMMAND}, {BIRTH}"
    assert get_mqtt_fault(door) == f"the broker refuses subscribing to {topics}: Not authorized"
    subscriber.allow_subscriptions()
    subscriber.wait_for_payload(FAULT, "OFF")
    subscriber.publish_message(COMMAND, "UNLOCK")
    wait_until(lambda: door.read_levels(RELAY) == [0, 1])


def test_refused_command_subscription_is_no_fault_without_remote_unlock(door, broker, subscriber):
    broker.restart_with_subscriptions_denied()
    start_connected_door(door, broker, subscriber)
    subscriber.wait_for_payload(FAULT, "ON")
    assert get_mqtt_fault(door) == f"the broker refuses subscribing to {BIRTH}: Not authorized"


def test_refusal_by_disconnection_does_not_block_other_topics(door, broker, subscriber):
    broker.restart_server("max_packet_size 450")  # only the event entity's discovery message is larger
    start_connected_door(door, broker, subscriber)
    door.set_input(CONTACT, 1)
    wait_until(lambda: "alarm" in list_event_types(subscriber, "event"))
    assert get_mqtt_fault(door) == (
        "the broker refuses publishing to homeassistant/event/earis_front/event/config: Packet too large"
    )
    assert door.read_journal().count("fault: mqtt") == 1


@pytest.mark.parametrize("is_retained", [False, True])
def test_memory_is_bounded_after_a_100_mb_message(door, broker, subscriber, is_retained):
    start_connected_door(door, broker, subscriber, remote_unlock=True)
    initial_peak_mb = measure_initial_peak_mb(door)
    subscriber.publish_message(COMMAND, bytes(100_000_000), retain=is_retained)
    if is_retained:  # a broker offers a retained message to each new subscription
        door.stop_service()
        subscriber.wait_for_payload(AVAILABILITY, "offline")
        start_connected_door(door, broker, subscriber, remote_unlock=True)
        door.present_images("impostor", "denied")
    subscriber.publish_message(COMMAND, "UNLOCK")
    subscriber.wait_for_payload(LOCK, "UNLOCKED")
    assert_memory_is_bounded(door, initial_peak_mb)
    assert "fault: mqtt" not in door.read_journal()


def test_memory_is_bounded_if_the_broker_ignores_the_maximum_packet_size(door):
    connack = bytes([0x20, 3, 0, 0, 0])
    publish_header = bytes([0x30, 0x80, 0xC2, 0xD7, 0x2F])  # the remaining length is 100,000,000
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(TIMEOUT_SECONDS)
        port = server.getsockname()[1]
        door.start_service(f'[mqtt]\nhost = "127.0.0.1"\nport = {port}\ndoor_id = "front"\ntls = false\n')
        with server.accept()[0] as connection:
            connection.recv(1024)
            initial_peak_mb = measure_initial_peak_mb(door)
            with pytest.raises(ConnectionError):
                connection.sendall(connack + publish_header + bytes(100_000_000))
        wait_for_journal(door, "sent a packet of 100000000 bytes")
    assert_memory_is_bounded(door, initial_peak_mb)


@pytest.mark.parametrize(("topic", "payload"), [(COMMAND, "UNLOCK"), (COMMAND, "OPEN"), (BIRTH, "online")])
def test_memory_is_bounded_during_a_flood_and_lock_still_applies(door, broker, subscriber, topic, payload):
    message_count = 30_000
    broker.restart_server("max_queued_messages 0")  # so that the broker drops none
    start_connected_door(door, broker, subscriber, remote_unlock=True)
    initial_peak_mb = measure_initial_peak_mb(door)
    subscriber.publish_message(COMMAND, "UNLOCK")
    subscriber.wait_for_payload(LOCK, "UNLOCKED")
    subscriber.publish_flood(topic, payload, message_count)
    subscriber.publish_message(COMMAND, "LOCK")
    subscriber.wait_for_payload(LOCK, "LOCKED")
    assert_memory_is_bounded(door, initial_peak_mb)
    assert door.read_levels(RELAY) == [0, 1, 0]
    assert len(door.read_journal().splitlines()) + len(subscriber.received) < message_count / 10

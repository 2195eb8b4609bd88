"""The running door, a real Mosquitto with the documented access list, and a real Home Assistant."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support import wait_until
from tests.system.broker import HOME_ASSISTANT_USER, PASSWORD
from tests.system.support import CHECKOUT

HOME_ASSISTANT_PYTHON = CHECKOUT / "build/home-assistant/bin/python"
LOOPBACK_ONLY = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
RELAY, CONTACT = 17, 6
LOCK, EVENT = "lock.front_lock", "event.front_event"
MODE_SELECT, MODE_SENSOR = "select.front_access_mode", "sensor.front_access_mode"
BINARY_SENSORS = [
    f"binary_sensor.front_{key}" for key in ("door", "forced", "held_open", "tamper", "lockout", "fault")
]


class HomeAssistant:
    """Runs in a network namespace with only a loopback, and reaches the broker through a Unix socket."""

    def __init__(self, directory, broker):
        assert HOME_ASSISTANT_PYTHON.exists(), "`make test-system` installs Home Assistant"
        directory.mkdir()
        (directory / "configuration.yaml").touch()
        self._directory = directory
        script = Path(__file__).with_name("home_assistant_process.py")
        arguments = [directory, broker.socket_path, HOME_ASSISTANT_USER, PASSWORD]
        with (directory / "stdout").open("w") as stdout, (directory / "stderr").open("w") as stderr:
            self._process = subprocess.Popen(
                [*LOOPBACK_ONLY, HOME_ASSISTANT_PYTHON, "-I", script, *arguments],
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                text=True,
            )

    def get_states(self):
        states = {record["entity_id"]: record["state"] for record in self._read_records("entity_id")}
        return {entity_id: state for entity_id, state in states.items() if state is not None}

    def wait_for_state(self, entity_id, state):
        wait_until(lambda: self.get_states().get(entity_id) == state)

    def wait_for_event(self, **expected):
        wait_until(
            lambda: any(
                record["entity_id"] == EVENT and expected.items() <= record["attributes"].items()
                for record in self._read_records("entity_id")
            )
        )

    def call_service(self, domain, service, **service_data):
        result_count = len(self._read_records("error"))
        call = {"domain": domain, "service": service, "service_data": service_data}
        print(json.dumps(call), file=self._process.stdin, flush=True)
        assert wait_until(lambda: self._read_records("error")[result_count:]) == [{"error": None}]

    def read_log(self):
        return (self._directory / "stderr").read_text()

    def kill_process(self):
        self._process.kill()
        self._process.communicate()

    def _read_records(self, key):
        assert self._process.poll() is None, "Home Assistant has exited"
        *complete_lines, _ = (self._directory / "stdout").read_text().split("\n")
        return [record for record in map(json.loads, complete_lines) if key in record]


@pytest.fixture
def home_assistant(tmp_path, broker):
    home_assistant = HomeAssistant(tmp_path / "home-assistant", broker)
    yield home_assistant
    home_assistant.kill_process()
    print(home_assistant.read_log())


def test_home_assistant_monitors_the_door_and_cannot_control_it_by_default(home_assistant, door, broker):
    door.start_service(broker.format_config_table())
    expected = dict.fromkeys(BINARY_SENSORS, "off") | {LOCK: "locked", MODE_SENSOR: "normal"}
    wait_until(lambda: expected.items() <= home_assistant.get_states().items())
    wait_until(lambda: home_assistant.get_states().get(EVENT, "unavailable") != "unavailable")
    assert set(home_assistant.get_states()) == {*expected, EVENT}

    home_assistant.call_service("lock", "unlock", entity_id=LOCK)
    home_assistant.call_service("mqtt", "publish", topic="earis/front/lock/set", payload="open")
    wait_until(lambda: door.read_journal().count("remote_unlock is off") == 2)
    assert door.read_levels(RELAY) == [0]

    door.set_input(CONTACT, 1)
    home_assistant.wait_for_state("binary_sensor.front_forced", "on")
    home_assistant.wait_for_event(event_type="alarm")
    door.set_input(CONTACT, 0)
    door.present_images("member", "granted")
    home_assistant.wait_for_state(LOCK, "unlocked")
    home_assistant.wait_for_event(event_type="granted", person="Alice")
    door.run_device("access", "lockdown")
    home_assistant.wait_for_state(MODE_SENSOR, "lockdown")

    door.stop_service("kill")
    wait_until(lambda: set(home_assistant.get_states().values()) == {"unavailable"})
    assert "components.mqtt" not in home_assistant.read_log()


def test_home_assistant_controls_the_door_while_remote_unlock_is_on(home_assistant, door, broker):
    door.start_service(broker.format_config_table(remote_unlock=True))
    home_assistant.wait_for_state(MODE_SELECT, "normal")
    home_assistant.wait_for_state(LOCK, "locked")
    assert MODE_SENSOR not in home_assistant.get_states()

    for service in ("unlock", "lock"):
        home_assistant.call_service("lock", service, entity_id=LOCK)
        home_assistant.wait_for_state(LOCK, f"{service}ed")
    for mode, lock_state in [("open", "unlocked"), ("lockdown", "locked"), ("normal", "locked")]:
        home_assistant.call_service("select", "select_option", entity_id=MODE_SELECT, option=mode)
        home_assistant.wait_for_state(MODE_SELECT, mode)
        home_assistant.wait_for_state(LOCK, lock_state)
    home_assistant.wait_for_event(event_type="access_mode")
    assert door.read_levels(RELAY) == [0, 1, 0, 1, 0]

    door.stop_service()
    home_assistant.wait_for_state(LOCK, "unavailable")
    door.start_service(broker.format_config_table())
    home_assistant.wait_for_state(MODE_SENSOR, "normal")
    wait_until(lambda: MODE_SELECT not in home_assistant.get_states())
    assert "components.mqtt" not in home_assistant.read_log()

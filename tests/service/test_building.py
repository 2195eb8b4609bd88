"""Cards, guest codes and access modes on the service as a real process, with the relay's whole history."""

import json
import re
import signal
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from device.domain.errors import EarisError
from device.domain.time import get_utc_time
from device.service.control_socket import UnlockDoorRequest, is_service_running, send_request
from device.storage.roster import Roster
from tests.door_support import encode_card, encode_keys
from tests.roster_support import read_log
from tests.service.process_harness import DoorProcessHarness
from tests.support import ADA, BOB, DeviceCli, get_eye_image, read_all_bytes, wait_until

CONFIG = """
pins = { relay = 17, exit_button = 5, door_contact = 6, inverted = ["relay"], simulated = "pins" }
camera = { kind = "folder", folder = "frames" }
recognition = { light_challenge = false }
lock = { unlock_seconds = 0.5 }
access = { trust_clock = true, schedules = { family = ["always"] } }
[card_reader]
d0 = 20
d1 = 21
"""
ADA_FRAME, BOB_FRAME = encode_card(12 << 16 | 3456), encode_card(300 << 16 | 7, 34)
UNKNOWN_FRAME = encode_card(12 << 16 | 9)


class Building(DoorProcessHarness):
    def __init__(self, directory):
        super().__init__(directory)
        self.config_path.write_text(CONFIG)
        self.cli, self.journal = DeviceCli(directory), ""
        self.cli("add", "Ada", "--card", "12:3456")
        self.cli("add", "Bob", "--card", "300:7")

    @contextmanager
    def run_service(self, stop_signal=signal.SIGTERM):
        with self.spawn_command("run") as process:
            try:
                wait_until(lambda: is_service_running(self.state_directory))
                yield process
            finally:
                process.send_signal(stop_signal)
                self.journal += process.communicate(timeout=60)[0]

    def get_state(self):
        return send_request(self.state_directory).door

    def send_frames(self, *frames):
        """Return the decision's log entry, once the door has finished acting on it."""
        decision_count = len(self.list_decisions())
        with (self.directory / "pins" / "wiegand").open("a") as file:
            file.writelines(f"{frame}\n" for frame in frames)
        [decision] = wait_until(lambda: self.list_decisions()[decision_count:])
        wait_until(lambda: not (state := self.get_state()).is_unlocked or state.access_mode == "open")
        return decision

    def list_decisions(self):
        return [
            " ".join(filter(None, [entry["event"], entry["person"], entry["detail"]]))
            for entry in read_log(self.cli)
            if entry["event"] in ("granted", "denied") or entry["detail"].startswith("card reader:")
            for _ in range(entry["count"])
        ]

    def set_pin(self, pin, level):
        (self.directory / "pins" / f"gpio{pin}").write_text(str(level))

    def assert_unlock_count(self, count):
        assert self.read_relay_history() == [False, *[True, False] * count]


@pytest.fixture
def door():
    with tempfile.TemporaryDirectory() as directory:
        yield Building(Path(directory))


def test_only_a_known_card_with_good_parity_unlocks(door):
    with door.run_service():
        assert "hold the card to the reader" in door.cli.expect_failure("add", "Cy", "--card", "last")
        assert door.send_frames(UNKNOWN_FRAME) == "denied unknown card"
        assert json.loads(door.cli("status", "--json"))["last_event"]["card"] is None
        bad_frame = ADA_FRAME[:-1] + "10"[int(ADA_FRAME[-1])]
        assert door.send_frames(bad_frame) == "retake card reader: bad parity in 26 bits"
        door.assert_unlock_count(0)
        assert door.send_frames(ADA_FRAME) == "granted Ada card"
        assert door.send_frames(BOB_FRAME) == "granted Bob card"
        assert "added Cy: card 12:9" in door.cli("add", "Cy", "--card", "last")
        assert door.send_frames(UNKNOWN_FRAME) == "granted Cy card"
    with door.run_service():  # the frames that are still in the file are not replayed
        door.send_frames(bad_frame)
    door.assert_unlock_count(3)


def test_guest_code_unlocks_until_it_expires_and_is_recorded_nowhere(door):
    with door.run_service():
        [code] = re.findall(r"\b\d{8}\b", door.cli("guest", "Plumber", "--for", "6s"))
        assert door.send_frames(*encode_keys(code + "#")) == "granted Plumber code"
        with Roster(door.state_directory) as roster:
            wait_until(lambda: get_utc_time() >= roster.get_person("Plumber").code_expires)
        assert door.send_frames(*encode_keys(code, 8)) == "denied Plumber the guest code has expired"
        outputs = [
            door.cli(*command.split()) for command in ["status --json", "list --json", "report Plumber"]
        ]
    door.assert_unlock_count(1)
    assert code not in "".join([door.journal, *outputs])
    assert code.encode() not in read_all_bytes(door.state_directory)


def test_card_and_iris_must_be_of_one_person(door):
    door.config_path.write_text(CONFIG + "require_biometric = true\nbiometric_within_seconds = 60")
    door.cli.enrol_people(Ada=ADA, Bob=BOB)
    door.show_frame(get_eye_image(BOB, 3))
    with door.run_service():
        wait_until(lambda: "needs a card or a code first" in door.cli("log", "--event", "retake"))
        assert door.send_frames(ADA_FRAME).startswith("denied Ada the person at the camera does not match")
        door.assert_unlock_count(0)
        assert door.send_frames(BOB_FRAME) == "granted Bob card and iris"
    door.assert_unlock_count(1)


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGKILL])
def test_lockdown_survives_a_restart_and_spares_the_exit_button(door, stop_signal):
    with door.run_service(stop_signal):
        assert door.cli("access", "lockdown") == "lockdown, until `device access normal`\n"
    with door.run_service(stop_signal):
        assert json.loads(door.cli("status", "--json"))["door"]["access_mode"] == "lockdown"
        assert door.send_frames(ADA_FRAME) == "denied Ada the door is in lockdown"
        assert "in lockdown" in door.cli.expect_failure("unlock")
        door.assert_unlock_count(0)
        door.set_pin(5, 0)
        wait_until(lambda: door.read_relay_history() == [False, True, False])
        door.set_pin(5, 1)
        assert door.cli("access", "normal") == "normal\n"
    with door.run_service():
        assert door.send_frames(ADA_FRAME) == "granted Ada card"
    door.assert_unlock_count(2)


def test_timed_lockdown_resumes_after_a_restart_and_then_ends(door):
    with door.run_service():
        door.cli("access", "lockdown", "--for", "1h")
        wait_until(lambda: door.get_state().access_mode_seconds < 3599)
    assert re.fullmatch(r"lockdown for 5\dm \d+s\n", door.cli("access"))
    with door.run_service():
        assert 3000 < door.get_state().access_mode_seconds < 3599
        door.cli("access", "lockdown", "--for", "1s")
        wait_until(lambda: not (door.state_directory / "lockdown").exists())
        assert door.send_frames(ADA_FRAME) == "granted Ada card"
    door.assert_unlock_count(1)


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGKILL])
def test_hold_open_ends_with_its_duration_a_command_or_a_restart(door, stop_signal):
    with door.run_service(stop_signal):
        door.cli("access", "open", "--for", "1s")
        wait_until(lambda: door.read_relay_history() == [False, True, False])
        assert door.cli("access", "open").startswith("open for ")
        assert "owns the relay" in door.cli.expect_failure("lock", "--config", door.config_path)
        assert door.read_relay_history() == [False, True, False, True]
        door.cli("access", "normal")
        door.assert_unlock_count(2)
        door.cli("access", "open", "--for", "24h")
    with door.run_service():
        assert door.get_state().access_mode == "normal"
        door.assert_unlock_count(3)
        door.cli("unlock")
        wait_until(lambda: not door.get_state().is_unlocked)
    door.assert_unlock_count(4)
    assert read_log(door.cli, "--event", "unlocked")[-1]["actor"]


def test_stopped_door_can_be_locked_down_but_not_opened(door):
    door.cli("access", "lockdown")
    for command in [("access", "open"), ("unlock",)]:
        assert "no service is running" in door.cli.expect_failure(*command)
    (door.state_directory / "lockdown").write_bytes(b"\0damaged")
    with door.run_service():
        assert door.send_frames(ADA_FRAME) == "denied Ada the door is in lockdown"
    door.assert_unlock_count(0)


def test_lockdown_during_a_start_replaces_the_stored_one(door):
    door.cli("access", "lockdown", "--for", "1h")
    with Roster(door.state_directory) as roster, door.spawn_command("run") as process:
        try:
            with roster.database.begin_transaction() as connection:  # holds the service in its start-up
                connection.executescript("BEGIN EXCLUSIVE")
                wait_until((door.directory / "pins" / "history").exists)
                assert door.cli("access", "lockdown") == "lockdown, until `device access normal`\n"
        finally:
            process.terminate()
    assert door.cli("access") == "lockdown, until `device access normal`\n"


def test_lockdown_during_a_stop_replaces_the_stored_one(door):
    door.cli("access", "lockdown", "--for", "1h")
    with door.run_service() as process:
        process.terminate()
        door.cli("access", "lockdown")
    assert door.cli("access") == "lockdown, until `device access normal`\n"


def test_deleted_lockdown_file_is_written_again(door):
    with door.run_service(signal.SIGKILL):
        door.cli("access", "lockdown")
        (door.state_directory / "lockdown").unlink()
        wait_until((door.state_directory / "lockdown").exists)
    assert door.cli("access").startswith("lockdown")


def test_request_that_arrives_after_its_timeout_does_not_unlock(door):
    with door.run_service(), pytest.raises(EarisError, match="did not confirm"):
        send_request(door.state_directory, UnlockDoorRequest(sent_at=time.monotonic() - 10))
    door.assert_unlock_count(0)


def test_forced_alarm_and_card_lockout_survive_a_kill(door):
    with door.run_service(signal.SIGKILL):
        door.set_pin(6, 1)
        wait_until((door.state_directory / "forced-alarm").exists)
        door.set_pin(6, 0)
        for _ in range(5):
            door.send_frames(UNKNOWN_FRAME)
    with door.run_service():
        assert (door.get_state().alarms, door.get_state().is_locked_out) == (("forced",), False)
        assert door.send_frames(ADA_FRAME) == "denied Ada locked out"
        assert "lockout cleared; failed attempts forgotten: 5" in door.cli("clear-lockout")
        assert door.send_frames(ADA_FRAME) == "granted Ada card"
    door.assert_unlock_count(1)


def test_commands_know_the_groups_of_the_config(door):
    with door.run_service():
        wait_until(lambda: "always (from this door's config" in door.cli("hours"))
        assert door.cli.run_command("change", "Ada", "--group", "Family").stderr == ""
        assert door.send_frames(ADA_FRAME) == "granted Ada card"

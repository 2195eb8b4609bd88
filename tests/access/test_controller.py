import pytest

from device.access.lockout import LockoutState
from device.domain.denial import DenialReason
from device.domain.events import (
    AcquisitionFailed,
    AuthenticationFailed,
    ComponentStatus,
    EnrolmentCompleted,
    EnrolmentWindowRequest,
    InputChanged,
    LockoutResetRequest,
    LockRequest,
    PanelSignal,
    RosterUnused,
    UnlockRequest,
)
from tests.door_support import OSDP_TABLE, ControllerHarness, create_config, create_match, create_person

IMPOSTOR = AuthenticationFailed(DenialReason.NO_MATCH)
DOOR_OPENED, DOOR_CLOSED = InputChanged("door_contact", True), InputChanged("door_contact", False)


def test_match_unlocks_for_unlock_seconds():
    harness = ControllerHarness(create_config(lock={"unlock_seconds": 3}))
    assert harness.send_event(create_match()) == ["granted Ada iris", "unlocked match"]
    assert harness.advance_time(2.99) == []
    assert harness.controller.get_outputs()["relay"]
    assert harness.advance_time(0.01) == ["locked"]
    assert not any(harness.controller.get_outputs().values())


def test_door_relocks_on_opening():
    harness = ControllerHarness()
    harness.send_event(create_match())
    assert harness.send_event(DOOR_OPENED) == ["opened", "locked"]
    assert harness.send_event(DOOR_CLOSED) == ["closed"]


def test_opening_within_shunt_grace_raises_no_alarm():
    harness = ControllerHarness()
    harness.send_event(create_match())
    harness.advance_time(5.3)
    assert harness.send_event(DOOR_OPENED) == ["opened"]


def test_forced_alarm_persists_after_closing():
    harness = ControllerHarness()
    assert harness.send_event(DOOR_OPENED) == ["opened", "alarm forced"]
    harness.send_event(DOOR_CLOSED)
    harness.advance_time(29)
    assert harness.controller.get_outputs()["alarm"]
    assert harness.advance_time(1) == ["alarm_cleared forced"]


def test_door_open_at_start_up_raises_held_open_but_not_forced():
    harness = ControllerHarness(inputs={"door_contact": True})
    assert harness.advance_time(19) == []
    assert harness.advance_time(1) == ["alarm held_open"]
    assert harness.send_event(DOOR_CLOSED) == ["closed", "alarm_cleared held_open"]


def test_request_to_exit_can_shunt_the_alarm_without_unlocking():
    harness = ControllerHarness(create_config(lock={"exit_button_unlocks": False}))
    assert harness.press_button("exit_button", 0.2) + harness.send_event(DOOR_OPENED) == ["opened"]


def test_stuck_exit_button_unlocks_once():
    harness = ControllerHarness()
    assert harness.send_event(InputChanged("exit_button", True)) == ["unlocked exit button"]
    assert harness.advance_time(5) == ["locked"]
    assert harness.advance_time(10) == ["fault exit_button: stuck down, and ignored until it is released"]
    assert harness.send_event(InputChanged("exit_button", False)) + harness.advance_time(0.1) == [
        "recovered exit_button"
    ]


@pytest.mark.parametrize("exit_button_unlocks", [False, True])
@pytest.mark.parametrize(("held_seconds", "is_forced"), [(7, False), (14, False), (17, True)])
def test_held_exit_button_shunts_the_alarm_until_it_counts_as_stuck(
    exit_button_unlocks, held_seconds, is_forced
):
    harness = ControllerHarness(create_config(lock={"exit_button_unlocks": exit_button_unlocks}))
    harness.send_event(InputChanged("exit_button", True))
    for _ in range(held_seconds):
        harness.advance_time(1)
    assert ("alarm forced" in harness.send_event(DOOR_OPENED)) == is_forced


def press_repeatedly(harness, interval_seconds, duration_seconds):
    events = []
    for _ in range(round(duration_seconds / interval_seconds)):
        events += harness.press_button("exit_button", interval_seconds / 2)
        events += harness.advance_time(interval_seconds / 2)
    return events


@pytest.mark.parametrize("interval_seconds", [0.2, 1, 4])
def test_chattering_exit_button_is_a_fault_and_the_door_locks(interval_seconds):
    harness = ControllerHarness()
    press_repeatedly(harness, interval_seconds, 44)
    assert "chattering" in harness.state.faults["exit_button"]
    assert not harness.state.is_unlocked
    assert press_repeatedly(harness, interval_seconds, 120) == []
    assert harness.send_event(DOOR_OPENED) == ["opened", "alarm forced"]
    assert harness.advance_time(8) == ["recovered exit_button"]
    assert harness.press_button("exit_button", 0.2) == ["unlocked exit button"]


@pytest.mark.parametrize(("unlock_seconds", "interval_seconds"), [(5, 6.2), (10, 7), (30, 20)])
def test_slow_chatter_that_keeps_the_door_unlocked_is_a_fault(unlock_seconds, interval_seconds):
    harness = ControllerHarness(create_config(lock={"unlock_seconds": unlock_seconds}))
    for _ in range(12):
        harness.press_button("exit_button", 0.2)
        harness.advance_time(interval_seconds - 0.2)
    assert ("exit_button" in harness.state.faults, harness.state.is_unlocked) == (True, False)


def test_steady_press_of_a_chattering_exit_button_unlocks_again_only_if_the_door_was_used():
    harness = ControllerHarness()
    press_repeatedly(harness, 1, 30)
    assert harness.press_button("exit_button", 5) == ["unlocked exit button"]
    assert [line for _ in range(5) for line in harness.press_button("exit_button", 5)] == ["locked"]
    harness.send_event(DOOR_OPENED)
    assert harness.press_button("exit_button", 5) == ["unlocked exit button"]


def test_impatient_presses_and_a_crowd_that_leaves_are_not_chatter():
    harness = ControllerHarness()
    for _ in range(30):
        press_repeatedly(harness, 0.25, 4)
        assert harness.state.is_unlocked
        harness.send_event(DOOR_OPENED)
        harness.send_event(DOOR_CLOSED)
    assert (harness.state.faults, harness.state.alarms) == ({}, ())


@pytest.mark.parametrize("is_open", [False, True])
def test_stored_forced_alarm_lasts_30_seconds_and_until_the_door_closes(is_open):
    config = create_config(lock={"held_open_seconds": 100})
    harness = ControllerHarness(config, inputs={"door_contact": is_open}, has_forced_alarm=True)
    assert harness.advance_time(29) == ["alarm forced"]
    assert harness.advance_time(1) == ([] if is_open else ["alarm_cleared forced"])
    harness.send_event(DOOR_CLOSED)
    assert harness.state.alarms == ()


@pytest.mark.parametrize("role", ["button", "exit_button"])
def test_button_active_at_start_up_is_reported_stuck_and_ignored(role):
    harness = ControllerHarness(inputs={role: True})
    assert harness.advance_time(3) == [f"fault {role}: stuck down, and ignored until it is released"]
    assert harness.send_event(InputChanged(role, False)) + harness.advance_time(0.1) == [f"recovered {role}"]


def test_tamper_denies_matches_but_allows_exit():
    harness = ControllerHarness()
    assert harness.send_event(InputChanged("tamper", True)) == ["alarm tamper"]
    assert harness.send_event(create_match()) == ["denied Ada tamper"]
    assert harness.press_button("exit_button", 0.2) == ["unlocked exit button"]


def test_unlock_and_lock_requests_drive_the_relay():
    harness = ControllerHarness()
    assert harness.send_event(UnlockRequest("mqtt")) + harness.send_event(LockRequest("mqtt")) == [
        "unlocked mqtt",
        "locked",
    ]


def test_access_panel_receives_the_card_and_the_relay_stays_off():
    harness = ControllerHarness(create_config(osdp=OSDP_TABLE))
    [event] = harness.controller.run_step(harness.take_reading(), create_match(card=0xD41B81))
    assert (event.kind, event.card) == ("presented", 0xD41B81)
    assert harness.send_event(create_match("Bo")) == ["denied Bo no_card"]
    assert harness.send_event(create_match(card=1, suspended=True)) == ["denied Ada suspended"]
    harness.advance_time(2)
    harness.send_event(PanelSignal(green=True))
    assert [output for output, on in harness.controller.get_outputs().items() if on] == ["green"]
    assert harness.send_event(DOOR_OPENED) == ["opened"]


def test_lockout_doubles_up_to_its_limit_and_a_grant_resets_it():
    harness = ControllerHarness(create_config(lockout={"failures": 2, "seconds": 10, "longest_seconds": 35}))
    assert harness.send_event(IMPOSTOR) == ["denied no_match"]
    for failures, seconds in enumerate([10, 20, 35, 35], start=2):
        assert harness.send_event(IMPOSTOR)[1] == f"lockout {seconds} s, after {failures} failed attempts"
        harness.advance_time(seconds - 1)
        assert harness.send_event(create_match()) == ["denied Ada locked_out"]
        assert harness.advance_time(1) == ["lockout_ended"]
    harness.send_event(create_match())
    assert harness.send_event(IMPOSTOR) == ["denied no_match"]


def test_retakes_and_authorization_denials_do_not_count_towards_lockout():
    harness = ControllerHarness()
    harness.send_event(AcquisitionFailed("blurred"))
    harness.send_event(create_match(suspended=True))
    assert harness.state.failure_count == 0


def test_reset_ends_a_lockout_and_its_backoff():
    harness = ControllerHarness(lockouts={"camera": LockoutState(7, is_locked_out=True)})
    harness.send_event()
    assert harness.send_event(LockoutResetRequest()) == [
        "notice lockout cleared; failed attempts: 7",
        "lockout_ended",
    ]
    assert harness.send_event(IMPOSTOR) == ["denied no_match"]


def test_very_large_failure_count_gives_the_longest_lockout():
    harness = ControllerHarness(lockouts={"camera": LockoutState(10**9, is_locked_out=True)})
    assert harness.send_event() == ["lockout 900 s, after 1000000000 failed attempts"]


@pytest.mark.parametrize("seconds", [0.2, 1.9, 15])
def test_short_press_or_stuck_button_starts_no_enrolment(seconds):
    harness = ControllerHarness()
    harness.press_button("button", seconds)
    harness.send_event(RosterUnused())
    assert harness.state.mode == "waiting"


def test_only_an_authorized_administrator_starts_an_enrolment():
    harness = ControllerHarness()
    assert harness.press_button("button", 2) == ["enrolment asked for by the button"]
    assert harness.send_event(create_match("Cy", administrator=True, suspended=True)) == [
        "denied Cy suspended"
    ]
    assert harness.send_event(create_match("Bo"))[0] == "granted Bo iris"
    harness.advance_time(10)
    assert harness.send_event(create_match(administrator=True)) == [
        "enrolment Ada started: allowed by an administrator"
    ]
    assert (harness.state.mode, harness.state.is_unlocked) == ("enrolling", False)


def test_enrolment_window_is_single_use_and_expires():
    harness = ControllerHarness()
    harness.send_event(EnrolmentWindowRequest(60))
    assert harness.press_button("button", 2) == ["enrolment started: allowed by the open window"]
    harness.send_event(EnrolmentCompleted(create_person("Bo")))
    assert harness.press_button("button", 2) == ["enrolment asked for by the button"]
    harness.send_event(EnrolmentWindowRequest(60))
    assert harness.advance_time(60) == ["enrolment timed out: no administrator was recognised"]
    assert harness.press_button("button", 2) == ["enrolment asked for by the button"]


def test_closing_the_window_stops_the_enrolment_for_its_person():
    harness = ControllerHarness()
    window = EnrolmentWindowRequest(60, create_person("Bo"))
    assert harness.send_event(window) == ["enrolment Bo window open for 60 s"]
    assert harness.press_button("button", 2) == ["enrolment Bo started: allowed by the open window"]
    assert harness.state.enrolling_person_id == "id-Bo"
    assert harness.send_event(EnrolmentWindowRequest(0)) == [
        "enrolment window closed",
        "enrolment stopped: the window was closed",
    ]
    assert (harness.state.mode, harness.state.enrolling_person_id) == ("waiting", None)


def test_fault_is_reported_only_when_it_changes():
    harness = ControllerHarness()
    reports = [
        harness.send_event(ComponentStatus("camera", fault)) for fault in [None, "gone", "gone", None, None]
    ]
    assert reports == [[], ["fault camera: gone"], [], ["recovered camera"], []]

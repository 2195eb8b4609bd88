import math
from datetime import timedelta

import pytest

from device.domain.events import (
    AccessModeRequest,
    InputChanged,
    LockRequest,
    SiteLockdownChanged,
    UnlockRequest,
)
from tests.door_support import (
    CARD_READER_TABLE,
    MONDAY_NOON,
    OSDP_TABLE,
    ControllerHarness,
    create_config,
    create_match,
    create_read,
)

DOOR_OPENED, DOOR_CLOSED = InputChanged("door_contact", True), InputChanged("door_contact", False)
LOCKDOWN = AccessModeRequest("lockdown")


@pytest.mark.parametrize("osdp", [None, OSDP_TABLE])
def test_lockdown_refuses_every_credential_and_request_but_not_the_exit_button(osdp):
    harness = ControllerHarness(create_config(card_reader=CARD_READER_TABLE, osdp=osdp))
    assert harness.send_event(LOCKDOWN) == ["access_mode lockdown"]
    code_read = create_read("code", card=7, code_expires=MONDAY_NOON + timedelta(1))
    for attempt in [create_match(card=7, administrator=True), create_read(card=7), code_read]:
        assert harness.send_event(attempt) == ["denied Ada lockdown"]
    assert harness.send_event(UnlockRequest("mqtt")) == ["denied lockdown"]
    assert harness.advance_time(1e8) == []
    assert harness.press_button("exit_button", 0.2) == ["unlocked exit button"]


@pytest.mark.parametrize("event", [create_match(), UnlockRequest("mqtt"), AccessModeRequest("open")])
def test_lockdown_locks_at_once(event):
    harness = ControllerHarness()
    harness.send_event(event)
    assert harness.send_event(LOCKDOWN) == ["access_mode lockdown", "locked"]
    harness.advance_time(2)
    assert harness.send_event(DOOR_OPENED) == ["opened", "alarm forced"]


@pytest.mark.parametrize("event", [create_match(), AccessModeRequest("open")])
def test_site_lockdown_locks_at_once_and_no_request_at_the_door_ends_it(event):
    harness = ControllerHarness()
    harness.send_event(event)
    assert harness.send_event(SiteLockdownChanged(True))[-1] == "locked"
    harness.send_event(AccessModeRequest("normal"))
    assert harness.send_event(AccessModeRequest("open")) == ["denied lockdown"]
    assert harness.send_event(UnlockRequest("mqtt")) == ["denied lockdown"]
    assert harness.send_event(create_match()) == ["denied Ada lockdown"]
    assert harness.send_event(SiteLockdownChanged(False)) == ["access_mode normal: the site's lockdown ended"]


def test_own_lockdown_outlasts_the_sites():
    harness = ControllerHarness()
    for event in (SiteLockdownChanged(True), LOCKDOWN, SiteLockdownChanged(False)):
        harness.send_event(event)
    assert harness.send_event(create_match()) == ["denied Ada lockdown"]


def test_lockdown_lets_someone_finish_leaving():
    harness = ControllerHarness()
    harness.press_button("exit_button", 0.2)
    assert harness.send_event(LOCKDOWN) + harness.advance_time(4) == ["access_mode lockdown"]
    assert harness.send_event(DOOR_OPENED) == ["opened", "locked"]


def test_stored_lockdown_applies_from_the_start_and_for_its_remaining_time():
    harness = ControllerHarness(lockdown=AccessModeRequest("lockdown", 90))
    assert (harness.state.access_mode, harness.state.access_mode_seconds) == ("lockdown", 90)
    harness.epoch += 1e6
    harness.advance_time(89)
    assert harness.send_event(create_match()) == ["denied Ada lockdown"]
    assert harness.advance_time(1) == ["access_mode normal: the duration of lockdown ended"]


def test_hold_open_raises_no_alarm_until_a_propped_door_outlasts_it():
    harness = ControllerHarness()
    events = harness.send_event(AccessModeRequest("open", 600)) + harness.advance_time(100)
    assert events == ["access_mode open for 600 s", "unlocked hold-open"]
    assert harness.send_event(DOOR_OPENED) + harness.advance_time(499) == ["opened"]
    assert harness.advance_time(1) == ["access_mode normal: the duration of open ended", "locked"]
    assert harness.advance_time(19) == []
    assert harness.advance_time(1) == ["alarm held_open"]
    assert harness.send_event(AccessModeRequest("open"))[-1] == "alarm_cleared held_open"


@pytest.mark.parametrize(("requested", "expected"), [(None, 3600), (1e9, 86_400), (math.inf, 86_400)])
def test_hold_open_always_ends_whatever_the_date_does(requested, expected):
    harness = ControllerHarness()
    harness.send_event(AccessModeRequest("open", requested))
    harness.epoch -= 1e7
    harness.advance_time(expected - 1)
    assert (harness.state.is_unlocked, harness.state.access_mode_seconds) == (True, 1)
    assert harness.advance_time(1)[-1] == "locked"


def test_lock_request_ends_hold_open_but_not_lockdown():
    harness = ControllerHarness()
    harness.send_event(AccessModeRequest("open"))
    assert harness.send_event(LockRequest("mqtt")) == ["access_mode normal: locked by mqtt", "locked"]
    harness.send_event(LOCKDOWN)
    assert harness.send_event(LockRequest("mqtt")) == []


def test_remaining_seconds_equal_the_duration_at_any_monotonic_time():
    harness = ControllerHarness()
    for _ in range(100):
        harness.advance_time(13.37)
        harness.send_event(AccessModeRequest("lockdown", 3598))
        assert harness.state.access_mode_seconds == 3598

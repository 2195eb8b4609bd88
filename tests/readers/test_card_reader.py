"""Cards and guest codes at a simulated door, alone and with a biometric."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from device.domain.events import LockoutResetRequest
from device.domain.person_state import infer_state
from device.domain.time import get_utc_time
from device.operations.guest_codes import issue_guest_code, revoke_guest_code
from device.operations.hours import set_holidays, set_schedule
from device.operations.people import change_person, create_person, remove_person
from tests.door_support import (
    CARD_READER_TABLE,
    MONDAY_NOON,
    create_timed_scene,
    encode_card,
    encode_keys,
    format_events,
    list_activation_times,
    present_until_decided,
)
from tests.fake_recogniser import create_scene
from tests.support import execute_sql
from trainer.synthetic.pupils import get_fixed_size

ADA_CARD, BO_CARD, CY_CARD, UNKNOWN_CARD = 12 << 16 | 1, 12 << 16 | 2, 300 << 16 | 3, 12 << 16 | 9


@pytest.fixture(autouse=True)
def card_roster(fake_roster):
    """Cy has no biometric."""
    change_person(fake_roster, "Ada", card=ADA_CARD)
    change_person(fake_roster, "Bo", card=BO_CARD)
    create_person(fake_roster, "Cy", card=CY_CARD)
    return fake_roster


@pytest.fixture
def door(start_door):
    door = start_door(card_reader=CARD_READER_TABLE, access={"time_zone": "UTC"})
    set_date(door, get_utc_time())
    return door


@pytest.fixture
def two_factor_door(start_door):
    return start_door(card_reader=CARD_READER_TABLE | {"require_biometric": True})


def set_date(door, time):
    door.epoch = time.timestamp() - door.get_monotonic_time()
    door.run_for(0.1)
    door.synchronised_at += 1


def send_frames(door, *frames):
    """Return the events, other than the relay's."""
    door.send_wiegand_frames(*frames)
    return [line for line in format_events(door.run_for(0)) if not line.startswith(("unlocked", "locked"))]


def read_card(door, card):
    return send_frames(door, encode_card(card, 26 if card < 2**24 else 34))


def issue_code(roster, name="Cy"):
    return issue_guest_code(roster, name, get_utc_time().timestamp() + 3600)[1]


def test_changes_to_the_roster_apply_to_the_next_read(door, card_roster):
    assert read_card(door, CY_CARD) == ["granted Cy card"]
    change_person(card_roster, "Cy", suspended=True)
    assert read_card(door, CY_CARD) == ["denied Cy suspended"]
    change_person(card_roster, "Bo", card=None)
    remove_person(card_roster, "Cy")
    assert read_card(door, BO_CARD) + read_card(door, CY_CARD) == ["denied unknown_card"] * 2


def test_stored_hours_apply_at_once_to_every_reader(door, card_roster):
    set_date(door, MONDAY_NOON)
    change_person(card_roster, "Ada", group="staff")
    assert read_card(door, ADA_CARD) == ["denied Ada no_schedule"]
    set_schedule(card_roster, "staff", ["mon 09:00-17:00"])
    assert read_card(door, ADA_CARD) == ["granted Ada card"]
    assert present_until_decided(door, create_scene(iris=1)) == "granted Ada iris"
    set_holidays(card_roster, [MONDAY_NOON.date()], is_holiday=True)
    assert read_card(door, ADA_CARD) == ["denied Ada outside_schedule"]
    assert "denied Ada outside_schedule" in format_events(door.present_scene(create_scene(iris=1), 0.3))


@pytest.mark.parametrize(
    ("access", "expected"),
    [
        ({}, "denied Ada outside_schedule"),
        ({"holidays": []}, "granted Ada card"),
        ({"schedules": {"staff": ["holiday 11:00-13:00"]}}, "granted Ada card"),
        ({"schedules": {"staff": ["tue 09:00-17:00"]}, "holidays": []}, "denied Ada outside_schedule"),
        ({"schedules": {"Staff": ["tue 09:00-17:00"]}, "holidays": []}, "denied Ada outside_schedule"),
        ({"schedules": {"others": ["always"]}, "holidays": []}, "granted Ada card"),
    ],
)
def test_config_overrides_the_stored_holidays_and_each_groups_schedule(
    start_door, card_roster, access, expected
):
    change_person(card_roster, "Ada", group="staff")
    set_schedule(card_roster, "staff", ["mon 09:00-17:00"])
    set_holidays(card_roster, [MONDAY_NOON.date()], is_holiday=True)
    door = start_door(card_reader=CARD_READER_TABLE, access=access | {"time_zone": "UTC"})
    set_date(door, MONDAY_NOON)
    assert read_card(door, ADA_CARD) == [expected]


def test_damaged_hours_deny_only_people_in_a_group(door, card_roster, state_directory):
    change_person(card_roster, "Ada", group="staff")
    set_schedule(card_roster, "staff", ["always"])
    execute_sql(state_directory, "UPDATE hours SET checksum = checksum + 1")
    assert read_card(door, ADA_CARD) + read_card(door, BO_CARD) == [
        "denied Ada damaged_hours",
        "granted Bo card",
    ]


def test_card_that_two_people_have_admits_neither(door, card_roster):
    suspended = replace(card_roster.get_person("Bo"), card=ADA_CARD, suspended=True)
    card_roster.states.save_person(suspended, infer_state(suspended))  # as a migration does
    assert read_card(door, ADA_CARD) == ["denied shared_card"]


def test_damaged_index_admits_nobody(door, card_roster, state_directory):
    code = issue_code(card_roster)
    execute_sql(state_directory, "UPDATE credentials SET person = ?", card_roster.get_person("Bo").id)
    assert read_card(door, CY_CARD) == ["denied unknown_card"]
    assert send_frames(door, *encode_keys(code)) == ["denied unknown_code"]


def test_missing_roster_is_a_fault_until_it_is_back(door, state_directory):
    read_card(door, UNKNOWN_CARD)
    path = (state_directory / "roster.db").rename(state_directory / "moved")
    read_card(door, ADA_CARD)
    assert "is missing" in door.control_loop.get_state().faults["card reader"]
    assert not list_activation_times(door, "relay")
    path.rename(state_directory / "roster.db")
    assert "recovered card reader" in send_frames(door, "")
    assert read_card(door, ADA_CARD) == ["granted Ada card"]


@pytest.mark.parametrize("frame_length", [4, 8])
@pytest.mark.parametrize("keys", ["{}", "{}#", "#{}", "123*{}"])
def test_code_is_accepted_however_it_is_ended(door, card_roster, keys, frame_length):
    frames = encode_keys(keys.format(issue_code(card_roster)), frame_length)
    assert send_frames(door, *frames) == ["granted Cy code"]


def test_abandoned_digits_are_discarded_and_a_short_code_is_a_failure(door, card_roster):
    code = issue_code(card_roster)
    assert send_frames(door, *encode_keys(code[:7])) == []
    door.sleep_for(10)
    assert send_frames(door, *encode_keys(code[7] + "#")) == ["denied unknown_code"]
    assert send_frames(door, *encode_keys(code)) == ["granted Cy code"]


def test_code_needs_a_trusted_clock_and_ends_at_its_expiry(door, card_roster):
    frames = encode_keys(issue_code(card_roster))
    expires = card_roster.get_person("Cy").code_expires
    set_date(door, expires - timedelta(seconds=2))
    assert send_frames(door, *frames) == ["granted Cy code"]
    door.sleep_for(1)
    assert send_frames(door, *frames) == ["denied Cy code_expired"]
    door.epoch -= 600
    assert send_frames(door, *frames)[-1] == "denied Cy clock_unsynchronised"


def test_replaced_or_revoked_code_is_unknown(door, card_roster):
    old_code, code = issue_code(card_roster), issue_code(card_roster)
    assert send_frames(door, *encode_keys(old_code + code)) == ["denied unknown_code", "granted Cy code"]
    revoke_guest_code(card_roster, "Cy")
    assert send_frames(door, *encode_keys(code)) == ["denied unknown_code"]


def test_each_reader_has_its_own_lockout(door):
    events = [line for offset in range(5) for line in read_card(door, UNKNOWN_CARD + offset)]
    assert events[-1] == "lockout 30 s, after 5 failed attempts at the card reader"
    assert present_until_decided(door, create_scene(iris=1)) == "granted Ada iris"
    assert read_card(door, ADA_CARD) + read_card(door, 1) == ["denied Ada locked_out", "denied locked_out"]
    door.control_loop.post_event(LockoutResetRequest())
    for _ in range(5):
        door.present_scene(create_scene(iris=9))
    assert read_card(door, ADA_CARD) == ["granted Ada card"]
    assert present_until_decided(door, create_scene(iris=1)) == "denied Ada locked_out"


def test_invalid_frames_do_not_count_towards_the_lockout(door):
    assert send_frames(door, *["0" * 26] * 6) == ["retake card reader: bad parity in 26 bits"] * 6
    assert read_card(door, ADA_CARD) == ["granted Ada card"]


def test_administrators_card_unlocks_but_authorises_no_enrolment(door):
    door.press_button("button", 2.5)
    assert read_card(door, ADA_CARD) == ["enrolment asked for by the button", "granted Ada card"]


@pytest.mark.parametrize(
    ("presented", "expected"),
    [
        ({"iris": 1}, "granted Ada card and iris"),
        ({"iris": 2}, "denied Ada holder_not_matched"),
        ({"iris": 9}, "denied Ada holder_not_matched"),
        ({"iris": 1, "pupil": get_fixed_size}, "denied Ada pad_no_pupil_response"),
    ],
)
def test_card_admits_only_its_holders_biometric_and_only_once(two_factor_door, presented, expected):
    door = two_factor_door
    assert read_card(door, ADA_CARD) == []
    assert present_until_decided(door, create_scene(**presented)) == expected
    door.run_for(6)
    events = format_events(door.present_scene(create_scene(iris=1), 20))
    assert events == ["retake this door needs a card or a code first"]
    assert len(list_activation_times(door, "relay")) == expected.startswith("granted")


def test_person_who_stays_at_the_camera_is_compared_after_each_card(two_factor_door):
    door = two_factor_door
    door.scene = create_scene(iris=2)
    door.run_for(1)
    assert read_card(door, ADA_CARD) + format_events(door.run_for(3)) == ["denied Ada holder_not_matched"]
    assert (read_card(door, BO_CARD) + format_events(door.run_for(3)))[0] == "granted Bo card and iris"


@pytest.mark.parametrize("kind", ["card", "code"])
def test_card_or_code_that_is_revoked_before_the_match_admits_nobody(two_factor_door, card_roster, kind):
    set_date(two_factor_door, get_utc_time())
    frames = [encode_card(ADA_CARD)] if kind == "card" else encode_keys(issue_code(card_roster, "Ada"))
    send_frames(two_factor_door, *frames)
    change_person(card_roster, "Ada", card=None)
    revoke_guest_code(card_roster, "Ada")
    assert present_until_decided(two_factor_door, create_scene(iris=1)) == "denied Ada card_required"


def test_biometric_must_follow_in_time(two_factor_door):
    read_card(two_factor_door, ADA_CARD)
    scene = create_timed_scene(create_scene(), 15.5, create_scene(iris=1))
    assert format_events(two_factor_door.present_scene(scene, 20))[0] == "denied Ada biometric_timeout"
    assert not list_activation_times(two_factor_door, "relay")


def test_two_factor_door_admits_no_card_or_code_alone(two_factor_door, card_roster):
    set_date(two_factor_door, get_utc_time())
    frames = [encode_card(CY_CARD, 34), *encode_keys(issue_code(card_roster))]
    assert send_frames(two_factor_door, *frames) == ["denied Cy no_biometric"] * 2

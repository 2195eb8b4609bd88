from datetime import date, datetime

import pytest

from tests.door_support import ControllerHarness, create_config, create_match

ACCESS = {
    "time_zone": "Europe/London",
    "holidays": ["2027-12-27"],
    "schedules": {
        "staff": ["Mon-Fri 8:00-18:00", "holiday 10:00-12:00"],
        "night": ["sat-mon 22:00-06:00"],
        "family": ["always"],
    },
}
CLOCK_DENIAL = "denied Ada clock_unsynchronised"


def create_harness_at(utc, **access):
    return ControllerHarness(
        create_config(access=ACCESS | access), start_time=datetime.fromisoformat(f"{utc}Z")
    )


@pytest.mark.parametrize(
    ("group", "utc", "is_granted"),
    [
        ("staff", "2027-01-04 07:59", False),
        ("staff", "2027-01-04 08:00", True),
        ("staff", "2027-01-08 17:59", True),
        ("staff", "2027-01-08 18:00", False),
        ("staff", "2027-01-09 12:00", False),  # a Saturday
        ("staff", "2027-07-05 07:00", True),  # 08:00 in summer time
        ("staff", "2027-07-05 17:00", False),
        ("staff", "2027-12-27 09:00", False),  # a Monday, and a holiday
        ("staff", "2027-12-27 11:00", True),
        ("night", "2027-01-09 05:00", False),  # Friday's night
        ("night", "2027-01-12 05:59", True),  # Monday's night
        ("night", "2027-01-12 22:00", False),
        ("night", "2027-12-27 05:00", True),  # starts on the eve of the holiday
        ("night", "2027-12-28 05:00", False),
        ("night", "2027-03-28 04:59", True),  # the clocks went forward in this night
        ("night", "2027-03-28 05:00", False),
        ("night", "2027-10-31 00:30", True),  # and back in this one: 01:30 comes twice
        ("night", "2027-10-31 01:30", True),
        ("night", "2027-10-31 05:59", True),
        ("night", "2027-10-31 06:00", False),
        ("family", "2027-12-27 23:59", True),
        (None, "2027-01-09 03:00", True),
    ],
)
def test_schedule_grants_only_within_its_periods(group, utc, is_granted):
    harness = create_harness_at(utc)
    harness.send_event(create_match(group=group))
    assert harness.state.is_unlocked == is_granted


@pytest.mark.parametrize(("group", "other_group"), [("family", "staff"), ("staff", "family")])
def test_person_with_two_groups_needs_both_schedules(group, other_group):
    match = create_match(group=group, other_groups=(other_group,))
    assert create_harness_at("2027-01-04 12:00").send_event(match)[0] == "granted Ada iris"
    assert create_harness_at("2027-01-04 20:00").send_event(match) == ["denied Ada outside_schedule"]
    harness = create_harness_at("2027-01-04 12:00")
    harness.synchronised_at = None
    assert harness.send_event(match) == [CLOCK_DENIAL]


def test_group_without_schedule_is_denied():
    event_lines = create_harness_at("2027-01-04 12:00").send_event(create_match(group="staf"))
    assert event_lines == ["denied Ada no_schedule"]


@pytest.mark.parametrize(
    ("utc", "outcome"),
    [
        ("2027-06-30 22:59", "denied Ada not_yet_valid"),
        ("2027-06-30 23:00", "granted Ada iris"),
        ("2027-07-02 22:59", "granted Ada iris"),
        ("2027-07-02 23:00", "denied Ada expired"),
    ],
)
def test_validity_dates_are_inclusive_local_days(utc, outcome):
    guest_match = create_match(valid_from=date(2027, 7, 1), valid_until=date(2027, 7, 2))
    assert create_harness_at(utc).send_event(guest_match)[0] == outcome


def test_unsynchronised_clock_denies_only_time_limited_people():
    harness = create_harness_at("2027-01-04 12:00")
    harness.synchronised_at = None
    assert harness.send_event(create_match(group="staff")) == [CLOCK_DENIAL]
    assert harness.send_event(create_match(valid_until=date(2030, 1, 1))) == [CLOCK_DENIAL]
    assert harness.send_event(create_match(group="family"))[0] == "granted Ada iris"
    assert harness.send_event(create_match())[0] == "granted Ada iris"


def test_trust_clock_overrides_missing_synchronisation():
    harness = create_harness_at("2027-01-04 12:00", trust_clock=True)
    harness.synchronised_at = None
    assert harness.send_event(create_match(group="staff"))[0] == "granted Ada iris"


@pytest.mark.parametrize("jump", [-3600, 3600])
def test_clock_jump_moves_no_timer_and_is_untrusted_until_next_synchronisation(jump):
    harness = create_harness_at("2027-01-04 12:00")
    harness.send_event(create_match())
    harness.epoch += jump
    assert harness.advance_time(1) == [f"notice the date jumped by {jump:+} s"]
    assert harness.advance_time(4) == ["locked"]
    assert harness.send_event(create_match(group="staff")) == [CLOCK_DENIAL]
    harness.synchronised_at += 1
    assert harness.send_event(create_match(group="staff"))[0] == "granted Ada iris"

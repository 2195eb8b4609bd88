import random
import re

import pytest

from device.domain.duration import format_duration, parse_duration
from device.domain.schedule import Period, format_schedule, parse_schedule


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Mon-Fri 9:00-17:00", "mon-fri 09:00-17:00"),
        ("mon-fri 9am-5:30 PM", "mon-fri 09:00-17:30"),
        ("mon 9:00-5pm", "mon 09:00-17:00"),
        ("mon 12am-12pm", "mon 00:00-12:00"),
        ("mon 6pm-12am", "mon 18:00-24:00"),
        ("mon 9:00-12:00", "mon 09:00-12:00"),
        ("mon 01:00-05:00", "mon 01:00-05:00"),
        ("mon 17:00-08:00", "mon 17:00-08:00 next day"),
        ("mon 10pm-6:00", "mon 22:00-06:00 next day"),
        ("mon 5:00-13:00", "mon 05:00-13:00"),
        ("sun-tue  22:00 \N{EN DASH} 6:00", "mon-tue,sun 22:00-06:00 next day"),
        ("holiday, sat 10pm-2am", "sat,holiday 22:00-02:00 next day"),
        ("fri 10:00-02:00 next day", "fri 10:00-02:00 next day"),
        ("fri 10:00-00:30", "fri 10:00-00:30 next day"),
        ("mon-sun,holiday 00:00-24:00", "always"),
    ],
)
def test_period_is_echoed_in_one_unambiguous_form(text, expected):
    assert format_schedule(parse_schedule("staff", [text])) == expected


@pytest.mark.parametrize(
    ("times", "afternoon", "literal"),
    [
        ("9:00-5:00", "09:00-17:00", "09:00-05:00 next day"),
        ("09:00-05:00", "09:00-17:00", "09:00-05:00 next day"),
        ("9am-5:00", "09:00-17:00", "09:00-05:00 next day"),
        ("12:30-1:30", "12:30-13:30", "12:30-01:30 next day"),
        ("11:00-10:00", "11:00-22:00", "11:00-10:00 next day"),
        ("1:00-5:00", "13:00-17:00", "01:00-05:00"),
        ("6:00-10:00", "18:00-22:00", "06:00-10:00"),
        ("6pm-11:00", "18:00-23:00", "18:00-11:00 next day"),
        ("6:30pm-9:30", "18:30-21:30", "18:30-09:30 next day"),
        ("6pm-12:00", "18:00-24:00", "18:00-12:00 next day"),
        ("13:00-5:00", "13:00-17:00", "13:00-05:00 next day"),
        ("7:00-11pm", "19:00-23:00", "07:00-23:00"),
        ("10:00-2am", "22:00-02:00 next day", "10:00-02:00 next day"),
        ("2:00-5pm", "14:00-17:00", "02:00-17:00"),
    ],
)
def test_period_that_may_be_on_a_12_hour_clock_is_refused_with_both_readings(times, afternoon, literal):
    message = f"group 'staff': 'mon {times}' is ambiguous: write \"mon {afternoon}\" or \"mon {literal}\""
    with pytest.raises(ValueError, match=re.escape(message)):
        parse_schedule("staff", [f"mon {times}"])


@pytest.mark.parametrize("text", ["mon 9-5", "mon 13pm-2pm", "9:00-17:00", "mon 08:00-09:00 next day", ""])
def test_invalid_period_is_refused_with_its_group(text):
    with pytest.raises(ValueError, match="group 'staff'"):
        parse_schedule("staff", [text])


def test_every_echoed_period_parses_to_itself():
    rng, days = random.Random(0), ("mon", "tue", "wed", "thu", "fri", "sat", "sun", "holiday")
    for _ in range(3000):
        start = rng.randrange(0, 1440, 30)
        selected = tuple(day for day in days if rng.random() < 0.6) or days
        period = Period(selected, start, start + rng.randrange(30, 1440, 30))
        assert parse_schedule("staff", [str(period)]) == (period,)


@pytest.mark.parametrize(
    ("text", "seconds"), [("45s", 45), ("2h30m", 9000), ("+7d", 604_800), ("1 Hour 5 min", 3900)]
)
def test_duration_is_parsed_and_formatted(text, seconds):
    assert parse_duration(text) == parse_duration(format_duration(seconds)) == seconds


@pytest.mark.parametrize("text", ["30", "1.5h", "-1h", "1 month", "h", ""])
def test_duration_without_a_known_unit_is_refused(text):
    with pytest.raises(ValueError, match="such as 45s"):
        parse_duration(text)

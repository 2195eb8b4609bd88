"""Generated people, hours and a month of generated log entries."""

import random
from datetime import date, timedelta

from device.domain.log_entry import LogEntry
from device.domain.modality import Modality
from device.domain.person import Person
from device.domain.time import get_utc_time
from device.operations.enrolment import EnrolmentOptions, enrol_samples
from device.operations.gallery_cache import GalleryCache
from device.operations.hours import set_holidays, set_schedule
from device.operations.people import create_person
from device.storage.roster import Roster
from trainer.synthetic.irises import render_eye

# The numbers of the people, which are also the identities of their generated eyes.
MEMBER, SUSPENDED_MEMBER, NEWCOMER = 1, 2, 5
ENROLLED_COUNT, PERSON_COUNT, DAY_COUNT = 4, 60, 30

_SCHEDULES = {
    "members": ["mon-fri 07:00-22:00", "sat-sun,holiday 10:00-18:00"],
    "cleaners": ["mon,thu 10pm-2am"],
}


def format_name(number: int) -> str:
    return f"Synthetic {number:02}"


def compute_card(number: int) -> int:
    return 12 << 16 | 1000 + number


def populate_roster(roster: Roster) -> None:
    today, galleries = date.today(), GalleryCache(roster)
    with roster.database.begin_transaction():
        people = [
            create_person(
                roster,
                format_name(number),
                card=compute_card(number),
                group=None if number <= NEWCOMER else "members" if number % 10 else "cleaners",
                valid_until=None if number % 7 else today + timedelta(number - 20),
                suspended=number == SUSPENDED_MEMBER,
                administrator=number == MEMBER,
            )
            for number in range(1, PERSON_COUNT + 1)
        ]
        _write_history(roster, [person for person in people if not person.suspended])
        for group, periods in _SCHEDULES.items():
            set_schedule(roster, group, periods)
        set_holidays(roster, [today + timedelta(12)], is_holiday=True)
    preprocessor = galleries.get_recogniser(Modality.IRIS).preprocessor
    for number in range(1, ENROLLED_COUNT + 1):
        samples = [preprocessor.preprocess_frame(render_eye(number, shot)) for shot in range(1, 4)]
        enrol_samples(
            galleries, format_name(number), {Modality.IRIS: samples}, EnrolmentOptions(consent="synthetic")
        )


def _write_history(roster: Roster, people: list[Person]) -> None:
    """In the last week the camera goes out of focus, as the Log page's chart shows."""
    rng, now = random.Random(0), get_utc_time()
    for days_ago in sorted((rng.uniform(0, DAY_COUNT) for _ in range(40 * DAY_COUNT)), reverse=True):
        time, person, draw = now - timedelta(days_ago), rng.choice(people), rng.random()
        if draw < 0.04 + 0.05 * max(7 - days_ago, 0):
            entry = LogEntry(time, "retake", None, "out of focus (synthetic)")
        elif draw > 0.96:
            entry = LogEntry(time, "denied", None, "not recognised (synthetic)")
        else:
            entry = LogEntry(time, "granted", person.name, "card (synthetic)", person.id)
        roster.log.add_entries([entry])

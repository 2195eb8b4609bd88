"""Doors agree, and keep every revocation, after any interleaving with a server that wipes and replays.

Set EARIS_SEED_COUNT for a longer run.
"""

import os
import random
from collections import Counter
from contextlib import suppress

import pytest

from device.domain.errors import EarisError
from device.operations import duplicates, people
from device.site.replica import read_document

SEED_COUNT = int(os.environ.get("EARIS_SEED_COUNT", "8"))
OPERATION_COUNT = 150


def change_roster(door, rng, suspended_ids, removed_ids):
    roster = door.roster
    everyone = roster.list_people()
    person, other = (rng.choice(everyone) if everyone else None for _ in range(2))
    match rng.choice(
        ["enrol", "enrol", "add", "card", "suspend", "replace", "remove", "combine", "separate"]
    ):
        case "enrol":
            identity = rng.randrange(1, 9)
            door.device.run_command(
                "enrol", f"Person {rng.randrange(99)}", *door.device.write_images(identity)
            )
        case "add":
            people.add_person(roster, f"Person {rng.randrange(99)}", card=rng.randrange(9))
        case "card" if person:
            people.change_person(roster, person.name, card=rng.choice([None, rng.randrange(9)]))
        case "suspend" if person:
            suspended_ids.add(people.change_person(roster, person.name, suspended=True).id)
        case "replace" if person:
            door.device.run_command(
                "enrol", person.name, "--replace", *door.device.write_images(rng.randrange(1, 9))
            )
        case "remove" if person:
            people.remove_person(roster, person.name)
            removed_ids.add(person.id)
        case "combine" if person:
            duplicates.combine_people(roster, person.name, other.name)
        case "separate" if person:
            duplicates.mark_shared_cards(roster)
            duplicates.separate_person(roster, person.name)


def find_current_person(roster, person_id):
    while target_id := roster.states.read_state(person_id).combined_into:
        person_id = target_id
    return roster.find_by_id(person_id)


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_doors_converge_and_keep_revocations(site, seed):
    rng, suspended_ids, removed_ids, history = random.Random(seed), set(), set(), []
    for _ in range(OPERATION_COUNT):
        door, random_value = rng.choice(site.doors), rng.random()
        history += site.people.records[-1:]
        if random_value < 0.3:
            with suppress(EarisError):  # a name or a card is taken
                change_roster(door, rng, suspended_ids, removed_ids)
        elif random_value < 0.31:
            site.wipe_store()
        elif random_value < 0.34:
            site.run_coroutine(door.start_session())
        elif random_value < 0.38 and history:
            record = rng.choice(history)
            site.run_coroutine(site.people.append_value(record.key, record.value))
        else:
            for step in rng.choices(door.list_steps(), k=4):
                site.run_coroutine(step())
    site.synchronise_doors()

    first = site.doors[0]
    ids = sorted(first.roster.states.list_ids())
    logs = [
        Counter((e.door, e.time, e.event) for e in door.roster.log.search_entries()) for door in site.doors
    ]
    for door, log in zip(site.doors, logs, strict=True):
        assert door.view.fingerprint == first.view.fingerprint and log == logs[0]
        assert [read_document(door.roster, key) for key in ids] == [
            read_document(first.roster, key) for key in ids
        ]
        assert not any(find_current_person(door.roster, key) for key in removed_ids)
        assert all(each.suspended for key in suspended_ids if (each := find_current_person(door.roster, key)))
    sample_count = sum(len(read_document(first.roster, key).state.reference_ids) for key in ids)
    assert len(site.samples.records) == sample_count

"""B-tree rebalancing leaves copies of rows that `secure_delete` does not overwrite."""

import random
import re

import pytest

from device.operations.people import change_person, create_person, remove_person
from tests.support import read_all_bytes


@pytest.mark.parametrize("seed", range(2))
def test_churn_and_log_pruning_leave_no_removed_persons_text(roster, state_directory, monkeypatch, seed):
    """Each of a person's texts, and their card number, includes their number."""
    monkeypatch.setattr("device.storage.audit_log.MAX_ENTRY_COUNT", 150)
    rng, names, removed_numbers = random.Random(seed), {}, set()
    with roster.database.begin_transaction():
        for step in range(900):
            number, action = rng.choice([*names, None]), rng.random()
            if number is None or action < 0.35:
                number = 7_770_000 + step
                names[number] = f"{rng.random():.3} first {number}"
                create_person(roster, names[number], f"{rng.getrandbits(128):032x}")
            elif action < 0.6:
                change_person(roster, names[number], card=number, consent=f"{number} " * rng.randrange(1, 20))
            elif action < 0.75:
                new_name = f"{step} renamed {number}" + "x" * rng.randrange(60)
                names[number] = change_person(roster, names[number], name=new_name).name
            else:
                remove_person(roster, names.pop(number))
                removed_numbers.add(number)
    stored_numbers = set(map(int, re.findall(rb"(?=(777\d{4}))", read_all_bytes(state_directory))))
    assert names.keys() <= stored_numbers
    assert not removed_numbers & stored_numbers

"""The algebra of `merge_hours`, on the states that doors can reach."""

import random
from datetime import date

import pytest

from device.domain.hours import HoursState, merge_hours, resolve_hours
from device.domain.register import Register, Version, write_register
from device.domain.schedule import parse_schedule
from tests.door_support import MONDAY_NOON

SCHEDULES = [None, *(parse_schedule("staff", [text]) for text in ["always", "mon 08:00-18:00"])]


def create_reachable_states(rng):
    """Each step changes or merges earlier states."""
    states = [HoursState()]
    for write_id in range(12):
        state = merge_hours(rng.choice(states), rng.choice(states))
        name, key, value = rng.choice(
            [
                ("schedules", rng.choice(["staff", "cleaners"]), rng.choice(SCHEDULES)),
                ("holidays", date(2027, 1, rng.randint(1, 2)), rng.random() < 0.5),
            ]
        )
        register = write_register(
            getattr(state, name).get(key, Register()), write_id, Version(value, MONDAY_NOON)
        )
        states.append(merge_hours(state, HoursState(**{name: {key: register}})))
    return states


@pytest.mark.parametrize("seed", range(20))
def test_merge_is_commutative_associative_and_idempotent(seed):
    rng = random.Random(seed)
    first, second, third = rng.sample(create_reachable_states(rng), 3)
    assert merge_hours(first, first) == first
    assert merge_hours(first, second) == merge_hours(second, first)
    assert resolve_hours(merge_hours(first, second)) == resolve_hours(merge_hours(second, first))
    assert merge_hours(merge_hours(first, second), third) == merge_hours(first, merge_hours(second, third))

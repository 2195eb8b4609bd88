"""The algebra of `merge_person`, on the states that doors can reach."""

from datetime import UTC, date, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from device.domain.modality import Modality
from device.domain.person import Person
from device.domain.person_state import (
    GuestCode,
    PersonState,
    StoredReference,
    anonymise_state,
    compute_reference_id,
    infer_state,
    merge_person,
    resolve_fields,
    revert_person,
    write_fields,
)

DATES = [None, date(2027, 1, 1), date(2028, 1, 1)]
VALUES = {
    "name": ["Ada", "Ada Lovelace"],
    "consent": [None, "form"],
    "retention_days": [None, 30, 90],
    "group": [None, "staff", "cleaners"],
    "valid_from": DATES,
    "valid_until": DATES,
    "suspended": [False, True],
    "card": [None, 1, 2],
}
# So few times that clocks often tie or go back.
times = st.sampled_from([datetime(2027, 1, 1, tzinfo=UTC) + timedelta(days) for days in (-9000, 0, 1)])
fields = {name: st.sampled_from(values) for name, values in VALUES.items()}
codes = st.none() | st.builds(GuestCode, st.integers(1, 2), times)
quick_settings = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def add_reference(draw, state):
    modality, sample = draw(st.sampled_from(Modality)), draw(st.sampled_from([b"a", b"b"]))
    reference_id = compute_reference_id(modality, sample, state.revoked_reference_ids)
    reference = StoredReference(sample, draw(st.sampled_from([None, "iris"])))
    references = state.references.get(modality, {}) | {reference_id: reference}
    return replace(state, references=state.references | {modality: references})


def revoke_references(state):
    return replace(
        state, references={}, revoked_reference_ids=state.revoked_reference_ids | state.reference_ids
    )


@st.composite
def draw_reachable_states(draw):
    """Return three states of one person. Each step of the history starts from any earlier state."""
    created = write_fields(PersonState(id="ada"), {"name": "Ada"}, 0, draw(times))
    migrated = st.builds(Person, id=st.just("ada"), enrolled=times, edited=times, **fields).map(infer_state)
    enrolled = [add_reference(draw, state) for state in [created, *draw(st.lists(migrated, max_size=2))]]
    states = [PersonState(id="ada"), *enrolled]
    operations = ["write", "merge", "enrol"] * 4 + ["replace", "restore", "evict"] * 2 + ["remove"]
    for write_id in range(1, draw(st.integers(4, 16))):
        state, other = draw(st.sampled_from(states[::-1])), draw(st.sampled_from(states))
        is_enrolled = not state.is_anonymous
        match draw(st.sampled_from(operations)):
            case "write" if is_enrolled:
                state = write_fields(
                    state,
                    draw(st.fixed_dictionaries({}, optional=fields | {"guest_code": codes})),
                    write_id,
                    draw(times),
                )
            case "enrol" if is_enrolled:
                state = add_reference(draw, state)
            case "replace" if is_enrolled:
                state = add_reference(draw, revoke_references(state))
            case "restore":
                state = revert_person(other, state)
            case "evict":
                state = anonymise_state(state)
            case "remove":
                state = merge_person(state, PersonState(id="ada", is_removed=True))
            case _:
                state = merge_person(state, other)
        states.append(state)
    return [draw(st.sampled_from(states[::-1])) for _ in range(3)]


@quick_settings
@given(draw_reachable_states())
def test_merge_is_commutative(states):
    first, second, _ = states
    assert merge_person(first, second) == merge_person(second, first)
    assert resolve_fields(merge_person(first, second)) == resolve_fields(merge_person(second, first))


@quick_settings
@given(draw_reachable_states())
def test_merge_is_associative(states):
    first, second, third = states
    assert merge_person(merge_person(first, second), third) == merge_person(
        first, merge_person(second, third)
    )


@quick_settings
@given(draw_reachable_states())
def test_merge_is_idempotent(states):
    first, second, _ = states
    merged = merge_person(first, second)
    assert merge_person(first, first) == first
    assert merge_person(merged, second) == merged

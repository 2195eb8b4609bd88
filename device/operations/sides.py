"""The rules for a person's left and right references: which side to record, accept and replace."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from device.domain.modality import Side
from device.operations.references import get_sample_key
from device.recognition.path_patterns import SIDES
from device.recognition.sample import Sample
from device.storage.roster import Roster


def assign_sides(
    samples: Sequence[Sample], side: Side | None, stored: Sequence[Sample], *, is_other_side: bool
) -> list[Sample]:
    """Return copies of `samples` with the first side that is known.

    The order is the operator's `side`, that of an identical stored sample, the preprocessor's, and with
    `is_other_side` the opposite of the stored side.
    """
    stored_sides = {get_sample_key(sample): sample.side for sample in stored}
    missing_sides = set(Side) - set(stored_sides.values())
    is_inferable = is_other_side and len(missing_sides) == 1 and all(stored_sides.values())
    opposite = missing_sides.pop() if is_inferable else None
    return [
        replace(sample, side=side or stored_sides.get(get_sample_key(sample)) or sample.side or opposite)
        for sample in samples
    ]


def list_rejected_sides(
    is_match: Mapping[Side | None, bool], stored: Sequence[Sample], *, is_other_side: bool
) -> list[Side | None]:
    """Return the sides that may belong to another person of the same name.

    `is_match` maps each side that the operator gave to whether its samples match `stored`.
    """
    stored_sides = {sample.side for sample in stored}
    mismatched = [side for side in is_match if not is_match[side]]
    if is_other_side:
        return [side for side in mismatched if side and side in stored_sides]
    conflicting = [side for side in mismatched if side is None or side in stored_sides]
    is_same_person = any(is_match.values()) or (all(stored_sides) and not conflicting)
    return conflicting if is_same_person else mismatched


def select_retained_samples(stored: Sequence[Sample], replaced: Collection[Side | None]) -> list[Sample]:
    """Return what `--replace` keeps: nothing if a side is unknown, as it may be one of `replaced`."""
    if all(replaced) and all(sample.side for sample in stored):
        return [sample for sample in stored if sample.side not in replaced]
    return []


def format_side_counts(sides: Iterable[Side | None]) -> str:
    """Return a suffix such as " (3 left, 2 right)", which is empty if no side is known."""
    counts = Counter(sides)
    parts = [f"{counts[side]} {side or 'of unknown side'}" for side in (*Side, None) if counts[side]]
    return f" ({', '.join(parts)})" if any(counts) else ""


def format_side_name(name: str, side: Side | None) -> str:
    return f"{name} ({side})" if side else name


def format_upgrade_advice(roster: Roster, name: str) -> str | None:
    """Return how to combine `name-left` and `name-right`, as releases before 0.3.0 enrolled them, or None."""
    people = filter(None, (roster.find_by_name(f"{name}-{suffix}") for suffix in SIDES))
    names = [shlex.quote(person.name) for person in people]
    if not names:
        return None
    commands = [f"`device remove {each}`" for each in names]
    if not roster.find_by_name(name):  # a rename keeps the person's settings
        commands = [*commands[1:], f"`device rename {names[0]} {shlex.quote(name)}`"]
    return f"to make one person of both sides, run {' and '.join(commands)}, then `device enrol --from`"

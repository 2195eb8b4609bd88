"""Everything that a door holds about one person."""

from collections import Counter
from collections.abc import Iterator
from datetime import tzinfo
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from device.domain.log_entry import LogEntry
from device.domain.modality import Modality, Side
from device.domain.person import Person
from device.domain.person_state import list_concurrent_values, resolve_fields
from device.formatting import format_field_value
from device.operations.conflicts import list_duplicate_names
from device.operations.people import find_log_entries, get_orphaned_entries
from device.operations.references import read_intact_references
from device.operations.retention import list_expiry_notices
from device.operations.template_encoder import label_references, read_preprocessor_kind
from device.recognition.sample import Sample
from device.storage.roster import Roster


class ReferenceGroup(Struct, frozen=True):
    modality: Modality
    side: Side | None
    preprocessor: str | None
    count: int


class PersonReport(Struct, frozen=True):
    """The output of `device report --json`."""

    person: Person | None  # None: only the log holds the name
    log: list[LogEntry]
    references: list[ReferenceGroup] = []
    damaged_modalities: list[Modality] = []
    other_values: dict[str, list[Any]] = {}  # that another door set, and that do not apply here
    expiry_notice: str | None = None
    duplicate_names: list[str] = []  # of the other records that may be this person


def create_report(roster: Roster, name: str) -> PersonReport:
    with roster.database.begin_transaction(write=False):
        if not (person := roster.find_by_name(name)):
            return PersonReport(None, get_orphaned_entries(roster, name))
        entries = find_log_entries(roster, name)
        references, damaged_modalities = read_intact_references(roster, person)
        counts = Counter(
            (modality, Sample.from_bytes(each.sample).side, each.preprocessor)
            for modality, stored in references.items()
            for each in label_references(stored, read_preprocessor_kind(roster, modality)).values()
        )
        groups = [ReferenceGroup(*key, count) for key, count in counts.items()]
        state = roster.states.read_state(person.id)
        duplicate_names = list_duplicate_names(roster, person)
        notice = next((text for each, text in list_expiry_notices(roster) if each.id == person.id), None)
    values = {field: [value] for field, value in resolve_fields(state).items()} | list_concurrent_values(
        state
    )
    others = {field: [each for each in values[field] if each != getattr(person, field)] for field in values}
    others["group"] = [group for group in others["group"] if group not in person.groups]
    others = {field: each for field, each in others.items() if each}
    return PersonReport(person, entries, groups, damaged_modalities, others, notice, duplicate_names)


def list_report_rows(report: PersonReport, time_zone: tzinfo | None) -> Iterator[tuple[str, str]]:
    """Yield a label and a text for everything but the log."""
    for name, value in asdict(report.person).items() if report.person else ():
        others = [format_field_value(name, each, time_zone) for each in report.other_values.get(name, [])]
        suffix = f" (from another door, and not applied: {', '.join(others)})" if others else ""
        yield name, format_field_value(name, value, time_zone) + suffix
    for group in report.references:
        side, origin = group.side or "side unknown", f"preprocessor {group.preprocessor or 'unknown'}"
        yield f"{group.modality} references", f"{group.count} ({side}, {origin}), stored encrypted"
    yield from ((f"{modality} references", "damaged") for modality in report.damaged_modalities)
    yield from (
        ("possible duplicate", f"{name}, who has a separate report") for name in report.duplicate_names
    )
    if report.expiry_notice:
        yield "expiry", report.expiry_notice

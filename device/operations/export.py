"""Writing an export or a backup. Both functions return a warning for each damaged record."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from operator import attrgetter
from pathlib import Path

from msgspec.structs import replace

from device.domain.errors import DamagedRecordError, RosterCorruptionError, RosterError
from device.domain.modality import Modality
from device.domain.person import Person
from device.domain.time import get_utc_time
from device.operations.references import read_intact_references
from device.operations.template_encoder import label_references, read_preprocessor_kind
from device.storage.archive import write_archive
from device.storage.archive_records import (
    DateRecord,
    HoursRecord,
    LogRecord,
    ModelRecord,
    PersonRecord,
    Record,
)
from device.storage.roster import Roster


def export_people(
    roster: Roster, people: Sequence[Person], path: Path, passphrase: str, *, force: bool = False
) -> list[str]:
    """Write the hours, the people with their samples, and the revocations of everyone who was erased."""
    warnings: list[str] = []
    states = (PersonRecord(record.state) for record in _read_people(roster, people, warnings))
    write_archive(path, "people", passphrase, chain(_read_hours(roster, warnings), states), force=force)
    with suppress(RosterError):  # a revocation must reach other doors even if this disk is full
        person = roster.find_by_id(people[0].id) if len(people) == 1 else None
        roster.log.record_change("exported", person, f"people: {len(people)}, to {path}")
    return warnings


def write_backup(roster: Roster, path: Path, passphrase: str, *, force: bool = False) -> list[str]:
    """Write everything but `door_values`. Reading it needs the passphrase, not the roster's key."""
    warnings: list[str] = []
    records = chain[Record](
        [DateRecord(get_utc_time())],
        _read_people(roster, roster.list_people(), warnings),
        _read_hours(roster, warnings),
        _read_models(roster, warnings),
        _read_log(roster, warnings),
    )
    write_archive(path, "backup", passphrase, records, force=force)
    with suppress(RosterError):  # a backup must succeed even if the roster's disk is full or read-only
        roster.log.record_change("backed_up", detail=f"to {path}")
    return warnings


def _read_people(roster: Roster, people: Iterable[Person], warnings: list[str]) -> Iterator[PersonRecord]:
    """Use one short transaction per person, so that the running door is not blocked."""
    read_kind = cache(partial(read_preprocessor_kind, roster))  # parses no model that nobody needs
    for listed in people:
        with roster.database.begin_transaction(write=False):
            if not (person := roster.find_by_id(listed.id)):
                continue
            state = roster.states.read_state(person.id)
            references, damaged_modalities = read_intact_references(roster, person)
        warnings += [
            f"left out the damaged {each} references of {person.name}" for each in damaged_modalities
        ]
        references = {
            modality: label_references(each, read_kind(modality)) for modality, each in references.items()
        }
        yield PersonRecord(replace(state, references=references), person)
    yield from map(PersonRecord, roster.states.list_anonymous_states())  # last, for a removal meanwhile


def _read_hours(roster: Roster, warnings: list[str]) -> Iterator[HoursRecord]:
    with suppress(RosterCorruptionError):
        if state := roster.hours.read_state():
            yield HoursRecord(state)
            return
    warnings.append("left out the stored schedules and holidays, which are damaged")


def _read_models(roster: Roster, warnings: list[str]) -> Iterator[ModelRecord]:
    """Keep the order of installation, by which `device rollback` selects a modality."""
    records = []
    with roster.database.begin_transaction(write=False):
        models = chain.from_iterable(map(roster.models.list_models, Modality))
        for model in sorted(models, key=attrgetter("serial")):
            try:
                records.append(ModelRecord(roster.models.read_content(model), model.modality))
            except DamagedRecordError:
                warnings.append(f"left out a damaged {model.modality} model: install it again")
    yield from records


def _read_log(roster: Roster, warnings: list[str]) -> Iterator[LogRecord]:
    try:
        own_name = roster.values.read_door_name()  # the backup may be restored at another door of the site
        for chunk in roster.log.iter_chunks():
            yield LogRecord([replace(entry, door=entry.door or own_name) for entry in chunk])
    except RosterCorruptionError:
        warnings.append("left out the rest of the log, which is damaged")

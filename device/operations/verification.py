"""Verifying every record of a roster, and rebuilding those that can be derived from others."""

from collections.abc import Iterator
from typing import NamedTuple

from device.domain.errors import DamagedRecordError
from device.domain.modality import Modality
from device.domain.person import Person
from device.formatting import format_names
from device.operations.hours import DAMAGED_HOURS_ADVICE
from device.operations.template_encoder import (
    TemplateEncoder,
    read_model_source,
    read_preprocessor_kind,
    select_usable,
    update_starter_templates,
)
from device.storage.key import read_bound_key
from device.storage.roster import Roster


class Finding(NamedTuple):
    is_failure: bool  # False if nobody has lost access by it
    text: str


def verify_roster(roster: Roster) -> Iterator[Finding]:
    """Raise `RosterError` if the file or the key is damaged. Write only to repair something."""
    roster.database.check_integrity()
    roster.values.check_values()
    yield from _repair_records(roster)
    if entry_count := roster.log.count_damaged_times():
        yield Finding(False, f"log entries whose time is damaged, and shown as 1970: {entry_count}")
    if roster.hours.read_hours().is_damaged:
        yield Finding(True, DAMAGED_HOURS_ADVICE)
    read_bound_key(roster.database)
    people = roster.list_people()
    if names := [each.name for each in people if not each.has_credential]:
        yield Finding(False, f"no iris, ear, card or guest code to enter with: {format_names(names)}")
    for modality in Modality:
        with roster.database.begin_transaction(write=False):
            model_findings = list(_verify_models(roster, modality))
        yield from model_findings
        if owners := [each for each in people if modality in each.modalities]:
            yield from _verify_references(roster, modality, owners)


def _repair_records(roster: Roster) -> Iterator[Finding]:
    for person_id in roster.states.list_damaged_ids():
        with roster.database.begin_transaction():
            person, state = roster.find_by_id(person_id), roster.states.read_state(person_id)
            if person:
                roster.states.save_person(person, state)
            else:
                roster.states.erase_person(state)
            roster.log.record_change("repaired", person, "record")
        subject = f"{person.name}; check it with `device report`" if person else "an erased person"
        yield Finding(False, f"rebuilt the damaged record of {subject}")


def _verify_models(roster: Roster, modality: Modality) -> Iterator[Finding]:
    for index, model in enumerate(roster.models.list_models(modality)):
        try:
            roster.models.read_content(model)
        except DamagedRecordError:
            active_text = f"the {modality} model is damaged: install it again"
            previous_text = f"the previous {modality} model is damaged, so `device rollback` cannot use it"
            yield Finding(index == 0, previous_text if index else active_text)


def _verify_references(roster: Roster, modality: Modality, people: list[Person]) -> Iterator[Finding]:
    kind, references = read_preprocessor_kind(roster, modality), roster.references
    unencoded_people = []
    for person in people:
        subject = f"the {modality} references of {person.name}"
        with roster.database.begin_transaction(write=False):
            if not roster.find_by_id(person.id):  # removed meanwhile
                continue
            templates = references.read_templates(person.id, modality)
            try:
                stored = references.read_references(person.id, modality)
            except DamagedRecordError:
                stored = None
        if stored is None:
            remedy = "enrol them again with --replace, merge another door's export, or restore a backup"
            if roster.site.is_member():
                roster.site.queue_change(person.id)
                remedy = (
                    "the service now fetches them from the site; if that lacks them, remove and enrol them"
                )
            yield Finding(True, f"{subject} are damaged: {remedy}")
        elif not stored:  # a backup leaves out damaged references
            yield Finding(True, f"{person.name} has no {modality} references: enrol them again")
        elif kind and not select_usable(stored, kind):
            yield Finding(
                True, f"{subject} are not from the model's preprocessor, {kind!r}: enrol them again"
            )
        elif kind and templates is None:
            unencoded_people.append(person)
    if unencoded_people:
        yield from _rebuild_templates(roster, modality, unencoded_people)


def _rebuild_templates(roster: Roster, modality: Modality, people: list[Person]) -> Iterator[Finding]:
    references = roster.references
    for person in people:
        with roster.database.begin_transaction():
            if not roster.find_by_id(person.id):
                continue
            update_starter_templates(roster, modality)
            encoder = TemplateEncoder(read_model_source(roster, roster.models.list_models(modality)[0]))
            templates = encoder.encode_references(references.read_references(person.id, modality))
            references.write_templates(person.id, references.get_active_set(modality), templates)
            roster.log.record_change("repaired", person, f"{modality} templates")
        yield Finding(False, f"rebuilt the damaged {modality} templates of {person.name}")

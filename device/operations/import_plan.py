"""Comparing a file of people with the roster: what an import would change. Nothing here writes."""

import re
import string
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from device.domain.errors import EnrolmentError
from device.domain.person import Person, validate_field, validate_new_name
from device.domain.person_state import PersonState, compute_name_digest, resolve_fields
from device.domain.text import fold_name
from device.formatting import format_card, format_field_value, format_names
from device.operations.conflicts import list_card_warnings, read_own_record
from device.operations.groups import list_group_warnings, list_scheduled_groups
from device.operations.parsing.table import InvalidTableError, Problem
from device.operations.people import resolve_group_change, validate_dates
from device.operations.people_csv import PeopleFile, PersonRow
from device.storage.roster import Roster

_PERSON_ID = re.compile("[0-9a-f]{32}")
_ADD_REMEDY = "only `device add NAME` or `device enrol NAME` brings them back"


class PlannedEdit(NamedTuple):
    row: PersonRow
    person: Person | None  # before the import; None for a new person
    changes: dict[str, Any]  # only the fields that differ
    # Another door's id is kept, so that a later merge finds the same person, and can revoke their access.
    new_id: str | None = None

    def get_result(self, field_name: str) -> Any:
        """Return the field's value after the import."""
        return self.changes.get(field_name, getattr(self.person, field_name, None))

    def format_edit(self) -> str:
        values = {name: format_field_value(name, value) for name, value in self.changes.items()}
        if person := self.person:
            texts = [
                f"{name} {format_field_value(name, getattr(person, name))} -> {value}"
                for name, value in values.items()
            ]
            return f"change {person.name}: {', '.join(texts)}"
        texts = [f"{name} {value}" for name, value in values.items() if name != "name"]
        return f"add {self.row.name}: {', '.join(texts) or 'no restrictions'}"


@dataclass
class ImportPlan:
    file: PeopleFile
    edits: list[PlannedEdit] = field(default_factory=list)
    unchanged_count: int = 0
    skipped: list[Problem] = field(default_factory=list)  # the rows of removed people
    warnings: list[str] = field(default_factory=list)

    @property
    def added_count(self) -> int:
        return sum(edit.person is None for edit in self.edits)

    def list_warnings(self) -> list[str]:
        return [*map(str, self.skipped), *self.warnings]

    def format_summary(self) -> str:
        return (
            f"{self.added_count:,} added, {len(self.edits) - self.added_count:,} changed, "
            f"{self.unchanged_count:,} unchanged, {len(self.skipped):,} skipped"
        )


def plan_import(roster: Roster, file: PeopleFile) -> ImportPlan:
    """Raise `InvalidTableError` with all of the file's problems, if it has any."""
    with roster.database.begin_transaction(write=False):
        return _Planner(roster, file).create_plan()


class _SkippedRowError(Exception):
    """The row would bring back a person, or their access, under a new id."""


class _Planner:
    def __init__(self, roster: Roster, file: PeopleFile) -> None:
        self._roster, self._plan, self._problems = roster, ImportPlan(file), list(file.problems)
        self._people = {person.id: person for person in roster.list_people()}
        self._folded_names = {fold_name(person.name) for person in self._people.values()}
        self._conflicted_ids = {person.id for person in roster.list_people_in_conflict()}
        self._scheduled_groups = list_scheduled_groups(roster)
        self._row_numbers: dict[tuple[str, str], int] = {}  # of the first row with an id or a name
        self._names_by_warning: dict[str, list[str]] = defaultdict(list)

    def create_plan(self) -> ImportPlan:
        plan, edits = self._plan, []
        for row in plan.file.rows:
            try:
                edits.append(self._plan_row(row))
            except _SkippedRowError as reason:
                plan.skipped.append(Problem(row.number, None, f"skipped {row.name}: {reason}"))
            except EnrolmentError as error:
                self._problems.append(Problem(row.number, "name", str(error)))
        self._assign_cards(edits)
        if self._problems:
            raise InvalidTableError(self._problems)
        plan.edits = [edit for edit in edits if edit.changes]
        plan.unchanged_count = len(edits) - len(plan.edits)
        plan.warnings = self._list_warnings(edits)
        return plan

    def _plan_row(self, row: PersonRow) -> PlannedEdit:
        """Raise `EnrolmentError` for a problem with the row's name."""
        person = self._find_person(row)
        if person and person.id in self._conflicted_ids:  # a duplicate's restriction ends with a separation
            person = read_own_record(self._roster, person)
        new_id = row.person_id if not person and _PERSON_ID.fullmatch(row.person_id) else None
        edit = PlannedEdit(row, person, self._select_changes(row, person), new_id)
        if "name" in edit.changes:
            self._check_new_name(row, person)
        self._check_unique_row(edit)
        if edit.changes.keys() & {"valid_from", "valid_until"}:
            try:
                validate_dates(edit.get_result("valid_from"), edit.get_result("valid_until"))
            except EnrolmentError as error:
                column = "valid_until" if "valid_until" in edit.changes else "valid_from"
                self._problems.append(Problem(row.number, column, str(error)))
        return edit

    def _find_person(self, row: PersonRow) -> Person | None:
        if person := self._people.get(row.person_id):
            return person
        person = self._find_namesake(row.name)
        if _PERSON_ID.fullmatch(row.person_id):
            if self._roster.states.read_state(row.person_id) != PersonState(id=row.person_id):
                remedy = "clear the id to change the present one" if person else _ADD_REMEDY
                raise _SkippedRowError(f"the person with this id was removed; {remedy}")
            if person:
                self._names_by_warning["matched by name, as their id differs at this door"].append(row.name)
        elif row.person_id:
            self._names_by_warning["ignored the id, which is not one that Earis made"].append(row.name)
        return person

    def _find_namesake(self, name: str) -> Person | None:
        return self._roster.find_by_name(name) if fold_name(name) in self._folded_names else None

    def _select_changes(self, row: PersonRow, person: Person | None) -> dict[str, Any]:
        """Each written field beats other doors' values, so an equal one is left out."""
        values = resolve_group_change(row.values, person, self._scheduled_groups)
        if not person:
            return {"name": row.name} | {k: v for k, v in values.items() if v is not None and v is not False}
        if row.person_id == person.id:
            values = {"name": row.name} | values
        changes = {name: value for name, value in values.items() if value != getattr(person, name)}
        # The record lacks a card that someone else has here, but would get it once it is free.
        is_card_cleared = person.id in self._conflicted_ids and values.get("card", 0) is None
        if is_card_cleared and resolve_fields(self._roster.states.read_state(person.id))["card"] is not None:
            changes["card"] = None
        return changes

    def _check_new_name(self, row: PersonRow, person: Person | None) -> None:
        validate_field("name", row.name)
        validate_new_name(row.name)
        if not row.person_id and not row.name.strip(string.punctuation + " "):  # such as a ruled line
            raise EnrolmentError(f"{row.name!r} is only punctuation; delete the row")
        if person and fold_name(person.name) == fold_name(row.name):
            return
        # Even if another row renames them: exchanged names suggest a column that was sorted on its own.
        if person and (other := self._find_namesake(row.name)):
            raise EnrolmentError(f"the id is that of {person.name}, and someone else is named {other.name}")
        digest = compute_name_digest(row.name)
        if self._roster.states.has_removed_digest([digest]):
            if person:
                raise EnrolmentError(f"{row.name!r} was the name of a removed person; use `device rename`")
            raise _SkippedRowError(f"removed from this door earlier; {_ADD_REMEDY}")
        if not person and (suspended := self._suspended_people_by_digest.get(digest)):
            raise _SkippedRowError(f"it is a former name of {suspended.name}, who is suspended")

    @cached_property
    def _suspended_people_by_digest(self) -> dict[int, Person]:
        suspended = (person for person in self._people.values() if person.suspended)
        read_state = self._roster.states.read_state
        return {digest: person for person in suspended for digest in read_state(person.id).digests}

    def _check_unique_row(self, edit: PlannedEdit) -> None:
        row, keys = edit.row, []
        if "name" in edit.changes:
            keys.append(("name", fold_name(row.name)))
        if person_id := edit.person.id if edit.person else edit.new_id:
            keys.append(("id", person_id))
        for kind, value in keys:
            if (first_number := self._row_numbers.setdefault((kind, value), row.number)) != row.number:
                column = "id" if value == row.person_id else "name"
                message = f"{row.name} is the same person as in row {first_number}"
                self._problems.append(Problem(row.number, column, message))
                return

    def _assign_cards(self, edits: list[PlannedEdit]) -> None:
        """Check each new card against the holders after the import, so that rows may exchange cards."""
        claimed_cards = {edit.changes.get("card") for edit in edits} - {None}
        listed_ids = {edit.person.id for edit in edits if edit.person}
        holders = {each.card: each.name for each in self._people.values() if each.id not in listed_ids}
        for edit in sorted(edits, key=lambda edit: "card" in edit.changes):  # present holders first
            if (card := edit.get_result("card")) not in claimed_cards:
                continue
            if "card" in edit.row.empty_columns:  # the card was moved to another row
                edit.changes["card"] = None
            elif "card" in edit.changes and card in holders:
                message = f"{holders[card]} has the card {format_card(card)} too"
                self._problems.append(Problem(edit.row.number, "card", message))
            else:
                holders[card] = f"{edit.row.name} in row {edit.row.number}"

    def _list_warnings(self, edits: list[PlannedEdit]) -> list[str]:
        for edit in edits:
            for column in edit.row.empty_columns if edit.person else ():
                if (value := edit.get_result(column)) is not None and value is not False:
                    remedy = "`no` lifts a suspension" if column == "suspended" else "`none` clears it"
                    self._names_by_warning[f"kept {column} despite an empty cell ({remedy})"].append(
                        edit.row.name
                    )
        warnings = [f"{text}: {format_names(names, 5)}" for text, names in self._names_by_warning.items()]
        for _, person, changes, _ in edits:
            if person and person.id in self._conflicted_ids:
                warnings += list_card_warnings(self._roster, person, changes)
        groups = {edit.get_result("group") for edit in edits if edit.row.values.get("group")}
        return self._plan.file.warnings + warnings + list_group_warnings(self._roster, groups)

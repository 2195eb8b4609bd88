"""Creating and updating many people in one transaction."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from device.operations.conflicts import resolve_conflicts
from device.operations.import_plan import ImportPlan, PlannedEdit, plan_import
from device.operations.people import build_blank_person, format_changes, write_changes
from device.storage.roster import Roster


def apply_import(roster: Roster, preview: ImportPlan) -> ImportPlan:
    """Import the file of `preview`, and return what was done: the roster may have changed since."""
    if not preview.edits:
        return preview
    with roster.database.begin_transaction(is_revocation=not preview.added_count):
        plan, entries = plan_import(roster, preview.file), []
        for _, person, changes, new_id in _iter_edits_with_free_cards(roster, plan.edits):
            stored = write_changes(roster, person or build_blank_person(new_id), changes)
            event = "changed" if person else "added"
            entries.append(roster.log.create_entry(event, person or stored, format_changes(changes)))
        roster.log.add_entries(entries)
        resolve_conflicts(roster)
    return plan


def _iter_edits_with_free_cards(roster: Roster, edits: Sequence[PlannedEdit]) -> Iterator[PlannedEdit]:
    """Yield each edit after that of its new card's present holder. The caller stores each in turn."""
    holder_indices = {
        edit.person.card: index
        for index, edit in enumerate(edits)
        if edit.person and edit.person.card is not None and "card" in edit.changes
    }
    pending = dict(enumerate(edits))
    for start_index in range(len(edits)):
        chain, index = [], start_index
        while edit := pending.pop(index, None):
            chain.append(edit)
            index = holder_indices.get(edit.changes.get("card", -1), -1)
        if chain and index == start_index and (person := chain[0].person):
            # The rows exchange cards. Only the record changes here, so the field gets one new version.
            roster.states.save_person(replace(person, card=None), roster.states.read_state(person.id))
        yield from reversed(chain)

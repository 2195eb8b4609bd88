"""Restoring a backup, with the revocations and the log of the roster that it replaces."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from device.domain.errors import MissingRosterError, RosterCorruptionError, RosterError
from device.domain.log_entry import LogEntry
from device.domain.modality import Modality
from device.domain.time import get_utc_time
from device.operations.conflicts import resolve_conflicts, store_person
from device.operations.hours import merge_stored_hours
from device.operations.restore_plan import RestorePlan, plan_restore, summarise_backup
from device.operations.template_encoder import TemplateEncoder, update_templates
from device.storage.archive import ArchiveReader
from device.storage.archive_records import HoursRecord, LogRecord, ModelRecord, PersonRecord, Record
from device.storage.door_values import DOOR_NAME_KEY, RESTORE_TIME_KEY, SERVICE_KEYS
from device.storage.key import replace_lost_key
from device.storage.models import UNUSED_DIGEST
from device.storage.roster import Roster
from device.storage.staging import STAGING_FILE_NAME, activate_staging_file, lock_staging_file


def restore_backup(
    state_directory: Path, path: Path, passphrase: str, *, replace: bool = False, actor: str | None = None
) -> RestorePlan:
    """Build a staging roster beside the current one, which may be damaged, then rename it over that one.

    Without `replace`, a roster that has people in it is kept, and the returned plan is not applied.
    """
    archive = ArchiveReader(path, "backup", passphrase)
    backup = summarise_backup(archive)
    try:
        state_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        with lock_staging_file(state_directory), ExitStack() as stack:
            current = _open_current_roster(stack, state_directory, replace)
            if current and not replace and not current.is_empty():
                return plan_restore(backup, current)
            new_key_path = replace_lost_key(state_directory) if replace else None
            with (
                Roster(state_directory, file_name=STAGING_FILE_NAME, actor=actor) as staging,
                staging.database.begin_transaction(),
            ):
                encoders = _write_records(staging, archive)
                current = _lock_roster(stack, current)  # only now, so that a revocation need not wait long
                plan = plan_restore(backup, current)
                if plan.lost_names and not replace:
                    return plan
                if current:
                    _copy_door_state(current, staging)
                    with suppress(RosterError):
                        plan.has_left_site = current.site.is_member() and not staging.site.is_member()
                for correction in plan.corrections:
                    _apply_correction(staging, correction, encoders)
                resolve_conflicts(staging)
                staging.states.overwrite_stale_copies()
                staging.values.write_value(RESTORE_TIME_KEY, get_utc_time().timestamp())
                staging.log.record_change("restored", detail=f"from {path}")
            activate_staging_file(state_directory)
    except OSError as error:
        raise RosterError(f"{error.filename or state_directory}: {error.strerror}") from error
    with Roster(state_directory) as restored, restored.database.begin_transaction():
        plan.is_applied, plan.new_key_path = True, new_key_path  # the transaction fills the reserve
    return plan


def _open_current_roster(stack: ExitStack, state_directory: Path, replace: bool) -> Roster | None:
    try:
        return stack.enter_context(Roster(state_directory, create=False))
    except MissingRosterError:
        return None
    except RosterCorruptionError:
        if not replace:
            raise
        return None


def _lock_roster(stack: ExitStack, roster: Roster | None) -> Roster | None:
    """Hold the write lock until `stack` closes. Return None if the roster is too damaged for that."""
    with suppress(RosterCorruptionError, MissingRosterError):
        if roster:
            connection = stack.enter_context(roster.database.begin_transaction())
            stack.callback(connection.rollback)  # a commit would fail after reading a damaged page
            return roster
    return None


def _write_records(staging: Roster, records: Iterable[Record]) -> dict[Modality, TemplateEncoder]:
    """Return the active models, except a starter that has nobody to encode and so is not loaded."""
    model_records = []
    for record in records:
        match record:
            case PersonRecord(state, None):
                staging.states.erase_person(state)
            case PersonRecord(state, person) if person:
                staging.states.save_person(person, state)
                for modality, references in state.references.items():
                    staging.references.write_references(person.id, modality, references)
            case HoursRecord(hours):
                staging.hours.write_state(hours)
            case ModelRecord():
                model_records.append(record)
            case LogRecord(entries):
                staging.log.add_entries(entries)
    encoders = _write_models(staging, model_records)
    for modality in Modality:
        if modality not in encoders and staging.references.has_references(modality):
            encoders[modality] = TemplateEncoder(modality)
    for encoder in encoders.values():
        update_templates(staging, encoder)
    return encoders


def _write_models(staging: Roster, records: Sequence[ModelRecord]) -> dict[Modality, TemplateEncoder]:
    """Return the active models, except starters. A modality without a record keeps its starter."""
    encoders, unlisted = {}, set(Modality)
    for record in records:
        encoder = None if record.content is None else TemplateEncoder(record.content)
        modality = encoder.modality if encoder else record.modality or Modality.IRIS
        if modality in unlisted:
            unlisted.remove(modality)
            staging.models.delete_model(*staging.models.list_models(modality))
        staging.models.push_model(modality, encoder.digest if encoder else UNUSED_DIGEST, record.content)
        encoders[modality] = encoder
    if Modality.IRIS in unlisted:  # its models were damaged; that must not make the ear the default
        staging.models.delete_model(*staging.models.list_models(Modality.IRIS))
        staging.models.push_model(Modality.IRIS, UNUSED_DIGEST, None)
    return {modality: encoder for modality, encoder in encoders.items() if encoder}


def _copy_door_state(current: Roster, staging: Roster) -> None:
    def iter_readable_chunks() -> Iterator[list[LogEntry]]:
        try:
            yield from current.log.iter_chunks()
        except RosterError:
            yield [LogEntry(get_utc_time(), "gap", None, "the rest of the replaced log was damaged")]

    staging.log.append_log(iter_readable_chunks())
    hours, values = None, {}
    with suppress(RosterError):
        hours = current.hours.read_state()
    if hours:  # a later change may have removed access
        merge_stored_hours(staging, hours, "kept by the restore")
    with suppress(RosterError):
        values = {key: current.values.read_value(key) for key in SERVICE_KEYS}
    for key, value in values.items():
        staging.values.write_value(key, value)
    with suppress(RosterError):  # the service then reports that the door has to join again
        if (lockdown := current.site.read_lockdown()).versions:
            staging.site.write_lockdown(lockdown)
        if identity := current.site.read_identity():
            staging.site.join_site(identity, values.get(DOOR_NAME_KEY, ""), lockdown)


def _apply_correction(
    staging: Roster, correction: PersonRecord, encoders: Mapping[Modality, TemplateEncoder]
) -> None:
    state, references = correction.state, staging.references
    if not correction.person:
        staging.states.erase_person(state)
        if state.is_removed:
            staging.log.anonymise_person(state.id)
        return
    for modality in store_person(staging, correction.person, state).modalities:
        restored, kept = references.read_references(state.id, modality), state.references.get(modality, {})
        if restored.keys() != kept.keys():
            kept = {key: restored.get(key, reference) for key, reference in kept.items()}
            references.write_references(state.id, modality, kept, encoders[modality].encode_references(kept))

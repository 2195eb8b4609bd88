"""Loading a stored model, and re-encoding the roster's samples when it is activated."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from device.domain.errors import DamagedRecordError, ModelError
from device.domain.modality import Modality
from device.domain.person_state import References
from device.recognition.model import STARTER_PATHS, parse_model
from device.recognition.recogniser import Recogniser
from device.recognition.sample import Sample
from device.storage.models import UNUSED_DIGEST, InstalledModel
from device.storage.roster import Roster


class TemplateEncoder:
    """A model that has passed its self-test. `source` is its file's content, or a starter's modality."""

    def __init__(self, source: bytes | Modality) -> None:
        self.content = source if isinstance(source, bytes) else None
        model_bytes = _read_model_bytes(source)
        self.digest = _compute_digest(model_bytes)
        self.recogniser = Recogniser(parse_model(model_bytes))
        self.recogniser.run_self_test()
        self.modality = self.recogniser.model.modality
        self.preprocessor_kind = self.recogniser.model.preprocessor.kind

    def encode_references(self, references: References) -> list[bytes]:
        return list(map(self.recogniser.encode_sample, decode_samples(references, self.preprocessor_kind)))


def select_usable(references: References, preprocessor_kind: str) -> References:
    """A model cannot compare a sample that another kind of preprocessor made."""
    return {key: each for key, each in references.items() if each.preprocessor in (None, preprocessor_kind)}


def decode_samples(references: References, preprocessor_kind: str) -> list[Sample]:
    """Return the usable samples, in the order of their templates."""
    return [Sample.from_bytes(each.sample) for each in select_usable(references, preprocessor_kind).values()]


def label_references(references: References, preprocessor_kind: str | None) -> References:
    """References of formats 1 and 2 have no preprocessor, and count as those of the door's model."""
    return {
        key: each if each.preprocessor else replace(each, preprocessor=preprocessor_kind)
        for key, each in references.items()
    }


def read_model_source(roster: Roster, model: InstalledModel) -> bytes | Modality:
    """Return the `source` of a `TemplateEncoder`. Call it in the transaction of `list_models`."""
    content = roster.models.read_content(model)
    return model.modality if content is None else content


def read_preprocessor_kind(roster: Roster, modality: Modality) -> str | None:
    """Return that of the active model, or None if it is damaged, or a starter that has never been used."""
    with roster.database.begin_transaction(write=False), suppress(DamagedRecordError):
        active = roster.models.list_models(modality)[0]
        if active.digest != UNUSED_DIGEST:
            return parse_model(_read_model_bytes(read_model_source(roster, active))).preprocessor.kind
    return None


def activate_model(roster: Roster, encoder: TemplateEncoder, log_event: str | None = None) -> None:
    """Make `encoder` the active and last installed model, and re-encode everyone."""
    with _switch_templates(roster, encoder):
        active = roster.models.list_models(encoder.modality)[0]
        if _is_same_model(active, encoder):
            roster.models.delete_model(active)
        roster.models.push_model(encoder.modality, encoder.digest, encoder.content)
        if log_event:
            roster.log.record_change(log_event, detail=describe_model(encoder))


def update_templates(roster: Roster, encoder: TemplateEncoder) -> None:
    """Encode everyone with `encoder`, which is the active model already. Call it in a write transaction."""
    with _switch_templates(roster, encoder):
        roster.models.update_digest(roster.models.list_models(encoder.modality)[0], encoder.digest)


def update_starter_templates(roster: Roster, modality: Modality) -> None:
    """Encode everyone if the active model is a starter that is unused, or was another release's."""
    installed = roster.models.list_models(modality)
    if installed[0].is_starter and installed[0].digest != _compute_starter_digest(modality):
        with roster.database.begin_transaction():
            if roster.models.list_models(modality) == installed:  # another process may have been first
                update_templates(roster, TemplateEncoder(modality))


def describe_model(encoder: TemplateEncoder) -> str:
    return f"{encoder.modality} model {encoder.recogniser.model.recipe} {encoder.digest[:12]}"


@contextmanager
def _switch_templates(roster: Roster, encoder: TemplateEncoder) -> Iterator[None]:
    """Encode everyone beside the active templates, then switch in one transaction with the body."""
    references, modality = roster.references, encoder.modality
    template_set = f"{modality}/{encoder.digest[:16]}"
    previous_kind = read_preprocessor_kind(roster, modality)

    def encode_person(person_id: str) -> None:
        with suppress(DamagedRecordError):  # the person is left without templates
            if not roster.find_by_id(person_id):
                return
            stored = references.read_references(person_id, modality)
            if previous_kind not in (None, encoder.preprocessor_kind):
                stored = _label_stored_references(roster, person_id, modality, stored, previous_kind)
            references.write_templates(person_id, template_set, encoder.encode_references(stored))

    roster.database.apply_in_batches(
        encode_person, references.list_ids_without_templates(modality, template_set)
    )
    with roster.database.begin_transaction():
        for person_id in references.list_ids_without_templates(modality, template_set):  # changed meanwhile
            encode_person(person_id)
        references.activate_set(modality, template_set)
        yield
    references.delete_inactive_templates(modality)


def _is_same_model(installed: InstalledModel, encoder: TemplateEncoder) -> bool:
    """The starter of any release counts as one model."""
    return installed.is_starter if encoder.content is None else installed.digest == encoder.digest


def _label_stored_references(
    roster: Roster, person_id: str, modality: Modality, stored: References, preprocessor_kind: str | None
) -> References:
    """Record the outgoing model's preprocessor, which could not be inferred afterwards."""
    labelled = label_references(stored, preprocessor_kind)
    if labelled != stored:
        templates = roster.references.read_templates(person_id, modality)
        roster.references.write_references(person_id, modality, labelled, templates)
    return labelled


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _compute_starter_digest(modality: Modality) -> str:
    with _translate_starter_errors():
        path = STARTER_PATHS[modality]
        status = path.stat()
        return _compute_file_digest(path, status.st_size, status.st_ctime_ns)


@cache
def _compute_file_digest(path: Path, _size: int, _change_time_ns: int) -> str:
    """Cached until the file changes: every enrolment needs it, and the ear starter has megabytes."""
    return _compute_digest(path.read_bytes())


def _read_model_bytes(source: bytes | Modality) -> bytes:
    with _translate_starter_errors():
        return source if isinstance(source, bytes) else STARTER_PATHS[source].read_bytes()


@contextmanager
def _translate_starter_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ModelError(f"{error.filename or 'starter model'}: {error.strerror}; reinstall Earis") from error

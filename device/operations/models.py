"""Installing a model, and rolling back to the previous one."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from device.domain.errors import EnrolmentError, ModelError, RemovedPersonError
from device.domain.modality import Modality
from device.formatting import format_names, format_person_count
from device.operations.enrolment import EnrolmentOptions, enrol_sides
from device.operations.gallery_cache import GalleryCache
from device.operations.references import MAX_SAMPLE_COUNT, get_sample_key, read_intact_references
from device.operations.sides import format_side_name, format_upgrade_advice
from device.operations.template_encoder import (
    TemplateEncoder,
    activate_model,
    describe_model,
    label_references,
    read_model_source,
    read_preprocessor_kind,
    select_usable,
)
from device.recognition.model import Model
from device.recognition.sample import Sample
from device.storage.roster import Roster


@dataclass
class InstallResult:
    recipe: str
    modality: Modality
    reencoded_count: int  # people
    unusable_references: dict[str, str]  # why a person was not re-encoded, by name
    enrolled_count: int = 0  # packed people
    # Why a packed person was not enrolled, by name, or one side, by "name (side)".
    skipped: dict[str, str] = field(default_factory=dict)

    def format_summary(self) -> str:
        reencoded = format_person_count(self.reencoded_count)
        return f"{self.recipe} for {self.modality}, and re-encoded {reencoded}"

    def list_warnings(self) -> Iterator[str]:
        for name, reason in self.unusable_references.items():
            yield f"enrol {name} again: their {self.modality} references are {reason}"
        for name, reason in self.skipped.items():
            yield f"left out {name}: {reason}"


def install_model(roster: Roster, model: Model, *, force: bool = False) -> InstallResult:
    """Self-test the model, re-encode everyone and activate it, then enrol its packed people.

    The model is stored without those people, so that removing one of them erases all their data.
    With `force`, it is installed even if that leaves people without usable references.
    """
    encoder = TemplateEncoder(model.copy_without_people().to_bytes())
    if _is_active(roster, encoder):
        roster.log.record_change("installed", detail=describe_model(encoder))
        result = InstallResult(model.recipe, model.modality, 0, {})
    else:
        result = _switch_model(roster, encoder, "installed", force)
    _enrol_packed_people(roster, model, result)
    return result


def roll_back_model(
    roster: Roster, modality: Modality | None = None, *, force: bool = False
) -> InstallResult:
    """Swap the active model with the previous one. By default, `modality` is that of the newest model."""
    modality = modality or roster.models.get_last_installed_modality()
    with roster.database.begin_transaction(write=False):
        installed = roster.models.list_models(modality)
        if len(installed) < 2:
            raise ModelError(f"there is no earlier {modality} model to roll back to")
        source = read_model_source(roster, installed[1])
    return _switch_model(roster, TemplateEncoder(source), "rolled_back", force)


def _is_active(roster: Roster, encoder: TemplateEncoder) -> bool:
    """A damaged copy does not count, so that installing the model again repairs it."""
    is_same = roster.models.list_models(encoder.modality)[0].digest == encoder.digest
    return is_same and read_preprocessor_kind(roster, encoder.modality) is not None


def _switch_model(roster: Roster, encoder: TemplateEncoder, log_event: str, force: bool) -> InstallResult:
    modality, new_kind = encoder.modality, encoder.preprocessor_kind
    active_kind = read_preprocessor_kind(roster, modality)
    unusable_names, locked_out_names = [], []
    for person in roster.list_people() if active_kind != new_kind else ():
        references = label_references(
            read_intact_references(roster, person)[0].get(modality, {}), active_kind
        )
        if references and not select_usable(references, new_kind):
            unusable_names.append(person.name)
            if active_kind is None or select_usable(references, active_kind):
                locked_out_names.append(person.name)
    if locked_out_names and not force:
        raise ModelError(
            f"the model's preprocessor is {new_kind!r}, and another made the {modality} references of "
            f"{format_names(locked_out_names)}, who would have to enrol again; add --force to accept that"
        )
    activate_model(roster, encoder, log_event)
    with roster.database.begin_transaction(write=False):
        store = roster.references
        damaged_ids = store.list_ids_without_templates(modality, store.get_active_set(modality))
        damaged_names = [person.name for person in map(roster.find_by_id, damaged_ids) if person]
        reencoded_count = len(store.list_owner_ids(modality)) - len(unusable_names) - len(damaged_ids)
    reasons = dict.fromkeys(unusable_names, "from another preprocessor") | dict.fromkeys(
        damaged_names, "damaged"
    )
    return InstallResult(encoder.recogniser.model.recipe, modality, reencoded_count, reasons)


def _enrol_packed_people(roster: Roster, model: Model, result: InstallResult) -> None:
    galleries, people = GalleryCache(roster), model.group_people()

    def enrol_person(name: str) -> None:
        sides = people[name]
        samples = {side: list(map(Sample.from_bytes, sides[side][:MAX_SAMPLE_COUNT])) for side in sides}
        # Earlier releases enrolled each side as a person, so any side's id may be in the roster.
        person_ids = [_derive_person_id(side_samples[0]) for side_samples in samples.values()]
        options = EnrolmentOptions(
            min_sample_count=1, is_operator_labelled=True, new_person_id=person_ids[0], is_bulk=True
        )
        try:
            if any(roster.states.read_state(person_id).is_removed for person_id in person_ids):
                raise RemovedPersonError
            if existing := next(filter(None, map(roster.find_by_id, person_ids)), None):
                advice = format_upgrade_advice(roster, name) if any(sides) else None
                raise EnrolmentError(
                    f"already enrolled as {existing.name}" + (f"; {advice}" if advice else "")
                )
            failures = enrol_sides(galleries, name, model.modality, samples, options).failures
        except EnrolmentError as error:
            result.skipped[name] = str(error)
        else:
            result.enrolled_count += 1
            result.skipped |= {format_side_name(name, side): str(error) for side, error in failures.items()}

    roster.database.apply_in_batches(enrol_person, people)


def _derive_person_id(first_sample: Sample) -> str:
    """Return an id that is the same at every door, at every install of the file, and in every format."""
    return hashlib.sha256(get_sample_key(first_sample)).hexdigest()[:32]

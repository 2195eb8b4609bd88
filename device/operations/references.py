"""Checking and storing a person's references, for enrolment and for merging."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from device.domain.denial import DenialReason, format_denial
from device.domain.errors import (
    DamagedRecordError,
    DuplicateEnrolmentError,
    EnrolmentError,
    SuspectedDuplicateError,
)
from device.domain.modality import Modality, Side
from device.domain.person import Person
from device.domain.person_state import References, StoredReference, compute_reference_id
from device.operations.template_encoder import select_usable, update_starter_templates
from device.recognition.gallery import Gallery, Match
from device.recognition.model import Model
from device.recognition.recogniser import Recogniser
from device.recognition.sample import Sample
from device.storage.roster import Roster

MAX_SAMPLE_COUNT = 40  # per person, modality and side; unknown counts as a side


class Reference(NamedTuple):
    """A sample with its features and template, which are too costly to compute for each check."""

    sample: Sample
    features: Any
    template: bytes


def extract_references(recogniser: Recogniser, samples: Iterable[Sample]) -> list[Reference]:
    matcher = recogniser.matcher
    extracted = ((sample, matcher.extract_features(sample)) for sample in samples)
    return [Reference(sample, features, matcher.encode_template(features)) for sample, features in extracted]


def iter_duplicates(
    roster: Roster, gallery: Gallery, person: Person, references: Sequence[Reference]
) -> Iterator[tuple[Person, Match]]:
    """Yield the other person whom each reference matches, or may match."""
    for reference in references:
        match = gallery.identify_probe(reference.sample, reference.features, frame_count=len(references))
        if not match or not (match.is_match or match.is_undecided) or match.candidate == person.id:
            continue
        if owner := roster.find_by_id(match.candidate):
            yield owner, match


def check_duplicate_enrolment(
    roster: Roster, gallery: Gallery, person: Person, references: Sequence[Reference]
) -> None:
    """Raise if a reference matches another person: a second record would survive a revocation."""
    for owner, match in iter_duplicates(roster, gallery, person, references):
        modality = gallery.recogniser.model.modality
        if match.is_match:
            raise DuplicateEnrolmentError(f"this {modality} is enrolled as {owner.name}")
        advice = format_denial(match.guard_reason or DenialReason.CAMERA_PATTERN)
        raise SuspectedDuplicateError(f"this {modality} may be that of {owner.name}, but {advice}")


def get_sample_key(sample: Sample) -> bytes:
    """Return the sample's bytes without the trailer, which are equal for identical samples."""
    return Sample(sample.pixels, sample.mask).to_bytes()


def deduplicate_references(old: Sequence[Reference], new: Sequence[Reference]) -> list[Reference]:
    """Keep the last of identical samples, and raise if a side of `new` then exceeds MAX_SAMPLE_COUNT."""
    unique = list({get_sample_key(reference.sample): reference for reference in [*old, *new]}.values())
    counts = Counter(reference.sample.side for reference in unique)
    for side in {reference.sample.side for reference in new}:
        if counts[side] > MAX_SAMPLE_COUNT:
            detail = f"of the {side} side; use" if side else "of unknown side; use --side or"
            raise EnrolmentError(f"this would make over {MAX_SAMPLE_COUNT} samples {detail} --replace")
    return unique


def replace_references(
    roster: Roster,
    person: Person,
    model: Model,
    old: References,
    references: Sequence[Reference],
    *,
    keep_unusable: bool,
) -> None:
    """Store `references` instead of `old`, and revoke those of `old` that are not among them."""
    state, kind = roster.states.read_state(person.id), model.preprocessor.kind
    usable = select_usable(old, kind)
    old_ids = {_get_identity(Sample.from_bytes(each.sample)): key for key, each in usable.items()}
    stored = {key: each for key, each in old.items() if keep_unusable and key not in usable}
    for reference in references:
        if (key := old_ids.get(_get_identity(reference.sample))) is not None:
            sample = old[key].sample
        else:
            sample = reference.sample.to_bytes()
            key = compute_reference_id(model.modality, sample, state.revoked_reference_ids)
        stored[key] = StoredReference(sample, kind)
    if revoked_ids := old.keys() - stored.keys():
        revoked_ids |= state.revoked_reference_ids
        roster.states.save_person(person, replace(state, revoked_reference_ids=frozenset(revoked_ids)))
    store_references(roster, person.id, model.modality, stored, [each.template for each in references])


def store_references(
    roster: Roster, person_id: str, modality: Modality, references: References, templates: Sequence[bytes]
) -> None:
    """`templates` are the active model's, one for each usable reference."""
    with roster.database.begin_transaction():
        update_starter_templates(roster, modality)  # a set of templates is from one model
        roster.references.write_references(person_id, modality, references, templates)


def read_intact_references(
    roster: Roster, person: Person
) -> tuple[dict[Modality, References], list[Modality]]:
    """Return the person's references, and the modalities whose record is damaged."""
    references, damaged_modalities = {}, []
    for modality in person.modalities:
        try:
            references[modality] = roster.references.read_references(person.id, modality)
        except DamagedRecordError:
            damaged_modalities.append(modality)
    return {modality: each for modality, each in references.items() if each}, damaged_modalities


def _get_identity(sample: Sample) -> tuple[bytes, Side | None, bool]:
    """A stored sample that gains a side or outlines is a new reference."""
    return get_sample_key(sample), sample.side, bool(sample.outlines)

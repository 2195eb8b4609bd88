"""Enrolling a person from samples, which must match one another and nobody else."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, compress, count
from typing import Any, NamedTuple

import numpy as np

from device.domain.errors import (
    DamagedRecordError,
    DuplicateEnrolmentError,
    EnrolmentError,
    RemovedPersonError,
)
from device.domain.modality import Modality, OnExisting, Side
from device.domain.person import Person
from device.domain.person_state import References, compute_name_digest, compute_reference_id
from device.operations.gallery_cache import GalleryCache, read_samples, retry_after_quarantine
from device.operations.people import create_person, edit_person
from device.operations.references import (
    MAX_SAMPLE_COUNT,
    Reference,
    check_duplicate_enrolment,
    deduplicate_references,
    extract_references,
    replace_references,
)
from device.operations.sides import (
    assign_sides,
    format_side_counts,
    format_upgrade_advice,
    list_rejected_sides,
    select_retained_samples,
)
from device.operations.template_encoder import decode_samples
from device.recognition.arrays import FloatArray
from device.recognition.calibration import compute_threshold
from device.recognition.components import stack_templates
from device.recognition.gallery import Gallery
from device.recognition.recogniser import Recogniser
from device.recognition.sample import Sample
from device.storage.roster import Roster

type SamplesBySide = Mapping[Side | None, Sequence[Sample]]  # None: the operator gave no side


class EnrolmentOptions(NamedTuple):
    # The samples that must match one another, per modality and side. None: more than half.
    min_sample_count: int | None = None
    # Samples that an operator assigned to one person need only the matcher's file_enrolment_threshold.
    # Otherwise they need the threshold that grants access.
    is_operator_labelled: bool = False
    # If the person has references in the modality: add matching ones, add the other side, or replace them.
    on_existing: OnExisting = "match"
    keeps_other_side: bool = True  # if only one side is replaced
    new_person_id: str | None = None  # None: random
    consent: str | None = None  # None: unchanged
    # Nobody chose this person by name. So they are not made the administrator, nor enrolled after a removal.
    is_bulk: bool = False
    actor: str | None = None  # None: the roster's


class EnrolmentResult(NamedTuple):
    person: Person
    stored_samples: dict[Sample, Side | None]  # each as it was passed, with the side recorded for it
    failures: dict[Side | None, EnrolmentError]  # of the sides that were not stored


def enrol_samples(
    galleries: GalleryCache,
    name: str | None,
    samples: Mapping[Modality, Sequence[Sample]],
    options: EnrolmentOptions,
) -> EnrolmentResult:
    """Store the largest consistent set of samples of each modality and side, in one transaction.

    With `name=None`, the new person is named "Person N".
    """
    roster = galleries.roster
    with galleries.lock_galleries(samples, write=True) as locked_galleries:
        person = _save_person(roster, name, samples, options)
        stored_samples: dict[Sample, Side | None] = {}
        for gallery, modality_samples in zip(locked_galleries, samples.values(), strict=True):
            sides = dict.fromkeys([sample.side for sample in modality_samples] or [None])
            by_side = {side: [each for each in modality_samples if each.side == side] for side in sides}
            result = _enrol_modality(roster, gallery, person, by_side, options)
            for error in result.failures.values():
                raise error
            stored_samples |= result.stored_samples
    return EnrolmentResult(person, stored_samples, {})


def add_biometrics(
    galleries: GalleryCache,
    person_id: str,
    samples: Mapping[Modality, Sequence[Sample]],
    options: EnrolmentOptions,
) -> Person:
    """Change a person's references, in one transaction. With "other-side", a stored side may match too."""
    with galleries.lock_galleries(samples, write=True):
        if not (person := galleries.roster.find_by_id(person_id)):
            raise EnrolmentError("the person who was to be enrolled has been removed")
        if options.on_existing != "other-side":
            return enrol_samples(galleries, person.name, samples, options).person
        try:
            return enrol_samples(
                galleries, person.name, samples, options._replace(on_existing="match")
            ).person
        except EnrolmentError:
            stored = (read_samples(galleries.roster, modality, person_id) for modality in samples)
            if any({sample.side for sample in each} >= set(Side) for each in stored):
                raise
        return enrol_samples(galleries, person.name, samples, options).person


def enrol_sides(
    galleries: GalleryCache, name: str, modality: Modality, samples: SamplesBySide, options: EnrolmentOptions
) -> EnrolmentResult:
    """Store each side's largest consistent set of samples, in one transaction. Raise if every side fails."""
    roster = galleries.roster
    with galleries.lock_galleries([modality], write=True) as [gallery]:
        advice = format_upgrade_advice(roster, name) if any(samples) else None
        if options.is_bulk and _is_removed(roster, name, modality, samples, options):
            raise EnrolmentError(f"one side was removed; {advice}") if advice else RemovedPersonError()
        person = _save_person(roster, name, [modality], options)
        result = _enrol_modality(roster, gallery, person, samples, options)
        for error in result.failures.values():
            # Storing only the other side would again leave one person under two names.
            if advice and isinstance(error, DuplicateEnrolmentError):
                raise DuplicateEnrolmentError(f"{error}; {advice}")
        if not result.stored_samples:
            reasons = (f"{side}: {error}" if side else str(error) for side, error in result.failures.items())
            raise EnrolmentError("; ".join(reasons))
    return result


def _enrol_modality(
    roster: Roster, gallery: Gallery, person: Person, samples: SamplesBySide, options: EnrolmentOptions
) -> EnrolmentResult:
    recogniser, modality = gallery.recogniser, gallery.recogniser.model.modality
    is_replacing, is_other_side = options.on_existing == "replace", options.on_existing == "other-side"
    old = _read_old_references(roster, person, modality, is_replacing=is_replacing)
    is_discarding_all = is_replacing and not (any(samples) and options.keeps_other_side)
    stored = [] if is_discarding_all else decode_samples(old, recogniser.model.preprocessor.kind)

    originals: dict[Sample, Sample] = {}
    new: dict[Side | None, list[Reference]] = {}
    failures: dict[Side | None, EnrolmentError] = {}
    for side, side_samples in samples.items():
        labelled = assign_sides(side_samples, side, stored, is_other_side=is_other_side)
        originals.update(zip(labelled, side_samples, strict=True))
        try:
            new[side] = _select_references(roster, gallery, person, labelled, options)
        except EnrolmentError as error:
            failures[side] = error

    retained = select_retained_samples(stored, new) if is_replacing else stored
    references = extract_references(recogniser, retained)
    if references and not is_replacing:
        failures |= _find_mismatches(recogniser, new, references, options)

    stored_samples: dict[Sample, Side | None] = {}
    for side in [side for side in new if side not in failures]:
        try:
            references = deduplicate_references(references, new[side])
            stored_samples |= {originals[each.sample]: each.sample.side for each in new[side]}
        except EnrolmentError as error:
            failures[side] = error
    if stored_samples:
        replace_references(roster, person, recogniser.model, old, references, keep_unusable=not is_replacing)
        detail = f"{modality}, {len(stored_samples)} samples{format_side_counts(stored_samples.values())}"
        roster.log.record_change("enrolled", person, detail, options.actor)
    return EnrolmentResult(person, stored_samples, failures)


def _is_removed(
    roster: Roster, name: str, modality: Modality, samples: SamplesBySide, options: EnrolmentOptions
) -> bool:
    """The name may be someone else's by now, and the images may have been enrolled as another side."""
    person = roster.find_by_name(name)
    if person and options.on_existing == "match":
        return False
    digests = {
        compute_reference_id(modality, replace(sample, side=side).to_bytes())
        for sample in chain.from_iterable(samples.values())
        for side in (None, *Side)
    }
    if not person:
        digests.add(compute_name_digest(name))
    elif not digests.isdisjoint(_read_old_references(roster, person, modality, is_replacing=True)):
        return False  # they were enrolled again by name
    return roster.states.has_removed_digest(digests)


def _read_old_references(
    roster: Roster, person: Person, modality: Modality, *, is_replacing: bool
) -> References:
    try:
        return roster.references.read_references(person.id, modality)
    except DamagedRecordError as error:
        if roster.site.is_member():  # a replacement could not revoke the other doors' copies
            raise EnrolmentError(
                f"the stored {modality} references are damaged; run `device check`"
            ) from error
        if is_replacing:
            return {}
        raise EnrolmentError(f"the stored {modality} references are damaged; use --replace") from error


def _select_references(
    roster: Roster, gallery: Gallery, person: Person, samples: Sequence[Sample], options: EnrolmentOptions
) -> list[Reference]:
    """Return the largest consistent set of one side's samples, unless it is too small or someone else's."""
    recogniser, modality = gallery.recogniser, gallery.recogniser.model.modality
    if not 0 < len(samples) <= MAX_SAMPLE_COUNT:
        raise EnrolmentError(f"an enrolment takes 1 to {MAX_SAMPLE_COUNT} usable images, not {len(samples)}")
    threshold = _get_threshold(recogniser, options)
    new = _select_largest_cluster(recogniser, extract_references(recogniser, samples), threshold)
    if len(new) < (options.min_sample_count or len(samples) // 2 + 1):
        raise EnrolmentError(f"the images do not match one another; they must all show the same {modality}")
    retry_after_quarantine(lambda: check_duplicate_enrolment(roster, gallery, person, new))
    return new


def _find_mismatches(
    recogniser: Recogniser,
    new: Mapping[Side | None, Sequence[Reference]],
    old: Sequence[Reference],
    options: EnrolmentOptions,
) -> dict[Side | None, EnrolmentError]:
    """Return an error for each side of `new` that may not be added to `old`."""
    threshold, modality = _get_threshold(recogniser, options), recogniser.model.modality
    is_match = {side: _compare_references(recogniser, new[side], old).max() >= threshold for side in new}
    stored = [reference.sample for reference in old]
    errors = {}
    for side in list_rejected_sides(is_match, stored, is_other_side=options.on_existing == "other-side"):
        is_side_stored = side and any(sample.side == side for sample in stored)
        flags = "--replace" if is_side_stored else "--other-side or --replace"
        errors[side] = EnrolmentError(
            f"that name is enrolled with a different {modality}: choose another name, or use {flags}"
        )
    return errors


def _get_threshold(recogniser: Recogniser, options: EnrolmentOptions) -> float:
    if options.is_operator_labelled:
        return recogniser.matcher.file_enrolment_threshold
    return compute_threshold(recogniser.model.calibration.target_fpir, 1)


def _save_person(
    roster: Roster, name: str | None, modalities: Iterable[Modality], options: EnrolmentOptions
) -> Person:
    name = _generate_name(roster) if name is None else name
    person = roster.find_by_name(name)
    changes: dict[str, Any] = {
        "modalities": tuple(sorted({*modalities, *(person.modalities if person else ())}))
    }
    if options.consent is not None:
        changes["consent"] = options.consent
    if person:
        return edit_person(roster, person, changes)
    is_administrator = not options.is_bulk and roster.is_unused()
    return create_person(roster, name, options.new_person_id, administrator=is_administrator, **changes)


def _generate_name(roster: Roster) -> str:
    """Count removed people too, so that no number is used twice."""
    numbers = count(roster.states.count_states() + 1)
    return next(name for number in numbers if not roster.find_by_name(name := f"Person {number}"))


def _compare_references(
    recogniser: Recogniser, probes: Sequence[Reference], references: Sequence[Reference]
) -> FloatArray:
    templates, names = stack_templates([each.template for each in references]), [""] * len(references)
    return np.array([recogniser.compare_templates(each.features, templates, names).values for each in probes])


def _select_largest_cluster(
    recogniser: Recogniser, references: list[Reference], threshold: float
) -> list[Reference]:
    """Return the largest connected component of the match graph, so that poses may vary along a chain."""
    adjacency = _compare_references(recogniser, references, references) >= threshold
    adjacency |= adjacency.T | np.eye(len(references), dtype=bool)
    is_selected = max(np.linalg.matrix_power(adjacency, len(references)), key=np.count_nonzero)
    return list(compress(references, is_selected))

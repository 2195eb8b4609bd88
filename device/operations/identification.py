"""Identifying one image, without presentation attack detection."""

from datetime import date
from typing import Any, Literal

from msgspec import Struct

from device.access.authorization import check_validity
from device.domain.denial import DenialReason, format_denial
from device.domain.errors import EarisError
from device.domain.modality import Modality
from device.operations.gallery_cache import GalleryCache
from device.recognition.acquisition import ImageSource, Rejection, acquire_samples
from device.recognition.sample import Sample
from device.storage.roster import Roster


class Answer(Struct, frozen=True, kw_only=True):
    """A line of `device identify --json`. It is truthy only when granted, so that `if answer:` is safe."""

    decision: Literal["granted", "denied", "retake", "error"]
    person: str | None = None  # None unless granted
    candidate: str | None = None  # the highest-scoring person, even for an impostor
    score: float | None = None  # -log10(FMR)
    stage: Literal["distance", "svm"] | None = None
    reason: str
    reason_code: DenialReason | None = None  # None unless denied
    # Of the eye or ear that decided, or that needs a retake. None if none was found.
    quality: dict[str, float] | None = None
    boundaries: dict[str, dict[str, float]] | None = None  # ellipses in the image's pixels

    def __bool__(self) -> bool:
        return self.decision == "granted"


def identify_image(
    galleries: GalleryCache, modality: Modality, image: ImageSource, target_fpir: float | None, today: date
) -> Answer:
    samples = acquire_samples(galleries.get_recogniser(modality).preprocessor, image)
    if isinstance(samples, Rejection):
        if samples.kind == "unreadable":
            return Answer(decision="error", reason=str(samples))
        return Answer(decision="retake", reason=samples.reason, **_describe_sample(samples))
    candidate = galleries.identify_samples(modality, samples, target_fpir)
    if candidate is None:
        reason, code = f"nobody's {modality} is enrolled", DenialReason.NOBODY_ENROLLED
        return Answer(decision="denied", reason=reason, reason_code=code, **_describe_sample(samples[0]))
    person, match, sample = candidate
    denial: DenialReason | None
    if not match.is_match:
        denial = match.guard_reason or DenialReason.NO_MATCH
        reason = f"no match: needs a score of {match.threshold:.1f}"
        reason += f"; {format_denial(denial)}" if match.guard_reason else ""
    elif denial := check_validity(person, today):
        reason = format_denial(denial, person)
    else:
        reason = "matched, with no liveness check"
    return Answer(
        decision="denied" if denial else "granted",
        person=None if denial else person.name,
        candidate=person.name,
        score=match.score,
        stage=match.stage,
        reason=reason,
        reason_code=denial,
        **_describe_sample(sample),
    )


def _describe_sample(sample: Sample | Rejection) -> dict[str, Any]:
    def round_values(values: dict[str, float]) -> dict[str, float]:
        return {name: round(value, 2) for name, value in values.items()}

    boundaries = {name: round_values(outline._asdict()) for name, outline in (sample.outlines or {}).items()}
    return {"quality": round_values(sample.measures or {}) or None, "boundaries": boundaries or None}


def resolve_modality(roster: Roster, modality: Modality | None) -> Modality:
    """Return `modality` if given, else the one with people enrolled, else that of the newest model."""
    if modality:
        return Modality(modality)
    enrolled = [each for each in Modality if roster.references.has_references(each)]
    if len(enrolled) > 1:
        if roster.models.list_models(Modality.EAR)[0].is_starter:
            return Modality.IRIS  # ears that a merge brings to an iris door must not break its commands
        raise EarisError("both irises and ears are enrolled: say which the images show, with --modality")
    return enrolled[0] if enrolled else roster.models.get_last_installed_modality()

"""An evaluation's results. Paths are relative to the dataset.

The JSON is a released format. A field's key is its `field(name=)` if it has one, else its attribute name.
"""

import json
from typing import Any

import msgspec
from msgspec import Struct, field

from device.domain.modality import Modality
from trainer.evaluation.metrics import Rate

FORMAT_VERSION = 1


class VerificationRates(Struct, frozen=True):
    """1:1: each probe against each enrolled identity, at one threshold."""

    fmr: Rate = field(name="false_matches")
    fnmr: Rate = field(name="false_non_matches")


class IdentificationRates(Struct, frozen=True):
    """1:N: each probe against the whole gallery, at the threshold for `target_fpir`."""

    target_fpir: float = field(name="stranger_rate")
    fnir: Rate = field(name="missed")
    fpir: Rate = field(name="strangers_let_in")
    misidentification_rate: Rate = field(name="wrong_name")  # mated probes accepted as another identity


class VerificationPoint(Struct, frozen=True):
    """The rates of ISO/IEC 19795-1 at the lowest threshold whose measured FMR is at most `fixed_fmr`."""

    fixed_fmr: float | None  # None: the threshold of the EER
    threshold: float
    fmr: Rate
    fnmr: Rate  # among the completed comparisons
    gfrr: Rate  # also counts the failures to acquire and to enrol


class IdentificationPoint(Struct, frozen=True):
    """The rates at the lowest threshold whose measured FPIR is at most `fixed_fpir`."""

    fixed_fpir: float
    threshold: float
    fpir: Rate
    fnir: Rate  # at rank 1


class Difference(Struct, frozen=True):
    """The first system's error rate less the second's, with a 95% interval from the paired bootstrap."""

    first: str
    second: str
    metric: str
    difference: float
    lower_bound: float = field(name="low")
    upper_bound: float = field(name="high")
    p_value: float


class Histogram(Struct, frozen=True):
    edges: list[float]
    mated_counts: list[int] = field(name="genuine")
    non_mated_counts: list[int] = field(name="impostor")


class ScoredPair(Struct, frozen=True):
    score: float
    probe_path: str = field(name="probe")
    reference_path: str = field(name="enrolled")


class SystemResult(Struct, frozen=True):
    name: str
    parameters: dict[str, Any]
    template_bytes: int | None  # None for a score file, as are the other costs
    cmc: list[Rate]  # at rank 1, 2, ...; empty if the pairs allow no search
    eer: float
    at_eer: VerificationRates
    det: list[VerificationRates]
    identification: IdentificationRates | None = field(name="door")  # at the model's target; None: closed set
    identification_curve: list[IdentificationRates] = field(name="door_curve")
    histogram: Histogram
    failure_to_acquire_rate: Rate = field(name="refused")  # among the probes
    rejection_reasons: dict[str, str] = field(name="refusals")  # by path, among all images
    svm_rate: Rate | None = field(name="by_svm")  # probes whose search reached an SVM
    training_seconds: float | None = field(name="fit_seconds")
    matching_ms: float | None = field(name="match_ms")
    worst_mated: list[ScoredPair] = field(name="worst_genuine")
    worst_non_mated: list[ScoredPair] = field(name="worst_impostor")
    is_distance: bool  # if so, a score or threshold is lower for a better match
    at_fixed_fmr: list[VerificationPoint]  # the first is at the EER
    at_fixed_fpir: list[IdentificationPoint]
    failure_to_enrol_rate: Rate = field(name="failure_to_enrol")  # identities with no usable reference

    @property
    def sign(self) -> int:
        """The factor that turns a reported score into a similarity."""
        return -1 if self.is_distance else 1


class SweepResult(Struct, frozen=True):
    parameter: str
    results: list[SystemResult]


class LabelCheck(Struct, frozen=True):
    """The `LabelFaults` that one system found."""

    system_name: str = field(name="found_by")
    image_count: int = field(name="images_checked")  # 0 if the check was inconclusive
    duplicate_identities: list[tuple[str, str]] = field(name="twins")
    mislabelled_images: list[tuple[str, str | None]] = field(name="strays")
    caveats: list[str]  # why further faults may exist

    @property
    def is_clear(self) -> bool:
        return not (self.duplicate_identities or self.mislabelled_images or self.caveats)


class Evaluation(Struct, frozen=True):
    format_version: int = field(name="format")
    dataset_name: str = field(name="dataset")
    modality: Modality | None  # None: score files alone do not tell
    identity_count: int = field(name="identities")
    image_count: int = field(name="images")
    protocol: str
    fold_count: int = field(name="folds")
    seed: int
    results: list[SystemResult]
    sweeps: list[SweepResult]
    label_check: LabelCheck | None = field(name="label_faults")
    notes: list[str]
    warnings: list[str]
    differences: list[Difference]
    versions: dict[str, str]

    def to_json(self) -> str:
        # Unlike msgspec's encoder, json can write the surrogates of a file name that is not UTF-8.
        return json.dumps(msgspec.to_builtins(self), indent=1)

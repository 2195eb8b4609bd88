"""Running identification and verification trials through the device's own `Gallery`."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from device.domain.errors import DatasetError
from device.recognition.acquisition import Rejection
from device.recognition.arrays import BoolArray, FloatArray, TemplateArray
from device.recognition.components import stack_templates
from device.recognition.dataset import Dataset
from device.recognition.gallery import CandidateList, Match
from device.recognition.model import Model
from device.recognition.pattern_guard.guarded_gallery import create_gallery
from device.recognition.recogniser import Recogniser
from device.recognition.sample import Sample
from trainer.encoding import EncodedSamples
from trainer.evaluation.metrics import compute_rank
from trainer.evaluation.protocols import Fold
from trainer.evaluation.timing import CpuTimer
from trainer.samples import LabelledSamples
from trainer.similarity_matrix import PROBE_BLOCK_SIZE, compute_similarity_matrix


class Comparison(NamedTuple):
    """The 1:1 score of a probe against one reference."""

    score: float
    probe_path: Path
    reference_path: Path


@dataclass(frozen=True)
class Trial:
    """The outcome of one probe. The defaults describe a failure to acquire."""

    path: Path
    identity: str
    is_mated: bool  # whether the protocol enrols the probe's identity
    is_acquired: bool = False
    rank: float = math.inf  # of the probe's identity
    # The top candidate's score, less log10(gallery size): it is accepted if target_fpir >= 10**-search_score.
    # For a score file, it is the highest score.
    search_score: float = -math.inf
    has_svm_score: bool = False
    search_seconds: float | None = None
    best_mated: Comparison | None = None
    best_non_mated: Comparison | None = None
    # The best 1:1 score of each other identity.
    non_mated_scores: FloatArray = field(default_factory=lambda: np.zeros(0, np.float32))
    enrolled_identities: tuple[str, ...] = ()  # those other than `identity` are in that order


class FoldResult(NamedTuple):
    trials: list[Trial]
    rejections: dict[Path, Rejection]  # of the whole dataset
    training_seconds: float
    model: Model | None


class Probe(NamedTuple):
    path: Path
    identity: str
    is_mated: bool
    sample: Sample | None  # None: the image was rejected


class ReferenceSet:
    """The references of a fold, ordered by identity. It turns a probe's 1:1 scores into a trial."""

    def __init__(self, references: Dataset) -> None:
        self.identities = tuple(references)
        self.labels_by_name = {name: label for label, name in enumerate(references)}
        self.paths = [path for paths in references.values() for path in paths]
        self._labels = np.repeat(np.arange(len(references)), list(map(len, references.values())))
        self._first_rows = np.unique(self._labels, return_index=True)[1]

    def build_trial(self, probe: Probe, scores: FloatArray, search_scores: FloatArray | None = None) -> Trial:
        """Rank by each identity's `search_scores`, if any, and then by `scores`, one for each of `paths`."""
        identity_scores = np.maximum.reduceat(scores, self._first_rows)
        label = self.labels_by_name.get(probe.identity)  # None also if all of its references were rejected
        is_mated_reference = self._labels == label
        ranked_scores = identity_scores if search_scores is None else search_scores
        return Trial(
            probe.path,
            probe.identity,
            probe.is_mated,
            is_acquired=True,
            rank=math.inf if label is None else compute_rank(label, ranked_scores, identity_scores),
            search_score=float(identity_scores.max()),
            best_mated=self._find_best_comparison(probe.path, scores, is_mated_reference),
            best_non_mated=self._find_best_comparison(probe.path, scores, ~is_mated_reference),
            non_mated_scores=identity_scores[~is_mated_reference[self._first_rows]],
            enrolled_identities=self.identities,
        )

    def _find_best_comparison(
        self, probe_path: Path, scores: FloatArray, is_eligible: BoolArray
    ) -> Comparison | None:
        eligible_scores = np.where(is_eligible, scores, -np.inf)
        row = int(eligible_scores.argmax())
        if eligible_scores[row] == -np.inf:
            return None
        return Comparison(float(scores[row]), probe_path, self.paths[row])


class TrialRunner:
    """Enrols `references`, of which there must be at least one, and presents probes to them."""

    def __init__(
        self, recogniser: Recogniser, references: LabelledSamples, templates: TemplateArray | None = None
    ) -> None:
        """`templates` are those of `references`, if they have been encoded already."""
        if templates is None:
            templates = stack_templates(list(map(recogniser.encode_sample, references.samples)))
        templates_by_path = {
            path: row.tobytes() for path, row in zip(references.paths, templates, strict=True)
        }
        groups = references.group_by_identity()
        self._recogniser = recogniser
        self._gallery = create_gallery(recogniser, lambda name: groups[name].samples)
        for name, group in groups.items():
            self._gallery.add_templates(name, [templates_by_path[path] for path in group.paths])
        self._references = ReferenceSet({name: group.paths for name, group in groups.items()})
        self._templates = stack_templates([templates_by_path[path] for path in self._references.paths])
        self._names = [name for group in groups.values() for name in group.names]

    def run_trials(self, probes: Iterable[Probe]) -> list[Trial]:
        blocks = batched(probes, PROBE_BLOCK_SIZE, strict=False)
        return [trial for block in blocks for trial in self._run_block(block)]

    def _run_block(self, probes: Sequence[Probe]) -> Iterator[Trial]:
        searches = [self._search_gallery(probe.sample) for probe in probes if probe.sample]
        similarity = compute_similarity_matrix(
            self._recogniser.matcher, [features for features, _, _ in searches], self._templates
        )
        rows = zip(searches, similarity, strict=True)
        for probe in probes:
            if not probe.sample:
                yield Trial(probe.path, probe.identity, probe.is_mated)
                continue
            (features, match, search_seconds), row = next(rows)
            scores = self._recogniser.score_similarity(features, self._templates, self._names, row).values
            # The search gives one score to all that it rules out, so 1:1 scores break its ties.
            search_scores = self._score_identities(match.candidate_list)
            yield replace(
                self._references.build_trial(probe, scores.astype(np.float32), search_scores),
                search_score=match.score - math.log10(len(self._gallery)),
                has_svm_score=bool(match.candidate_list.scores.is_svm_score.any()),
                search_seconds=search_seconds,
            )

    def _search_gallery(self, sample: Sample) -> tuple[Any, Match, float]:
        """Return the sample's features, its best match, and the CPU time of computing both."""
        with CpuTimer() as timer:
            features = self._recogniser.matcher.extract_features(sample)
            match = self._gallery.identify_probe(sample, features)
        assert match, "the gallery is not empty"
        return features, match, timer.elapsed_seconds

    def _score_identities(self, candidates: CandidateList) -> FloatArray:
        """Return each identity's best score in the search, or -inf if preselection dropped it."""
        scores = np.full(len(self._references.labels_by_name), -np.inf)
        labels = [self._references.labels_by_name[name] for name in candidates.names]
        np.maximum.at(scores, labels, candidates.scores.values)
        return scores


def list_probes(fold: Fold, labelled: LabelledSamples) -> list[Probe]:
    """Return the probes of `fold`, each with its sample if `labelled` has one."""
    samples = dict(zip(labelled.paths, labelled.samples, strict=True))
    return [
        Probe(path, identity, identity in fold.references, samples.get(path))
        for identity, paths in fold.probes.items()
        for path in paths
    ]


def check_references(references: LabelledSamples) -> None:
    if not len(references):
        raise DatasetError("every reference image was rejected; is --modality right?")


def run_model_trials(references: EncodedSamples, probes: Sequence[Probe]) -> list[Trial]:
    model, labelled, templates = references
    return TrialRunner(Recogniser(model), labelled, templates).run_trials(probes)

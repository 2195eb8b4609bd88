"""The 1:1 comparisons of one system, as columns."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from device.recognition.arrays import BoolArray, FloatArray
from device.recognition.dataset import Dataset
from trainer.evaluation.trials import Trial

type IndexColumn = NDArray[np.signedinteger[Any]]  # int32 where there is an index for each comparison


class Comparisons(NamedTuple):
    """Each comparison is of one of the probes with one of the references. A failed one scores -inf."""

    probe_paths: Sequence[Path]
    probe_identities: Sequence[str]
    reference_paths: Sequence[Path] | None  # None: a reference is an identity, scored by its best template
    reference_identities: Sequence[str]
    probe_indices: IndexColumn
    reference_indices: IndexColumn
    is_mated: BoolArray
    scores: FloatArray

    @property
    def is_completed_non_mated(self) -> BoolArray:
        """The comparisons that count in the FMR."""
        return np.asarray(~self.is_mated & (self.scores > -np.inf))


def collect_trial_comparisons(trials: Sequence[Trial]) -> Comparisons:
    """Return each probe's comparison with each enrolled identity, the mated one first."""
    labels: dict[str, int] = {}

    @cache  # a fold's trials share one tuple
    def get_labels(identities: tuple[str, ...]) -> IndexColumn:
        return np.array([labels.setdefault(name, len(labels)) for name in identities], np.int32)

    own_labels = get_labels(tuple(trial.identity for trial in trials))
    references, scores = [], []
    for index, trial in enumerate(trials):
        if trial.is_mated:
            references.append(own_labels[index : index + 1])
            mated_score = trial.best_mated.score if trial.best_mated else -np.inf
            scores.append(np.array([mated_score], trial.non_mated_scores.dtype))
        enrolled_labels = get_labels(trial.enrolled_identities)
        references.append(enrolled_labels[enrolled_labels != own_labels[index]])
        scores.append(trial.non_mated_scores)
    counts = [trial.is_mated + len(trial.non_mated_scores) for trial in trials]
    probe_indices = np.repeat(np.arange(len(trials), dtype=np.int32), counts)
    reference_indices = np.concatenate(references)
    return Comparisons(
        [trial.path for trial in trials],
        [trial.identity for trial in trials],
        None,
        list(labels),
        probe_indices,
        reference_indices,
        own_labels[probe_indices] == reference_indices,
        np.concatenate(scores),
    )


def collect_pair_comparisons(
    dataset: Dataset, probe_indices: IndexColumn, reference_indices: IndexColumn, scores: FloatArray
) -> Comparisons:
    """Return the comparisons of pairs of images, which are indexed in the order of `dataset`."""
    paths = [path for paths in dataset.values() for path in paths]
    identities = [name for name, paths in dataset.items() for _ in paths]
    labels = np.unique(identities, return_inverse=True)[1].astype(np.int32)
    is_mated = labels[probe_indices] == labels[reference_indices]
    return Comparisons(
        paths, identities, paths, identities, probe_indices, reference_indices, is_mated, scores
    )

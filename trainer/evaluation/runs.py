"""Running each kind of system under a protocol."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import batched, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from device.domain.errors import DatasetError
from device.recognition.acquisition import Rejection
from device.recognition.dataset import Dataset
from device.recognition.model import Model
from trainer.encoding import EncodedSamples
from trainer.evaluation.pair_table import MissingPairError, PairTable, replay_fold
from trainer.evaluation.protocols import Fold, Protocol
from trainer.evaluation.score_files import ScoreFile
from trainer.evaluation.trials import FoldResult, Trial, check_references, list_probes, run_model_trials
from trainer.pair_scores import score_pairs
from trainer.parallel import WorkerPool
from trainer.similarity_matrix import PROBE_BLOCK_SIZE

if TYPE_CHECKING:
    from trainer.recipes.recipe import Recipe

PROBES_PER_TASK = 2 * PROBE_BLOCK_SIZE


class SystemRun(NamedTuple):
    name: str
    model: Model | None  # a recipe's is that of the first fold; None: a score file
    fold_results: list[FoldResult]  # empty if the pairs allow no search
    rejections: Mapping[Path, Rejection]
    is_distance: bool = False

    def list_trials(self) -> list[Trial]:
        return [trial for result in self.fold_results for trial in result.trials]


def run_recipes(
    recipes: Sequence[Recipe], dataset: Dataset, folds: Sequence[Fold], seed: int, pool: WorkerPool
) -> Iterator[SystemRun]:
    """Yield each recipe's run as soon as its folds finish, which bounds the memory of a sweep."""
    from trainer.evaluation.folds import run_fold  # only recipes need scikit-learn, which is slow to import

    tasks = (
        partial(run_fold, recipe, fold, dataset, seed, return_model=fold is folds[0])
        for recipe in recipes
        for fold in folds
    )
    completed = pool.run_tasks(tasks, len(recipes) * len(folds), "evaluating")
    for recipe in recipes:
        results = list(islice(completed, len(folds)))
        rejections = {path: rejection for result in results for path, rejection in result.rejections.items()}
        yield SystemRun(recipe.name, results[0].model, results, rejections)
    next(completed, None)  # exhausts the generator, so that joblib and the progress bar shut down


def run_model(
    name: str,
    encoded: EncodedSamples,
    rejections: dict[Path, Rejection],
    folds: Sequence[Fold],
    pool: WorkerPool,
) -> SystemRun:
    """Nothing is fitted, so a fold's probes are shared among the workers."""
    tasks, task_counts = [], []
    for fold in folds:
        references = encoded.select_paths({path for paths in fold.references.values() for path in paths})
        check_references(references.labelled)
        batches = list(batched(list_probes(fold, encoded.labelled), PROBES_PER_TASK, strict=False))
        tasks += [partial(run_model_trials, references, batch) for batch in batches]
        task_counts.append(len(batches))
    completed = iter(list(pool.run_tasks(tasks, len(tasks), "evaluating")))
    results = [
        FoldResult([trial for trials in islice(completed, count) for trial in trials], rejections, 0.0, None)
        for count in task_counts
    ]
    return SystemRun(name, encoded.model, results, rejections)


def run_score_file(file: ScoreFile, dataset: Dataset, protocol: Protocol, folds: Sequence[Fold]) -> SystemRun:
    image_indices = _index_images(dataset)
    rejections = {
        path: Rejection("low_quality", "no score in the file", path)
        for path, index in image_indices.items()
        if not file.table.is_image_acquired[index]
    }
    try:
        results = [
            FoldResult(replay_fold(file.table, fold, image_indices), rejections, 0.0, None) for fold in folds
        ]
    except MissingPairError as error:
        if not protocol.compares_all_pairs:
            raise DatasetError(
                f"{file.name} has {error}, which --protocol {protocol.kind} compares; use --protocol pairs=1"
            ) from error
        results = []
    return SystemRun(file.name, None, results, rejections, file.is_distance)


def build_pair_table(encoded: EncodedSamples, dataset: Dataset, pool: WorkerPool) -> PairTable:
    """Score every pair, as `trainer score` does."""
    if len(encoded.labelled) < 2:
        raise DatasetError("fewer than 2 images are usable; is the model's modality right?")
    image_indices = _index_images(dataset)
    indices = np.array([image_indices[path] for path in encoded.labelled.paths], np.int32)
    probe_rows, reference_rows = np.triu_indices(len(indices), 1)
    scores = np.concatenate(list(score_pairs(encoded, pool)), dtype=np.float32)
    return PairTable(len(image_indices), indices[probe_rows], indices[reference_rows], scores)


def _index_images(dataset: Dataset) -> dict[Path, int]:
    return {path: index for index, path in enumerate(path for paths in dataset.values() for path in paths)}

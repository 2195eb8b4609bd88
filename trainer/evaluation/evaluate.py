"""Running every system under test, and comparing them."""

import math
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from device.domain.errors import EarisError
from device.recognition.dataset import Dataset
from trainer.encoding import EncodedSamples, encode_dataset
from trainer.evaluation.bias import check_training_overlap
from trainer.evaluation.bootstrap import SubjectBootstrap, compare_systems
from trainer.evaluation.comparisons import (
    Comparisons,
    IndexColumn,
    collect_pair_comparisons,
    collect_trial_comparisons,
)
from trainer.evaluation.label_check import check_labels
from trainer.evaluation.pair_table import PairTable, select_common_pairs
from trainer.evaluation.protocols import Protocol
from trainer.evaluation.results import (
    FORMAT_VERSION,
    Difference,
    Evaluation,
    LabelCheck,
    SweepResult,
    SystemResult,
)
from trainer.evaluation.runs import SystemRun, build_pair_table, run_model, run_recipes, run_score_file
from trainer.evaluation.score_csv import MAX_PAIR_COUNT
from trainer.evaluation.summary import summarise_run
from trainer.evaluation.systems import Systems
from trainer.parallel import WorkerPool
from trainer.progress import log
from trainer.versions import list_reported_versions


class Measurement(NamedTuple):
    """One system's result, with the raw scores that it summarises."""

    result: SystemResult
    run: SystemRun
    comparisons: Comparisons


def evaluate_systems(
    dataset_name: str,
    root: Path,
    dataset: Dataset,
    protocol: Protocol,
    systems: Systems,
    seed: int,
    pool: WorkerPool,
) -> tuple[Evaluation, list[Measurement]]:
    """Evaluate `systems` on `dataset`, whose paths are below `root`."""
    evaluator = _Evaluator(root, dataset, protocol, systems, seed, pool)
    recipe_measurements, sweeps = evaluator.measure_recipes()
    measurements = [*recipe_measurements, *evaluator.measure_fitted_systems()]
    evaluation = Evaluation(
        format_version=FORMAT_VERSION,
        dataset_name=dataset_name,
        modality=systems.modality,
        identity_count=len(dataset),
        image_count=sum(map(len, dataset.values())),
        protocol=str(protocol),
        fold_count=len(evaluator.folds),
        seed=seed,
        results=[measurement.result for measurement in measurements],
        sweeps=sweeps,
        label_check=evaluator.check_labels(measurements),
        notes=evaluator.notes,
        warnings=evaluator.warnings,
        differences=_compute_differences(measurements, dataset, seed),
        versions=list_reported_versions(),
    )
    return evaluation, measurements


class _Evaluator:
    def __init__(
        self, root: Path, dataset: Dataset, protocol: Protocol, systems: Systems, seed: int, pool: WorkerPool
    ) -> None:
        if protocol.compares_all_pairs:
            _check_pairs_protocol(systems, dataset)
        self._root, self._dataset, self._protocol = root, dataset, protocol
        self._systems, self._seed, self._pool = systems, seed, pool
        self._encoded_by_name: dict[str, EncodedSamples] = {}
        self.folds = protocol.build_folds(dataset)
        self.notes = [note for file in systems.score_files for note in file.notes]
        self.warnings = [warning for file in systems.score_files for warning in file.warnings]

    def measure_recipes(self) -> tuple[list[Measurement], list[SweepResult]]:
        named, sweeps = self._systems.recipes, self._systems.sweeps
        recipes = list(dict.fromkeys(chain(named, *(sweep.recipes for sweep in sweeps))))
        if not recipes:
            return [], []
        log.info("evaluating: %d x %d runs (recipes x folds)", len(recipes), len(self.folds))
        runs = run_recipes(recipes, self._dataset, self.folds, self._seed, self._pool)
        measurements, results = [], {}
        for recipe, run in zip(recipes, runs, strict=True):
            measurement = self._measure_trials(run)
            results[recipe] = measurement.result
            if recipe in named:  # a sweep's raw scores are dropped, which bounds its memory
                measurements.append(measurement)
                self.warnings += recipe.list_warnings(run.model.matcher) if run.model else []
        return measurements, [SweepResult(name, [results[each] for each in group]) for name, group in sweeps]

    def measure_fitted_systems(self) -> list[Measurement]:
        """Measure the exported models, then the score files."""
        runs, tables = [], []
        for system in self._systems.models:
            log.info("evaluating %s", system.name)
            encoded, rejections = encode_dataset(system.model, self._dataset, self._pool)
            self._encoded_by_name[system.name] = encoded
            notes, warnings = check_training_overlap(system, self._dataset, encoded.labelled)
            self.notes += notes
            self.warnings += warnings
            runs.append(run_model(system.name, encoded, rejections, self.folds, self._pool))
            if self._protocol.compares_all_pairs:
                tables.append(build_pair_table(encoded, self._dataset, self._pool))
        for file in self._systems.score_files:
            runs.append(run_score_file(file, self._dataset, self._protocol, self.folds))
            tables.append(file.table)
            if self.folds and not runs[-1].fold_results:
                self.notes.append(f"{file.name} lists too few pairs to measure identification.")
        if not self._protocol.compares_all_pairs:
            return list(map(self._measure_trials, runs))
        pairs = self._select_pairs(tables)
        return [
            self._measure_run(run, collect_pair_comparisons(self._dataset, *pairs, table.get_scores(*pairs)))
            for run, table in zip(runs, tables, strict=True)
        ]

    def check_labels(self, measurements: Sequence[Measurement]) -> LabelCheck | None:
        """Use the model with the lowest EER. Return None if there are only score files."""
        candidates = [(result.eer, run.name, run.model) for result, run, _ in measurements if run.model]
        if not candidates:
            return None
        _, name, model = min(candidates, key=lambda candidate: candidate[0])
        encoded = self._encoded_by_name.get(name) or encode_dataset(model, self._dataset, self._pool)[0]
        return check_labels(name, encoded, self._root, self._pool)

    def _select_pairs(self, tables: Sequence[PairTable]) -> tuple[IndexColumn, IndexColumn]:
        probes, references, omitted_count = select_common_pairs(tables)
        if omitted_count:
            self.warnings.append(
                f"{omitted_count:,} pairs are left out, because not every system lists them; "
                f"{len(probes):,} remain."
            )
        return probes, references

    def _measure_trials(self, run: SystemRun) -> Measurement:
        return self._measure_run(run, collect_trial_comparisons(run.list_trials()))

    def _measure_run(self, run: SystemRun, comparisons: Comparisons) -> Measurement:
        return Measurement(summarise_run(run, comparisons, self.folds, self._root), run, comparisons)


def _check_pairs_protocol(systems: Systems, dataset: Dataset) -> None:
    if systems.recipes:
        raise EarisError("--protocol pairs leaves no images to fit a recipe on: use door=2, or a --model")
    pair_count = math.comb(sum(map(len, dataset.values())), 2)
    if systems.models and pair_count > MAX_PAIR_COUNT:
        raise EarisError(
            f"--protocol pairs would score {pair_count:,} pairs; the limit is {MAX_PAIR_COUNT:,}: use door=2"
        )


def _compute_differences(
    measurements: Sequence[Measurement], dataset: Dataset, seed: int
) -> list[Difference]:
    if len(measurements) < 2:
        return []
    bootstrap = SubjectBootstrap(dataset, seed)
    return compare_systems(
        [
            (result.name, bootstrap.resample_error_rates(result, comparisons, run.list_trials()))
            for result, run, comparisons in measurements
        ]
    )

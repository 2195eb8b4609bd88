"""Summarising one system's run as its result."""

import statistics
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from device.domain.errors import DatasetError
from device.recognition.components import build_matcher
from trainer.evaluation.comparisons import Comparisons
from trainer.evaluation.error_rates import IdentificationCalculator, VerificationCalculator
from trainer.evaluation.metrics import Rate, RateEstimator
from trainer.evaluation.protocols import Fold
from trainer.evaluation.results import ScoredPair, SystemResult
from trainer.evaluation.runs import SystemRun
from trainer.evaluation.trials import Comparison

CURVE_TARGET_FPIRS = [10 ** (-half_decades / 2) for half_decades in range(1, 13)]
WORST_PAIR_COUNT = 6


def summarise_run(
    run: SystemRun, comparisons: Comparisons, folds: Sequence[Fold], root: Path
) -> SystemResult:
    """Verification is measured on `comparisons`, and identification on the run's trials."""
    if not comparisons.is_completed_non_mated.any():
        raise DatasetError(f"{run.name} rejected too many images to make any non-mated comparison")
    if not comparisons.is_mated.any():
        raise DatasetError(f"{run.name} has no mated pair in common with the other systems")
    model, trials, sign = run.model, run.list_trials(), -1 if run.is_distance else 1
    verification, search = VerificationCalculator(comparisons, sign), IdentificationCalculator(trials, sign)
    at_eer = verification.compute_rates_at_eer()
    identification, identification_curve = None, []
    if model and not all(trial.is_mated for trial in trials):
        identification = search.compute_rates(model.calibration.target_fpir)
        identification_curve = list(map(search.compute_rates, CURVE_TARGET_FPIRS))
    svm_rate = training_seconds = matching_ms = None
    if search_seconds := [trial.search_seconds for trial in trials if trial.search_seconds is not None]:
        svm_rate = search.estimator.compute_rate(np.array([trial.has_svm_score for trial in trials]))
        training_seconds = statistics.mean(fold.training_seconds for fold in run.fold_results)
        matching_ms = 1000 * statistics.mean(search_seconds)
    return SystemResult(
        name=run.name,
        parameters=model.parameters if model else {},
        template_bytes=build_matcher(model.matcher).template_bytes if model else None,
        cmc=search.compute_cmc(),
        eer=(at_eer.fmr.proportion + at_eer.fnmr.proportion) / 2,
        at_eer=at_eer,
        det=verification.compute_det(),
        identification=identification,
        identification_curve=identification_curve,
        histogram=verification.compute_histogram(),
        failure_to_acquire_rate=_compute_failure_to_acquire_rate(run, comparisons),
        rejection_reasons={
            format_relative_path(path, root): rejection.reason for path, rejection in run.rejections.items()
        },
        svm_rate=svm_rate,
        training_seconds=training_seconds,
        matching_ms=matching_ms,
        worst_mated=_select_worst_pairs(_sort_worst_first(run, comparisons, is_mated=True), root, sign),
        worst_non_mated=_select_worst_pairs(_sort_worst_first(run, comparisons, is_mated=False), root, sign),
        is_distance=run.is_distance,
        at_fixed_fmr=verification.compute_operating_points(),
        at_fixed_fpir=search.compute_operating_points(),
        failure_to_enrol_rate=_compute_failure_to_enrol_rate(run, folds),
    )


def format_relative_path(path: Path, root: Path) -> str:
    return path.relative_to(root).as_posix()


def _compute_failure_to_acquire_rate(run: SystemRun, comparisons: Comparisons) -> Rate:
    if comparisons.reference_paths:
        is_failure = [path in run.rejections for path in comparisons.probe_paths]
    else:  # a recipe's preprocessor may differ between the folds
        is_failure = [not trial.is_acquired for trial in run.list_trials()]
    estimator = RateEstimator(comparisons.probe_identities, comparisons.probe_paths)
    return estimator.compute_rate(np.array(is_failure))


def _compute_failure_to_enrol_rate(run: SystemRun, folds: Sequence[Fold]) -> Rate:
    enrolments = [
        (name, all(path in result.rejections for path in paths))
        for fold, result in zip(folds, run.fold_results, strict=False)
        for name, paths in fold.references.items()
    ]
    names = [name for name, _ in enrolments]
    is_failure = np.array([is_failure for _, is_failure in enrolments], bool)
    return RateEstimator(names, list(map(Path, names))).compute_rate(is_failure)


def _sort_worst_first(run: SystemRun, comparisons: Comparisons, is_mated: bool) -> Iterator[Comparison]:
    if not comparisons.reference_paths:
        best = (trial.best_mated if is_mated else trial.best_non_mated for trial in run.list_trials())
        yield from sorted(filter(None, best), reverse=not is_mated)
        return
    rows = np.flatnonzero((comparisons.is_mated == is_mated) & (comparisons.scores > -np.inf))
    for row in rows[np.argsort(comparisons.scores[rows] * (1 if is_mated else -1))]:
        yield Comparison(
            float(comparisons.scores[row]),
            comparisons.probe_paths[comparisons.probe_indices[row]],
            comparisons.reference_paths[comparisons.reference_indices[row]],
        )


def _select_worst_pairs(worst_first: Iterable[Comparison], root: Path, sign: int) -> list[ScoredPair]:
    """Return the first WORST_PAIR_COUNT comparisons that have distinct probes."""
    pairs: dict[Path, ScoredPair] = {}
    for score, probe_path, reference_path in worst_first:
        if probe_path not in pairs:
            paths = format_relative_path(probe_path, root), format_relative_path(reference_path, root)
            pairs[probe_path] = ScoredPair(sign * score, *paths)
        if len(pairs) == WORST_PAIR_COUNT:
            break
    return list(pairs.values())

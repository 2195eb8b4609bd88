"""Running one fold: train a model, enrol the references, and present each probe."""

import logging
from functools import lru_cache
from pathlib import Path

import msgspec
import skl2onnx  # noqa: F401  (its lazy import would otherwise count as the first fold's training time)
from threadpoolctl import threadpool_limits

from device.domain.errors import DatasetError, EarisError
from device.recognition.dataset import Dataset, get_person_name
from device.recognition.model import ComponentSpec, Model
from device.recognition.recogniser import Recogniser
from trainer.evaluation.protocols import OPEN_SET_GROUP_COUNT, Fold
from trainer.evaluation.timing import CpuTimer
from trainer.evaluation.trials import FoldResult, Trial, TrialRunner, check_references, list_probes
from trainer.recipes.recipe import Recipe
from trainer.samples import PreprocessedDataset, preprocess_dataset
from trainer.splits import MIN_PERSON_COUNT, ClosedSetSplit, TooFewPeopleError, list_usable_people
from trainer.training import train_model


def run_fold(system: Recipe, fold: Fold, dataset: Dataset, seed: int, return_model: bool) -> FoldResult:
    """Run `fold` without logging, and with one BLAS thread so that CPU times are comparable."""
    logging.disable(logging.WARNING)
    try:
        with threadpool_limits(1):
            model, training_seconds = _train_system(system, fold, dataset, seed)
            preprocessed = preprocess_with_cache(dataset, model.preprocessor)
            trials = _run_trials(model, fold, preprocessed)
    except TooFewPeopleError as error:
        raise DatasetError(_describe_person_shortfall(system, dataset, seed)) from error
    except EarisError as error:
        raise type(error)(f"{system.name}, fitting on {len(fold.training)} identities: {error}") from error
    finally:
        logging.disable(logging.NOTSET)
    return FoldResult(trials, preprocessed.rejections, training_seconds, model if return_model else None)


def preprocess_with_cache(dataset: Dataset, spec: ComponentSpec) -> PreprocessedDataset:
    """Call `preprocess_dataset` once per process for all folds and recipes with the same `spec`."""
    identities = tuple((name, tuple(paths)) for name, paths in dataset.items())
    # A Dask worker outlives the command, and the images may have changed by the next one.
    modified_times = tuple(
        path.stat().st_mtime_ns for _, paths in identities for path in paths if path.exists()
    )
    return _preprocess_hashable(identities, msgspec.msgpack.encode(spec), modified_times)


@lru_cache(maxsize=2)
def _preprocess_hashable(
    identities: tuple[tuple[str, tuple[Path, ...]], ...], encoded_spec: bytes, modified_times: tuple[int, ...]
) -> PreprocessedDataset:
    dataset = {name: list(paths) for name, paths in identities}
    return preprocess_dataset(dataset, msgspec.msgpack.decode(encoded_spec, type=ComponentSpec))


def _train_system(system: Recipe, fold: Fold, dataset: Dataset, seed: int) -> tuple[Model, float]:
    """Return the model, and the CPU time of the whole export (open set) or of fitting the matcher alone."""
    timer = CpuTimer()
    if fold.is_open_set:
        with timer:
            model = train_model(fold.training, system, seed=seed)
    else:
        model = train_model(
            fold.training,
            system,
            ClosedSetSplit(),
            seed=seed,
            preprocess=lambda subset, spec: preprocess_with_cache(dataset, spec).select_images(subset),
            fit_timer=timer,
        )
    return model, timer.elapsed_seconds


def _describe_person_shortfall(system: Recipe, dataset: Dataset, seed: int) -> str:
    """Count the people that the whole dataset lacks, where the split sees only one fold's training group."""
    labelled = preprocess_with_cache(dataset, system.fit_preprocessor(dataset, seed)).labelled
    usable_people = list_usable_people(labelled)
    required_count = OPEN_SET_GROUP_COUNT * MIN_PERSON_COUNT
    remedies = []
    if len(usable_people) < required_count:
        remedies.append(f"add {required_count - len(usable_people)} more")
    # These take up positions in the groups, so with them one group could still fall short.
    if unusable_people := sorted(set(map(get_person_name, dataset)) - set(usable_people)):
        remedies.append(f"remove those with fewer usable images ({', '.join(unusable_people)})")
    return (
        f"--protocol door fits {system.name} on one of {OPEN_SET_GROUP_COUNT} groups, so it needs "
        f"{required_count} people with 2 usable images each, and the dataset has {len(usable_people)}: "
        f"{' and '.join(remedies)}. --protocol last=1 and --model need fewer people"
    )


def _run_trials(model: Model, fold: Fold, preprocessed: PreprocessedDataset) -> list[Trial]:
    references = preprocessed.select_images(fold.references).labelled
    check_references(references)
    return TrialRunner(Recogniser(model), references).run_trials(list_probes(fold, preprocessed.labelled))

"""The one path that fits a recipe, calibrates it and builds a model."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from device.domain.errors import DatasetError
from device.domain.modality import DEFAULT_TARGET_FPIR, Side
from device.recognition.arrays import BoolArray
from device.recognition.calibration import Calibration
from device.recognition.components import build_matcher
from device.recognition.dataset import Dataset
from device.recognition.model import ComponentSpec, Model, PackedPerson
from device.recognition.recogniser import Recogniser
from device.recognition.sample import Sample
from trainer.calibration.comparisons import PairwiseComparisons
from trainer.calibration.fitting import NonMatedPairs, fit_calibration
from trainer.calibration.safety_margin import apply_safety_margin
from trainer.label_faults import find_label_faults
from trainer.progress import log, track_progress
from trainer.recipes import find_recipe
from trainer.recipes.recipe import Recipe
from trainer.samples import LabelledSamples, PreprocessedDataset, preprocess_dataset
from trainer.splits import CalibrationFold, Partition, Split, get_default_split
from trainer.starter_comparison import read_starter_matcher, select_better_model


def train_model(
    dataset: Dataset,
    recipe: Recipe,
    split: Split | None = None,
    *,
    seed: int = 0,
    target_fpir: float | None = None,
    enrol: bool = False,
    may_keep_starter: bool = False,
    sides: Mapping[Path, Side] | None = None,
    preprocess: Callable[[Dataset, ComponentSpec], PreprocessedDataset] = preprocess_dataset,
    fit_timer: AbstractContextManager[object] | None = None,
) -> Model:
    """Fit and calibrate `recipe` on the parts of `dataset` that `split` (by default the recipe's) assigns.

    `enrol` packs the dataset's people into the model, with the `sides` from `DatasetScan.get_sides`. With
    `may_keep_starter`, a default recipe gives the starter unless the fit is better. An evaluation passes a
    cached `preprocess`, and a `fit_timer`, which is entered while the model's matcher is fitted.
    """
    split = split or get_default_split(recipe)
    if target_fpir is None:
        target_fpir = DEFAULT_TARGET_FPIR[recipe.modality]

    log.info("preprocessing %d images of %d identities", sum(map(len, dataset.values())), len(dataset))
    preprocessor = recipe.fit_preprocessor(split.select_preprocessor_data(dataset, seed), seed)
    labelled, rejections = preprocess(dataset, preprocessor)
    for rejection in rejections.values():
        log.warning("skipped %s", rejection)
    if not len(labelled):
        raise DatasetError(f"no image of the dataset shows a usable {recipe.modality}; is --modality right?")

    partition = split.partition_samples(dataset, labelled, recipe, seed)
    build_model = partial(Model, recipe.modality, recipe.name, msgspec.to_builtins(recipe), preprocessor)
    may_keep_starter &= recipe == find_recipe(recipe.modality) and split.is_subject_disjoint
    if may_keep_starter and partition.generated_person_count:  # a fit may not even be calibrated on so few
        reason = "the dataset has too few people to show that a fit on it is better"
        model = build_model(*read_starter_matcher(recipe.modality, target_fpir, reason))
    else:
        log.info("fitting %s on %d images", recipe.name, len(partition.training))
        with fit_timer or nullcontext():
            matcher = recipe.fit_matcher(partition.training, seed)
        fold_matchers, non_mated_pairs = _compare_folds(matcher, recipe, split, partition, seed)
        calibration = _fit_safe_calibration(non_mated_pairs, recipe, split, partition, target_fpir)
        model, fold = build_model(matcher, calibration), partition.calibration_folds[0]
        if may_keep_starter:
            held_out = fold.samples.select_first(fold.calibration_sample_count)
            model = select_better_model(model, fold_matchers[0], held_out, non_mated_pairs[0].pair_mask)
    recogniser = Recogniser(model)
    recogniser.run_self_test()
    return replace(model, people=_pack_people(recogniser, labelled, sides or {})) if enrol else model


def _compare_folds(
    matcher: ComponentSpec, recipe: Recipe, split: Split, partition: Partition, seed: int
) -> tuple[list[ComponentSpec], list[NonMatedPairs]]:
    folds, fold_matchers, non_mated_pairs = partition.calibration_folds, [], []
    for number, fold in enumerate(folds, 1):
        log.info("calibrating on %d images, fold %d of %d", fold.calibration_sample_count, number, len(folds))
        fold_matchers.append(matcher if fold.training is None else recipe.fit_matcher(fold.training, seed))
        non_mated_pairs.append(_compare_calibration_samples(fold_matchers[-1], fold, split))
    return fold_matchers, non_mated_pairs


def _compare_calibration_samples(
    matcher: ComponentSpec, fold: CalibrationFold, split: Split
) -> NonMatedPairs:
    comparisons = PairwiseComparisons(build_matcher(matcher), fold.samples)
    pair_mask = _mask_non_mated_pairs(fold)
    if split.is_subject_disjoint:
        pair_mask &= ~_mask_label_faults(comparisons)
    return NonMatedPairs(comparisons, pair_mask)


def _fit_safe_calibration(
    non_mated_pairs: list[NonMatedPairs],
    recipe: Recipe,
    split: Split,
    partition: Partition,
    target_fpir: float,
) -> Calibration:
    calibration = fit_calibration(
        non_mated_pairs,
        recipe.cascade,
        target_fpir,
        partition.description,
        recipe.safety_margin.tail_scale_count,
    )
    if not split.is_subject_disjoint:
        # The scores only rank: there is no FPIR to protect, and no threshold below which to skip the SVM.
        return replace(calibration, svm_score_range=None)
    return apply_safety_margin(
        calibration,
        recipe.safety_margin,
        partition.calibration_person_count,
        partition.generated_person_count,
    )


def _mask_non_mated_pairs(fold: CalibrationFold) -> BoolArray:
    """Mark each unordered pair of calibration samples whose labels differ, once."""
    labels = fold.samples.labels
    is_calibration_sample = np.arange(len(labels)) < fold.calibration_sample_count
    return np.triu(np.outer(is_calibration_sample, is_calibration_sample) & (labels[:, None] != labels))


def _mask_label_faults(comparisons: PairwiseComparisons) -> BoolArray:
    """Report suspected label faults, and mark their pairs: as non-mated, they would raise the threshold."""
    faults = find_label_faults(comparisons.labelled, comparisons.similarity)
    for message in faults.format_messages():
        log.warning("suspected label fault, excluded from the calibration: %s", message)
    return faults.mask_suspect_pairs(comparisons.labelled)


def _pack_people(
    recogniser: Recogniser, labelled: LabelledSamples, sides: Mapping[Path, Side]
) -> tuple[PackedPerson, ...]:
    identities: dict[tuple[str, Side | None], list[Sample]] = defaultdict(list)
    for sample, name, path in zip(labelled.samples, labelled.names, labelled.paths, strict=True):
        side = sides.get(path)
        identities[name, side].append(dataclasses.replace(sample, side=side or sample.side))
    people = []
    for (name, side), samples in track_progress(identities.items(), "enrolling"):
        stored_samples = tuple(sample.to_bytes() for sample in samples)
        people.append(PackedPerson(name, stored_samples, tuple(map(recogniser.encode_sample, samples)), side))
    return tuple(people)

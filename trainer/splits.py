"""Splits: which samples a model is fitted on, and which ones calibrate it."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from typing import ClassVar, NamedTuple

import numpy as np

from device.domain.errors import DatasetError
from device.recognition.dataset import Dataset, get_person_name
from trainer.recipes.recipe import CrossFittedRecipe, Recipe
from trainer.samples import LabelledSamples

# Both counts are of people with at least 2 usable images, and were set by hand.
MIN_PERSON_COUNT = 8
PADDED_PERSON_COUNT = 18  # a recipe that can generate people pads a smaller dataset to this size


class TooFewPeopleError(DatasetError):
    """Fewer than MIN_PERSON_COUNT people have 2 usable images."""


class CalibrationFold(NamedTuple):
    """Samples that one matcher compares in all pairs."""

    samples: LabelledSamples
    calibration_sample_count: int  # the first samples calibrate; any others are only checked for label faults
    training: LabelledSamples | None = None  # fits a matcher for this fold alone; None: the model's matcher


class Partition(NamedTuple):
    """A split, applied to a dataset's samples."""

    training: LabelledSamples  # fits the model's matcher
    calibration_folds: list[CalibrationFold]
    description: str  # of the calibration data; it is stored in the model
    generated_person_count: int = 0

    @property
    def calibration_person_count(self) -> int:
        return len(
            _list_people(
                name
                for fold in self.calibration_folds
                for name in fold.samples.names[: fold.calibration_sample_count]
            )
        )


class Split(ABC):
    # Whether each calibration sample is of a person whom the matcher that scores it was not fitted on.
    is_subject_disjoint: ClassVar[bool] = True

    def select_preprocessor_data(self, dataset: Dataset, seed: int) -> Dataset:
        """Return the images that the preprocessor is fitted on."""
        return dataset

    @abstractmethod
    def partition_samples(
        self, dataset: Dataset, labelled: LabelledSamples, recipe: Recipe, seed: int
    ) -> Partition:
        """Assign `labelled`, the usable samples of `dataset`, to fitting and to calibration."""


class HoldOutSplit(Split):
    """Fit on half of the people, and calibrate on the other half."""

    MAX_COMPARED_SAMPLES = 1500  # keeps the time of a large export linear in the dataset's size

    def select_preprocessor_data(self, dataset: Dataset, seed: int) -> Dataset:
        # Any other shortfall is reported after preprocessing, when the usable images are known.
        if len(_list_people(dataset)) < 2:
            _check_person_count(name for name, paths in dataset.items() if len(paths) >= 2)
        return {name: dataset[name] for name in self._select_training_identities(dataset, seed)}

    def partition_samples(
        self, dataset: Dataset, labelled: LabelledSamples, recipe: Recipe, seed: int
    ) -> Partition:
        _check_person_count(_list_repeated_identities(labelled))
        training_identities = self._select_training_identities(dataset, seed)
        training = labelled.select_identities(training_identities)
        held_out = labelled.select_identities(dataset.keys() - training_identities)
        held_out = held_out.select_first(self.MAX_COMPARED_SAMPLES)
        # Training samples fill any remaining capacity, so that their label faults are reported too.
        fold = CalibrationFold((held_out + training).select_first(self.MAX_COMPARED_SAMPLES), len(held_out))
        return Partition(training, [fold], f"{len(set(held_out.names))} identities held out of fitting")

    def _select_training_identities(self, dataset: Dataset, seed: int) -> list[str]:
        training_people = set(_shuffle_people(dataset, seed)[1::2])
        return [name for name in dataset if get_person_name(name) in training_people]


class CrossFitSplit(Split):
    """Fit on everyone, and calibrate with matchers that each hold one fold of the people out.

    This suits a recipe that gains much from each training person. The model's matcher is fitted on more
    people than those that calibrate it, so its non-mated scores are expected to be no higher than theirs.
    """

    FOLD_COUNT = 3
    MAX_SAMPLES_PER_IDENTITY = 12  # so that long videos of a few people do not dominate the fit
    MAX_COMPARED_SAMPLES = 250  # per fold; an ear's second stage takes a millisecond for a third of the pairs

    def partition_samples(
        self, dataset: Dataset, labelled: LabelledSamples, recipe: Recipe, seed: int
    ) -> Partition:
        generated = _generate_padding(recipe, len(list_usable_people(labelled)))
        training = self._subsample_identities(labelled) + generated
        _check_person_count(_list_repeated_identities(training))
        people = _shuffle_people(training.names, seed)
        folds = [
            self._build_fold(training, people[index :: self.FOLD_COUNT]) for index in range(self.FOLD_COUNT)
        ]
        description = f"{len(people)} people, each held out of one of {self.FOLD_COUNT} fits"
        return Partition(training, folds, description, len(set(generated.names)))

    def _subsample_identities(self, labelled: LabelledSamples) -> LabelledSamples:
        labels = labelled.labels
        rows_by_identity = (np.flatnonzero(labels == label) for label in np.unique(labels))
        return labelled.select_rows(
            row
            for rows in rows_by_identity
            for row in rows[:: math.ceil(len(rows) / self.MAX_SAMPLES_PER_IDENTITY)].tolist()
        )

    def _build_fold(self, labelled: LabelledSamples, held_out_people: list[str]) -> CalibrationFold:
        is_held_out = np.isin([get_person_name(name) for name in labelled.names], held_out_people)
        held_out = labelled.select_rows(np.flatnonzero(is_held_out)[: self.MAX_COMPARED_SAMPLES])
        return CalibrationFold(held_out, len(held_out), labelled.select_rows(np.flatnonzero(~is_held_out)))


class ClosedSetSplit(Split):
    """Fit and calibrate on the same people. The scores can rank identities, but do not bound the FPIR."""

    is_subject_disjoint = False
    MAX_COMPARED_SAMPLES = 200

    def partition_samples(
        self, dataset: Dataset, labelled: LabelledSamples, recipe: Recipe, seed: int
    ) -> Partition:
        generated = _generate_padding(recipe, len(set(labelled.names)))
        stride = 1 + len(labelled) // self.MAX_COMPARED_SAMPLES
        compared = labelled.select_rows(range(0, len(labelled), stride))
        description = f"{len(set(compared.names))} identities that were also fitted on"
        fold = CalibrationFold(compared, len(compared))
        return Partition(labelled + generated, [fold], description, len(set(generated.names)))


def get_default_split(recipe: Recipe) -> Split:
    return CrossFitSplit() if isinstance(recipe, CrossFittedRecipe) else HoldOutSplit()


def list_usable_people(labelled: LabelledSamples) -> list[str]:
    """Return the people who count towards MIN_PERSON_COUNT."""
    return _list_people(_list_repeated_identities(labelled))


def _generate_padding(recipe: Recipe, real_person_count: int) -> LabelledSamples:
    if isinstance(recipe, CrossFittedRecipe):
        return recipe.generate_samples(max(PADDED_PERSON_COUNT - real_person_count, 0))
    return LabelledSamples([], [], [])


def _list_people(identities: Iterable[str]) -> list[str]:
    return sorted(set(map(get_person_name, identities)))


def _shuffle_people(identities: Iterable[str], seed: int) -> list[str]:
    return list(map(str, np.random.default_rng(seed).permutation(_list_people(identities))))


def _list_repeated_identities(labelled: LabelledSamples) -> list[str]:
    return [name for name, sample_count in Counter(labelled.names).items() if sample_count >= 2]


def _check_person_count(identities: Iterable[str]) -> None:
    person_count = len(_list_people(identities))
    if person_count < MIN_PERSON_COUNT:
        raise TooFewPeopleError(
            f"training needs {MIN_PERSON_COUNT} people with 2 usable images each, and the dataset has "
            f"{person_count}: add {MIN_PERSON_COUNT - person_count} more. "
            "A door needs no training: just enrol on the device"
        )

from collections import Counter
from pathlib import Path

import pytest

from device.domain.errors import DatasetError
from device.domain.modality import Modality
from device.recognition.dataset import get_person_name
from trainer.recipes import find_recipe
from trainer.samples import LabelledSamples
from trainer.splits import ClosedSetSplit, CrossFitSplit, HoldOutSplit, get_default_split


def build_dataset(person_count, image_count):
    identities = [f"{person:02d}-{side}" for person in range(person_count) for side in "LR"]
    return {name: [Path(name, str(index)) for index in range(image_count)] for name in identities}


def partition_dataset(split, dataset):
    names = [name for name, paths in dataset.items() for _ in paths]
    paths = [path for paths in dataset.values() for path in paths]
    labelled = LabelledSamples([None] * len(names), names, paths)
    return split.partition_samples(dataset, labelled, find_recipe(Modality.IRIS), seed=0)


def get_people(identities):
    return set(map(get_person_name, identities))


def test_default_split_depends_on_recipe():
    assert isinstance(get_default_split(find_recipe(Modality.IRIS)), HoldOutSplit)
    assert isinstance(get_default_split(find_recipe(Modality.EAR)), CrossFitSplit)


def test_hold_out_fits_nothing_on_calibration_people():
    dataset = build_dataset(9, 2)
    partition = partition_dataset(HoldOutSplit(), dataset)
    (fold,) = partition.calibration_folds
    training_people = get_people(partition.training.names)
    calibration_people = get_people(fold.samples.names[: fold.calibration_sample_count])
    assert (len(training_people), partition.calibration_person_count) == (4, 5)
    assert calibration_people == get_people(dataset) - training_people
    assert get_people(HoldOutSplit().select_preprocessor_data(dataset, seed=0)) == training_people
    assert len(fold.samples) == 36


def test_hold_out_limits_compared_samples():
    (fold,) = partition_dataset(HoldOutSplit(), build_dataset(10, 200)).calibration_folds
    assert (len(fold.samples), fold.calibration_sample_count) == (1500, 1500)


def test_cross_fit_holds_each_person_out_once_and_fits_on_everyone():
    dataset = build_dataset(9, 24)
    partition = partition_dataset(CrossFitSplit(), dataset)
    assert Counter(partition.training.names) == dict.fromkeys(dataset, 12)
    assert partition.calibration_person_count == 9
    for fold in partition.calibration_folds:
        assert len(get_people(fold.samples.names)) == 3
        assert get_people(fold.training.names) == get_people(dataset) - get_people(fold.samples.names)


def test_closed_set_calibrates_on_subsample_of_training_data():
    partition = partition_dataset(ClosedSetSplit(), build_dataset(3, 50))
    (fold,) = partition.calibration_folds
    assert len(partition.training) == 300
    assert fold.samples.paths == partition.training.paths[::2]


@pytest.mark.parametrize("split", [HoldOutSplit(), CrossFitSplit()])
def test_subject_disjoint_split_needs_two_images_of_eight_people(split):
    with pytest.raises(DatasetError, match="has 7: add 1 more"):
        partition_dataset(split, build_dataset(10, 1) | build_dataset(7, 2))

import time

import pytest

from device.domain.errors import DatasetError
from device.domain.modality import Modality
from device.recognition.dataset import read_dataset
from trainer import samples
from trainer.evaluation.folds import run_fold
from trainer.evaluation.protocols import parse_protocol
from trainer.recipes import find_recipe

RECIPE = find_recipe(Modality.EAR, "2dpca-nn")


@pytest.fixture
def dataset(cropped_ears, tmp_path):
    """The cropped ears, under paths that no earlier test has cached."""
    (tmp_path / "ears").symlink_to(cropped_ears)
    return read_dataset(tmp_path / "ears")


@pytest.fixture
def call_counts(monkeypatch):
    """Calls by function. They drive a fake CPU clock, at 1 s per image and 1000 s per fit."""
    counts = {"acquire_sample": 0, "fit_matcher": 0}

    def count_calls(owner, name):
        function = getattr(owner, name)

        def call_function(*arguments):
            counts[name] += 1
            return function(*arguments)

        monkeypatch.setattr(owner, name, call_function)

    count_calls(samples, "acquire_sample")
    count_calls(type(RECIPE), "fit_matcher")
    monkeypatch.setattr(time, "process_time", lambda: counts["acquire_sample"] + 1000 * counts["fit_matcher"])
    return counts


def run_protocol(protocol, dataset):
    folds = parse_protocol(protocol).build_folds(dataset)
    return [run_fold(RECIPE, fold, dataset, seed=0, return_model=True) for fold in folds]


def test_closed_set_preprocesses_each_image_once_and_times_only_fit(dataset, call_counts):
    results = run_protocol("leave=1", dataset)
    assert call_counts == {"acquire_sample": 96, "fit_matcher": 4}
    assert [result.training_seconds for result in results] == [1000] * 4


def test_open_set_times_whole_export_including_preprocessing(dataset, call_counts):
    assert [result.training_seconds for result in run_protocol("door=2", dataset)] == [1032] * 3


@pytest.mark.parametrize("person_count", [3, 12, 16, 23])
def test_shortfall_of_people_is_counted_for_the_whole_dataset(dataset, person_count):
    expected = f"needs 24 people .* the dataset has {person_count}: add {24 - person_count} more\\."
    with pytest.raises(DatasetError, match=expected):
        run_protocol("door=2", dict(list(dataset.items())[:person_count]))


def test_shortfall_names_the_people_without_two_usable_images(dataset, tmp_path):
    dataset["synthetic-005"][1:] = [tmp_path / "missing.png"]
    with pytest.raises(DatasetError, match=r"has 23: add 1 more and remove .* \(synthetic-005\)"):
        run_protocol("door=2", dataset)

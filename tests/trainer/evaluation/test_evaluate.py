import json
import os
import re
import shutil
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pytest

from device.domain.errors import EarisError
from device.domain.modality import Modality
from device.recognition.model import STARTER_PATHS
from tests.trainer.support import run_trainer
from trainer.synthetic.datasets import write_dataset
from trainer.synthetic.irises import render_eye

RELEASED_INTERFACE_PATH = Path(__file__).parents[2] / "compatibility" / "released_interface.txt"


class Outputs(NamedTuple):
    text: str
    evaluation: dict
    html: str


@pytest.fixture
def run_evaluation(tmp_path):
    def run_command(dataset_directory, options, *arguments):
        html_path, json_path = tmp_path / "out.html", tmp_path / "out.json"
        text = run_trainer(
            "evaluate", dataset_directory, "--out", html_path, "--jobs", 1, *options.split(), *arguments
        )
        return Outputs(text, json.loads(json_path.read_text()), html_path.read_text())

    return run_command


@pytest.fixture
def small_dataset(cropped_ears, tmp_path):
    """8 people with 4 cropped ears each."""
    for directory in sorted(cropped_ears.iterdir())[:8]:
        shutil.copytree(directory, tmp_path / "small" / directory.name)
    return tmp_path / "small"


def get_counts(rate):
    return rate["count"], rate["total"]


def list_key_paths(value, path=""):
    """Yield the path of each key in a JSON `value`, except in the two objects whose keys are data."""
    if isinstance(value, list):
        for item in value:
            yield from list_key_paths(item, path)
    elif isinstance(value, dict) and not path.endswith((".parameters", ".refusals")):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from list_key_paths(item, f"{path}.{key}")


def test_paper_option_runs_its_recipes_and_protocol(run_evaluation, small_dataset):
    text, evaluation, html = run_evaluation(small_dataset, "--paper 2dpca --sweep d=1,3 --bits 4")
    assert evaluation["folds"] == 4
    assert [result["name"] for result in evaluation["results"]] == ["pca-nn", "2dpca-nn"]
    assert re.search(r"2dpca-nn +100.0% \[89.3, 100.0\] 32/32", text)
    assert [result["template_bytes"] for result in evaluation["sweeps"][0]["results"]] == [31, 93]
    assert "2dpca-nn by d" in html
    assert set(re.findall(r'(?:src|href)="([^;]*)', html)) == {"data:image/svg+xml"}


def test_open_set_compares_exported_model_with_recipe(run_evaluation, cropped_ears, tmp_path):
    model_path = tmp_path / "$x^$.model"
    run_trainer(
        "export", cropped_ears, "--modality", "ear", "--recipe", "pca-svm", "--enrol", "--out", model_path
    )

    text, evaluation, html = run_evaluation(cropped_ears, "--recipe 2dpca-nn --pictures --model", model_path)

    for result, expected_false_negatives in zip(evaluation["results"], (18, 0), strict=True):
        # The tolerance allows for a score that rounds across the threshold on another CPU.
        assert get_counts(result["door"]["missed"]) == (pytest.approx(expected_false_negatives, abs=1), 48)
        assert result["eer"] < 0.005
        assert get_counts(result["cmc"][0]) == (48, 48)
        assert get_counts(result["door"]["strangers_let_in"]) == (0, 96)
        assert get_counts(result["door"]["wrong_name"]) == (0, 48)
    assert re.search(r"target FPIR +FNIR +FPIR +misidentified", text)
    assert "is evaluated on its own training images (96 of 96)" in text
    assert '<p class="warning">' in html
    assert "data:image/jpeg" in html


@pytest.mark.usefixtures("without_charts")
def test_json_has_every_released_key(run_evaluation, cropped_ears):
    released = re.findall(r"^evaluation\.json (\S+)$", RELEASED_INTERFACE_PATH.read_text(), re.MULTILINE)
    outputs = run_evaluation(cropped_ears, "--modality ear --recipe 2dpca-nn --recipe pca-nn --sweep d=5")
    assert set(list_key_paths(outputs.evaluation)) >= set(released)
    assert (outputs.evaluation["format"], outputs.evaluation["modality"]) == (1, "ear")


@pytest.mark.usefixtures("without_charts")
def test_default_iris_recipe_and_starter_model_make_no_errors(run_evaluation, tmp_path):
    eyes = write_dataset(tmp_path / "eyes", partial(render_eye, size=(200, 180)), range(8), 4)
    outputs = run_evaluation(
        eyes, "--modality iris --recipe patch-ica --protocol first=3 --model", STARTER_PATHS[Modality.IRIS]
    )
    results = outputs.evaluation["results"]
    assert [(result["cmc"][0]["count"], result["eer"]) for result in results] == [(8, 0), (8, 0)]


@pytest.mark.usefixtures("without_charts")
def test_two_identities_suffice_for_closed_set(run_evaluation, small_dataset):
    for directory in sorted(small_dataset.iterdir())[2:]:
        shutil.rmtree(directory)
    text, _, html = run_evaluation(small_dataset, "--modality ear --recipe pca-svm --protocol last=1")
    assert "100.0% [34.2, 100.0] 2/2" in text
    assert '<p class="warning">Labels were not checked' in html
    for output in (text, html):
        assert "could not be verified: the check needs 4 identities" in output
        assert "No suspected label faults" not in output


def test_rejections_and_label_faults_are_reported_with_names_escaped(run_evaluation, cropped_ears, tmp_path):
    root = shutil.copytree(cropped_ears, tmp_path / "faulty")
    shutil.copytree(root / "synthetic-003", root / "<b>\x1b")
    (root / "synthetic-000/03.png").write_bytes(b"truncated")
    cv2.imwrite(root / "synthetic-001/03.png", np.zeros((90, 60), np.uint8))

    text, evaluation, html = run_evaluation(root, "--modality ear --recipe 2dpca-nn --protocol last=1")

    (result,) = evaluation["results"]
    assert sorted(result["refusals"]) == ["synthetic-000/03.png", "synthetic-001/03.png"]
    assert (result["cmc"][-1]["count"], get_counts(result["refused"])) == (23, (2, 25))
    assert "<b>\\x1b and synthetic-003 appear to be the same person" in text
    assert "&lt;b&gt;" in html
    assert "<b>" not in html


@pytest.mark.usefixtures("without_charts")
def test_file_names_that_are_not_utf8_survive_in_json(run_evaluation, small_dataset):
    name = os.fsdecode(b"caf\xe9")
    root = small_dataset.rename(small_dataset.with_name(name))
    (root / "synthetic-000").rename(root / name)
    (root / name / "04.png").write_bytes(b"truncated")

    text, evaluation, _ = run_evaluation(root, "--modality ear --recipe 2dpca-nn --protocol first=2")

    assert (evaluation["dataset"], list(evaluation["results"][0]["refusals"])) == (name, [f"{name}/04.png"])
    assert text.startswith("caf\\udce9: ")


@pytest.mark.usefixtures("without_charts")
def test_flat_directory_needs_pattern_and_parallel_results_equal_serial(
    run_evaluation, small_dataset, tmp_path
):
    flat_directory = tmp_path / "flat"
    flat_directory.mkdir()
    for path in small_dataset.glob("*/*"):
        shutil.copy(path, flat_directory / f"{path.parent.name}_{path.name}")
    options = "--modality ear --recipe moments-svm --protocol leave=3"
    with pytest.raises(EarisError, match="--pattern"):
        run_evaluation(flat_directory, options)
    (serial,) = run_evaluation(small_dataset, options).evaluation["results"]
    (parallel,) = run_evaluation(flat_directory, options + " --pattern {person}_* --jobs 2").evaluation[
        "results"
    ]
    assert (parallel["cmc"], parallel["det"]) == (serial["cmc"], serial["det"])


@pytest.mark.usefixtures("without_charts")
def test_output_directory_receives_default_file_names(small_dataset, tmp_path):
    options = "--modality ear --recipe 2dpca-nn --protocol last=1"
    run_trainer("evaluate", small_dataset, *options.split(), "--out", tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "evaluation-files",
        "evaluation.html",
        "evaluation.json",
        "small",
    ]


def test_inaccessible_output_path_is_reported(small_dataset):
    output_path = small_dataset / "synthetic-000" / "00.png" / "report"
    with pytest.raises(EarisError, match=r"cannot write .*report: Not a directory"):
        run_trainer("evaluate", small_dataset, "--modality", "ear", "--out", output_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "--modality"),
        ("--modality ear --recipe kpca-isd", "no ear recipe is called kpca-isd"),
        ("--paper 2dpca --sweep alpha=0,1", "has the parameter 'alpha'"),
        ("--paper 2dpca --sweep d", "NAME=VALUE"),
        ("--paper 2dpca --sweep d=1,x", r"2dpca-nn: Expected `int`"),
        ("--paper 2dpca --protocol door=2", "needs 24 people .* the dataset has 8: add 16 more"),
        ("--paper 2dpca --protocol pairs=1", "leaves no images to fit a recipe on"),
        ("--paper 2dpca --scheduler unused", "cannot be combined with --scheduler"),
        ("--paper kpca", "is --modality right"),
        (f"--protocol last=1 --model {STARTER_PATHS[Modality.IRIS]}", "every reference image was rejected"),
    ],
)
def test_invalid_options_are_rejected_without_writing_files(
    run_evaluation, small_dataset, tmp_path, options, message
):
    with pytest.raises(EarisError, match=message):
        run_evaluation(small_dataset, options)
    assert list(tmp_path.iterdir()) == [small_dataset]

"""An output replaces only a file of its own kind, unless `--force` is given."""

import json
import shutil
import zipfile
from pathlib import Path
from unittest.mock import Mock

import pytest

from device.domain.errors import EarisError
from device.domain.modality import Modality
from device.recognition.iris.network_layout import DETECTOR_PATH, SEGMENTER_PATH
from device.recognition.model import STARTER_PATHS, read_model
from tests.trainer.support import run_trainer
from trainer import output_kinds
from trainer.synthetic.datasets import write_dataset
from trainer.synthetic.irises import render_eye

pytestmark = pytest.mark.usefixtures("without_charts")

FORMAT_1_MODEL_PATH = Path(__file__).parents[1] / "compatibility/formats/1/iris.model"
# The start of each report of release 0.1.0.
RELEASED_HTML = '<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>Earis evaluation: a</title>\n'
RELEASED_JSON = '{\n "format": 1,\n "dataset": "a",\n "modality": "ear",\n "identities": 4,\n "images": 12'


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("eyes"), render_eye, range(3), 2)


def evaluate_starter(dataset, *options):
    run_trainer(
        "evaluate",
        dataset,
        "--model",
        STARTER_PATHS[Modality.IRIS],
        "--protocol",
        "last=1",
        "--jobs",
        1,
        *options,
    )


def test_score_does_not_replace_its_model(dataset, tmp_path):
    path = Path(shutil.copy(STARTER_PATHS[Modality.IRIS], tmp_path))
    with pytest.raises(EarisError, match=r"starter.model exists, and is not a CSV file .* add --force"):
        run_trainer("score", path, dataset, "--out", path)
    assert path.read_bytes() == STARTER_PATHS[Modality.IRIS].read_bytes()


def test_score_needs_force_for_another_csv_but_not_for_its_own(dataset, tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text("a,b,score,comment\n")
    arguments = "score", STARTER_PATHS[Modality.IRIS], dataset, "--out", path
    with pytest.raises(EarisError, match="add --force"):
        run_trainer(*arguments)
    run_trainer(*arguments, "--force")
    run_trainer(*arguments)
    assert path.read_text().startswith("a,b,score\n")


def test_export_refuses_another_zip_before_training_and_replaces_a_model(dataset, tmp_path, monkeypatch):
    train_model = Mock(return_value=read_model(STARTER_PATHS[Modality.IRIS]))
    monkeypatch.setattr("trainer.training.train_model", train_model)
    path = tmp_path / "output"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("manifest.json", '{"format": 1}')
    content = path.read_bytes()
    arguments = "export", dataset, "--modality", "iris", "--out", path

    with pytest.raises(EarisError, match="exists, and is not an Earis model"):
        run_trainer(*arguments)
    assert (path.read_bytes(), train_model.call_count) == (content, 0)

    run_trainer(*arguments, "--force")
    assert read_model(path) == train_model.return_value
    shutil.copy(FORMAT_1_MODEL_PATH, path)
    run_trainer(*arguments)
    assert read_model(path) == train_model.return_value


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("report.json", '{"format": 1, "dataset": "a"}'),
        ("report.json", RELEASED_HTML),
        ("report.html", '<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>Notes</title>'),
    ],
)
def test_evaluate_refuses_an_unrelated_file_before_evaluating(dataset, tmp_path, monkeypatch, name, content):
    monkeypatch.setattr("trainer.evaluation.evaluate.evaluate_systems", Mock(side_effect=AssertionError))
    (tmp_path / name).write_text(content)
    with pytest.raises(EarisError, match=f"{name} exists, and is not .* report"):
        evaluate_starter(dataset, "--out", tmp_path / "report.html")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, content)]


@pytest.mark.parametrize(
    ("html", "json_text", "options"), [(RELEASED_HTML, RELEASED_JSON, []), ("<p>", "[]", ["--force"])]
)
def test_evaluate_replaces_its_reports_or_any_file_with_force(dataset, tmp_path, html, json_text, options):
    (tmp_path / "evaluation.html").write_text(html)
    (tmp_path / "evaluation.json").write_text(json_text)
    evaluate_starter(dataset, "--out", tmp_path, *options)
    evaluate_starter(dataset, "--out", tmp_path)
    assert json.loads((tmp_path / "evaluation.json").read_text())["dataset"] == dataset.name
    assert f"<h1>Earis evaluation: {dataset.name}" in (tmp_path / "evaluation.html").read_text()


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (DETECTOR_PATH, True),
        (SEGMENTER_PATH, True),
        (STARTER_PATHS[Modality.IRIS], False),
        (Path(__file__), False),
    ],
)
def test_only_an_onnx_file_is_a_network(path, expected):
    with path.open("rb") as file:
        assert output_kinds.NETWORK.matches_file(file) == expected

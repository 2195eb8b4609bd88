"""The figures, tables and raw scores beside a report."""

import csv
import json
import shutil
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import pytest

from device.domain.errors import EarisError
from tests.trainer.support import run_trainer
from trainer.evaluation.metrics import Rate
from trainer.evaluation.plots import draw_sweeps
from trainer.evaluation.results import SweepResult

OPTIONS = ["--modality=ear", "--recipe=2dpca-nn", "--protocol=last=1", "--jobs=1"]


def read_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture
def dataset(cropped_ears, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for directory, name in zip(sorted(cropped_ears.iterdir()), ["=1+1", "007", "c", "d"], strict=False):
        shutil.copytree(directory, tmp_path / "ears" / name)
    return tmp_path / "ears"


def test_files_hold_the_reports_figures_and_a_rerun_leaves_none_stale(dataset, request):
    run_trainer("evaluate", dataset, *OPTIONS, "--sweep=d=1,2", "--seed=7")
    directory = Path("evaluation-files")
    manifest = json.loads((directory / "manifest.json").read_text())
    (result,) = json.loads(Path("evaluation.json").read_text())["results"]
    assert (manifest["seed"], manifest["versions"]["numpy"]) == (7, version("numpy"))
    assert {path.name for path in directory.iterdir()} == {"manifest.json", *manifest["files"]}
    for name in ("det", "cmc", "histogram-1", "sweep-d"):
        assert b"<svg" in (directory / f"{name}.svg").read_bytes()
        pdf = (directory / f"{name}.pdf").read_bytes()
        assert pdf.startswith(b"%PDF")
        assert b"/Type3" not in pdf
    (accuracy,) = read_rows(directory / "accuracy.csv")
    assert (float(accuracy["EER"]), float(accuracy["rank-1 low"])) == (result["eer"], result["cmc"][0]["low"])
    comparisons = read_rows(directory / "comparisons-1.csv")
    assert len(comparisons) == 4 * 4
    assert {row["reference"] for row in comparisons} == {"'=1+1", "'007", "c", "d"}
    assert "./=1+1/03.png" in {row["probe"] for row in comparisons}
    lowest_mated = min(float(row["score"]) for row in comparisons if row["mated"] == "1")
    assert lowest_mated == pytest.approx(result["worst_genuine"][0]["score"])
    assert [row["rank"] for row in read_rows(directory / "searches-1.csv")] == ["1"] * 4

    request.getfixturevalue("without_charts")
    (directory / "notes.txt").write_text("mine")
    run_trainer("evaluate", dataset, *OPTIONS)
    assert not list(directory.glob("sweep*"))
    (directory / "sweep-d-2dpca-nn.csv").write_text("mine")
    with pytest.raises(EarisError, match=r"sweep-d-2dpca-nn\.csv exists"):
        run_trainer("evaluate", dataset, *OPTIONS, "--sweep=d=1")
    assert [(directory / name).read_text() for name in ("notes.txt", "sweep-d-2dpca-nn.csv")] == ["mine"] * 2


def test_unrelated_directory_is_refused_before_evaluating(dataset, monkeypatch):
    monkeypatch.setattr("trainer.evaluation.evaluate.evaluate_systems", None)
    Path("evaluation-files").mkdir()
    Path("evaluation-files/det.pdf").write_text("mine")
    with pytest.raises(EarisError, match="evaluation-files exists, and is not a report's"):
        run_trainer("evaluate", dataset, *OPTIONS)


@pytest.mark.parametrize(
    ("values", "expected_lines"), [(["b", "a"], []), ([True, False], []), ([3, 1, 2], [[1, 2, 3]])]
)
def test_only_numbers_are_joined_by_a_line(values, expected_lines):
    results = [
        SimpleNamespace(name="r", parameters={"p": value}, cmc=[Rate(1, 2, 0.1, 0.9)]) for value in values
    ]
    (axes,) = draw_sweeps([SweepResult("p", results)], ["r"]).axes
    assert [list(line.get_xdata()) for line in axes.lines if line.get_linestyle() != "None"] == expected_lines
    assert axes.lines

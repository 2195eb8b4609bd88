"""`trainer evaluate --scores`."""

import csv
import json
import re
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from device.domain.errors import EarisError
from device.domain.modality import Modality
from device.recognition.model import STARTER_PATHS
from tests.trainer.support import run_trainer
from trainer.evaluation import score_csv
from trainer.evaluation.score_files import read_score_files
from trainer.synthetic.datasets import write_dataset
from trainer.synthetic.irises import render_eye

IMAGES = [f"p{person}/{shot}.png" for person in range(12) for shot in range(4)]
PAIRS = list(combinations(IMAGES, 2))
IS_MATED = np.array([Path(a).parent == Path(b).parent for a, b in PAIRS])
SCORES = (np.random.default_rng(0).normal(size=len(PAIRS)) + 3 * IS_MATED).round(4)


def format_scores(scores=SCORES, header="a,b,score", pairs=PAIRS):
    return "".join(
        [f"{header}\n", *(f"{a},{b},{score}\n" for (a, b), score in zip(pairs, scores, strict=True))]
    )


def get_counts(rate):
    return rate["count"], rate["total"]


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch, without_charts):
    monkeypatch.chdir(tmp_path)


def evaluate_texts(*texts, options=()):
    for index, text in enumerate(texts):
        Path(f"{index}.csv").write_text(text)
    output = run_trainer("evaluate", *(f"--scores={index}.csv" for index in range(len(texts))), *options)
    return output, json.loads(Path("evaluation.json").read_text())


def read_matrix(text, root=None, pattern=None):
    """Return the identities and the similarity of each pair."""
    Path("scores.csv").write_text(text, newline="")
    dataset, (file,) = read_score_files([Path("scores.csv")], root, pattern)
    return list(dataset), file.table.get_scores(*np.triu_indices(file.table.image_count, 1)).tolist()


def test_rates_equal_a_direct_count_over_all_pairs():
    text, evaluation = evaluate_texts(format_scores())
    (result,) = evaluation["results"]
    non_mated = np.sort(SCORES[~IS_MATED])[::-1]
    expected = [(fmr, (SCORES[IS_MATED] <= non_mated[int(fmr * 1056)]).sum(), 72) for fmr in (0.1, 0.01)]
    assert [(each["fixed_fmr"], *get_counts(each["fnmr"])) for each in result["at_fixed_fmr"][1:]] == expected
    assert result["at_fixed_fpir"][0]["fpir"]["count"] == 4
    assert (evaluation["modality"], evaluation["identities"], result["door"]) == (None, 12, None)
    assert "Labels were not checked" in text
    evaluate_texts(format_scores())  # a report with no modality is still recognised as replaceable


@pytest.mark.parametrize("column", ["distance", "score"])
def test_distances_give_the_same_rates_as_similarities(column):
    text, evaluation = evaluate_texts(format_scores(), format_scores(10 - SCORES, f"a,b,{column}"))
    similarities, distances = evaluation["results"]
    assert all(similarities[key] == distances[key] for key in ("eer", "det", "cmc"))
    assert distances["at_fixed_fmr"][1]["threshold"] == pytest.approx(
        10 - similarities["at_fixed_fmr"][1]["threshold"]
    )
    assert {(each["low"], each["high"], each["p_value"]) for each in evaluation["differences"]} == {(0, 0, 1)}
    assert ("is read as distances" in text) == (column == "score")


def test_distance_column_that_holds_similarities_is_a_warning():
    text, _ = evaluate_texts(format_scores(header="a,b,distance"))
    assert "Warning: 0.csv has the column `distance`, but its mated pairs are higher" in text


def test_weaker_system_is_told_apart_and_the_seed_fixes_the_interval():
    texts = format_scores(), format_scores(SCORES - 2 * IS_MATED)
    text, evaluation = evaluate_texts(*texts)
    eer = evaluation["differences"][0]
    assert eer["difference"] == evaluation["results"][0]["eer"] - evaluation["results"][1]["eer"]
    assert eer["low"] < eer["difference"] < eer["high"] < 0
    assert re.search(r"0.csv +1.csv +EER .* 0\.002 +A\n", text)
    assert evaluate_texts(*texts)[1]["differences"] == evaluation["differences"]
    assert evaluate_texts(*texts, options=["--seed=1"])[1]["differences"] != evaluation["differences"]


def test_omitted_and_empty_scores_are_both_failures_to_acquire():
    is_failed = np.array([IMAGES[0] in pair for pair in PAIRS])
    omitted = format_scores(SCORES[~is_failed], pairs=[pair for pair in PAIRS if IMAGES[0] not in pair])
    text, evaluation = evaluate_texts(format_scores(np.where(is_failed, "", SCORES.astype(str))), omitted)
    for result in evaluation["results"]:
        point = result["at_fixed_fmr"][0]
        assert (get_counts(result["refused"]), get_counts(result["failure_to_enrol"])) == ((1, 48), (1, 12))
        assert (point["fnmr"]["total"], point["gfrr"]["total"], point["fmr"]["total"]) == (69, 72, 1012)
    assert "1.csv omits 1 of the images" in text


def test_sampled_pairs_restrict_every_system_and_allow_no_search():
    rows = np.flatnonzero(IS_MATED | (np.arange(len(PAIRS)) % 3 == 0))
    sampled = format_scores(SCORES[rows], pairs=[PAIRS[row][::-1] for row in rows])
    text, evaluation = evaluate_texts(format_scores(), sampled)
    full, sparse = evaluation["results"]
    assert (sparse["det"], sparse["cmc"]) == (full["det"], [])
    assert f"{len(PAIRS) - len(rows)} pairs are left out" in text
    with pytest.raises(EarisError, match=r"has no row for .* use --protocol pairs=1"):
        evaluate_texts(sampled, options=["--protocol=door=2"])


def test_raw_scores_read_back_to_the_same_rates():
    _, first = evaluate_texts(format_scores(10 - SCORES))
    raw = Path("evaluation-files/comparisons-1.csv").read_text()
    assert evaluate_texts(raw)[1]["results"] == first["results"]


@pytest.mark.parametrize("protocol", ["pairs=1", "door=2"])
def test_file_from_score_command_agrees_with_its_model(tmp_path, protocol):
    model_path = STARTER_PATHS[Modality.IRIS]
    eyes = write_dataset(tmp_path / "eyes", partial(render_eye, size=(200, 180)), range(6), 3)
    (eyes / "synthetic-000/02.png").write_bytes(b"truncated")
    run_trainer("score", model_path, eyes, "--out=0.csv")
    options = [eyes, "--model", model_path, "--protocol", protocol, "--jobs=1"]
    _, evaluation = evaluate_texts(Path("0.csv").read_text(), options=options)
    assert evaluation["results"][0]["refused"] == evaluation["results"][1]["refused"]
    assert evaluation["warnings"] == []
    model_rows, file_rows = (
        {
            (row["probe"], row["reference"], row["mated"]): float(row["score"] or -1)
            for row in csv.DictReader(
                Path(f"evaluation-files/comparisons-{number}.csv").read_text().splitlines()
            )
        }
        for number in (1, 2)
    )
    assert model_rows.keys() == file_rows.keys()
    if protocol == "pairs=1":  # at a door, the probe is not always the earlier image, as it is in the file
        assert model_rows == pytest.approx(file_rows, abs=1e-4)


@pytest.mark.parametrize(
    "transform",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";")),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", ", "),
        lambda text: (
            "Results of run 3\n\n" + text.replace("a,b,score", "Probe,Reference,Similarity") + ",,\n\n"
        ),
        lambda text: text.replace("\n", ",x\n"),
        lambda text: re.sub(r"(p\d+)/", r"C:\\data\\\1\\", text),
        lambda text: re.sub(r"(p\d+/)", r"/data/eyes/\1", text),
        lambda text: text + "/,.,1\n",
        lambda text: text + "p0/0.png,p0/0.png,99\n" + text.splitlines()[1],
    ],
)
def test_file_as_people_save_it_gives_the_clean_result(transform):
    assert read_matrix(transform(format_scores())) == read_matrix(format_scores())


def test_names_are_matched_to_a_dataset_or_labelled_by_a_pattern(tmp_path):
    text = re.sub(r"(p\d+)/", r"\1_", format_scores())
    for name in [*IMAGES, "unscored/0.png"]:
        path = tmp_path / "eyes" / Path(name).parent / name.replace("/", "_")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"image")
    expected = read_matrix(format_scores())
    assert read_matrix(text, pattern="{person}_*") == expected
    assert read_matrix(text.replace(".png", ".code"), tmp_path / "eyes") == expected
    with pytest.raises(EarisError, match=r"'p0_9.png' names 0 images of"):
        read_matrix(text.replace("p0_0", "p0_9"), tmp_path / "eyes")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no header `a,b,score`"),
        ("a,b,score\n", "no rows below its header"),
        ("a,b,score,distance\n", "keep only one"),
        ("a,b,score\nx/1.png,y/1.png,high\n", "line 2: the score 'high' is not a number"),
        ("a,b,score\nx/1.png,y/1.png,0,5\n", "line 2: 4 cells, but the header has 3"),
        ("a,b,score\nx/1.png,,1\n", "line 2: expected the names of two images"),
        ("a,b,score\nx/1.png,y/1.png,1\n", "0 mated and 1 non-mated"),
        (format_scores() + "p0/0.png,p0/1.png,7\n", "more than one score"),
        (format_scores() + "p0/1.png,p0/0.png,inf\n", "infinite score"),
    ],
    ids=range(9),
)
def test_invalid_file_names_its_fault(text, message):
    with pytest.raises(EarisError, match=message):
        read_matrix(text)


def test_row_limit_is_enforced(monkeypatch):
    monkeypatch.setattr(score_csv, "MAX_PAIR_COUNT", 100)
    with pytest.raises(EarisError, match="limit of 100 rows"):
        read_matrix(format_scores())

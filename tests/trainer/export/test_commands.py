import csv
import shutil
from itertools import combinations

import pytest
from msgspec.structs import replace

from device.domain.errors import DatasetError, EarisError
from device.domain.modality import Modality
from device.recognition.components import stack_templates
from device.recognition.images import load_image
from device.recognition.model import STARTER_PATHS, read_model
from tests.support import DeviceCli, get_starter_recogniser, save_eye
from tests.trainer.support import run_trainer
from trainer.synthetic.datasets import write_dataset
from trainer.synthetic.irises import render_eye


def export_iris_model(dataset_directory, output_path, *options):
    return run_trainer("export", dataset_directory, "--modality", "iris", "--out", output_path, *options)


@pytest.fixture(scope="module")
def eye_dataset(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("eyes"), render_eye, range(12), 3)


def test_exported_model_grants_only_its_packed_people(eye_dataset, tmp_path):
    output = export_iris_model(eye_dataset, tmp_path / "door.model", "--enrol", "--bits", 2)
    device = DeviceCli(tmp_path)
    device.run_command("install", tmp_path / "door.model")

    result = device.run_command(
        "identify", save_eye(tmp_path / "a.png", 7, 5), save_eye(tmp_path / "b.png", 40, 5)
    )

    assert "2,240 bytes a template, 12 enrolled" in output
    assert "135 comparisons between 6 identities" in output
    assert "starter" not in output
    assert (
        read_model(tmp_path / "door.model").matcher.graphs
        != read_model(STARTER_PATHS[Modality.IRIS]).matcher.graphs
    )
    assert "a.png: granted, synthetic-007" in result.stdout
    assert "b.png: denied" in result.stdout


def test_both_sides_are_installed_as_one_person(eye_dataset, tmp_path):
    dataset_directory = shutil.copytree(eye_dataset, tmp_path / "eyes")
    (dataset_directory / "ada").mkdir()
    for identity, name in enumerate(["ada/left", "ada/R", "Jean-L"]):
        (dataset_directory / f"synthetic-{identity:03d}").rename(dataset_directory / name)
    assert "11 enrolled" in export_iris_model(dataset_directory, tmp_path / "door.model", "--enrol")
    device = DeviceCli(tmp_path)

    assert "enrolled 11 people" in device("install", tmp_path / "door.model")
    assert [device.get_granted_name(identity) for identity in range(3)] == ["ada", "ada", "Jean-L"]
    assert device.count_sides("ada") == {"left": 3, "right": 3}

    device("remove", "ada")
    device("install", tmp_path / "door.model")
    assert [device.get_granted_name(identity) for identity in range(3)] == [None, None, "Jean-L"]


def test_small_site_exports_the_starter_and_says_so(eye_dataset, tmp_path):
    output = export_iris_model(eye_dataset, tmp_path / "door.model", "--stranger-rate", 1e-6)

    model, starter = read_model(tmp_path / "door.model"), read_model(STARTER_PATHS[Modality.IRIS])
    assert "This is the starter model" in output
    assert model.matcher == starter.matcher
    assert model.calibration == replace(starter.calibration, target_fpir=1e-6, basis=model.calibration.basis)


def test_export_is_deterministic_per_seed(eye_dataset, tmp_path):
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        export_iris_model(eye_dataset, tmp_path / name, "--seed", seed, "--bits", 2)  # never the starter
    a, b, c = ((tmp_path / name).read_bytes() for name in "abc")
    assert a == b != c


def test_duplicate_identity_is_reported_and_excluded_from_calibration(eye_dataset, tmp_path, caplog):
    dataset_directory = shutil.copytree(eye_dataset, tmp_path / "eyes")
    for shot in range(3, 6):
        save_eye(dataset_directory / "twin" / f"{shot}.png", 4, shot)

    # This seed holds out both, and with `--bits` the starter's calibration is not used instead.
    output = export_iris_model(dataset_directory, tmp_path / "door.model", "--seed", 2, "--bits", 2)

    assert "synthetic-004 and twin appear to be the same person" in caplog.text
    assert "180 comparisons between 7 identities" in output  # 9 for each of 21 pairs, less one pair


def test_small_dataset_is_rejected_without_writing_file(tmp_path):
    dataset_directory = write_dataset(tmp_path / "eyes", render_eye, range(1), 3)
    with pytest.raises(DatasetError, match="add 7 more"):
        export_iris_model(dataset_directory, tmp_path / "door.model")
    assert list(tmp_path.iterdir()) == [dataset_directory]


def test_unknown_parameter_error_lists_valid_parameters(eye_dataset, tmp_path):
    with pytest.raises(EarisError, match=r"raech.*radial_reach"):
        export_iris_model(eye_dataset, tmp_path / "door.model", "--set", "raech=3")


def test_score_writes_each_pair_once_with_device_score(tmp_path):
    names = ["./=ada/0.png", "./=ada/100%s.png", 'bob, "b"/0%.png']
    truncated_name = "./=ada/truncated.png"
    paths = [
        save_eye(tmp_path / "set" / name, identity, shot)
        for name, identity, shot in zip(names, (1, 1, 2), range(3), strict=True)
    ]
    (tmp_path / "set" / truncated_name).write_bytes(paths[0].read_bytes()[:999])

    run_trainer("score", STARTER_PATHS[Modality.IRIS], tmp_path / "set", "--out", tmp_path / "scores.csv")

    header, *rows = csv.reader((tmp_path / "scores.csv").read_text().splitlines())
    scores = {(a, b): score for a, b, score in rows}
    assert header == ["a", "b", "score"]
    assert [tuple(row[:2]) for row in rows] == list(combinations([*names, truncated_name], 2))
    assert [pair for pair, score in scores.items() if not score] == [(name, truncated_name) for name in names]
    recogniser = get_starter_recogniser()
    probe, *references = (recogniser.preprocessor.preprocess_frame(load_image(path)) for path in paths)
    templates = stack_templates(list(map(recogniser.encode_sample, references)))
    expected = recogniser.compare_templates(
        recogniser.matcher.extract_features(probe), templates, "ab"
    ).values
    assert [float(scores[names[0], name]) for name in names[1:]] == pytest.approx(expected, abs=1e-4)
    assert expected[0] > 7 > 3 > expected[1]


def test_starter_model_is_marked_synthetic_and_has_no_people():
    model = read_model(STARTER_PATHS[Modality.IRIS])
    assert "synthetic" in model.calibration.basis
    assert not model.people

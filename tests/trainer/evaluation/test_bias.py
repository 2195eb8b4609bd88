"""The warning about a model's own training images."""

import hashlib
import shutil
from pathlib import Path

import pytest

from device.recognition.dataset import read_dataset
from device.recognition.model import read_model
from tests.trainer.support import run_trainer
from trainer.evaluation.bias import check_training_overlap
from trainer.evaluation.systems import ExportedModel
from trainer.samples import preprocess_dataset


@pytest.fixture(scope="module")
def exported_directory(cropped_ears, tmp_path_factory):
    """Two models of the first 8 people, of which one also enrols them."""
    directory = tmp_path_factory.mktemp("exported")
    for person_directory in sorted(cropped_ears.iterdir())[:8]:
        shutil.copytree(person_directory, directory / "ears" / f"renamed-{person_directory.name}")
    for name, options in [("plain", []), ("enrolled", ["--enrol"])]:
        run_trainer(
            "export",
            directory / "ears",
            "--modality=ear",
            "--recipe=2dpca-nn",
            "--out",
            directory / name,
            *options,
        )
    return directory


def check_model(path, root, people=slice(None)):
    dataset, model = dict(list(read_dataset(root).items())[people]), read_model(Path(path))
    labelled = preprocess_dataset(dataset, model.preprocessor).labelled
    return check_training_overlap(ExportedModel("m", model, Path(path)), dataset, labelled)


def test_renamed_images_and_a_renamed_model_are_recognised(exported_directory, cropped_ears):
    path = shutil.copy(exported_directory / "plain", exported_directory / "copy")
    _, (warning,) = check_model(path, cropped_ears, slice(6, 12))
    assert "its own training images (8 of 24)" in warning
    (note,), warnings = check_model(path, cropped_ears, slice(8, 12))
    assert "was trained on none of these files" in note
    assert warnings == []


def test_model_without_its_record_is_not_called_unbiased(exported_directory, cropped_ears, tmp_path):
    (note,), _ = check_model(shutil.copy(exported_directory / "plain", tmp_path), cropped_ears, slice(2))
    assert "has no training record" in note
    _, (warning,) = check_model(
        shutil.copy(exported_directory / "enrolled", tmp_path), cropped_ears, slice(2)
    )
    assert "its own training images (8 of 8)" in warning


def test_model_file_holds_no_digest_of_an_image(exported_directory):
    digest = hashlib.sha256(next(exported_directory.glob("ears/*/*")).read_bytes())
    assert digest.hexdigest() in (exported_directory / "plain.training.json").read_text()
    content = (exported_directory / "plain").read_bytes()
    assert digest.hexdigest().encode() not in content
    assert digest.digest() not in content

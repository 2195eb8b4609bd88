from functools import partial

import pytest

from device.domain.errors import DatasetError
from device.recognition.dataset import read_dataset
from device.recognition.gallery import Gallery
from device.recognition.recogniser import Recogniser
from trainer import training
from trainer.recipes.ear import EarMaps
from trainer.synthetic.clutter import render_clutter
from trainer.synthetic.datasets import write_dataset
from trainer.synthetic.ears import render_ear
from trainer.training import train_model

render_frame = partial(render_ear, shape=(240, 320))


def list_matches(model, identities):
    """Return the matched name for a new image of each of `identities` that matches a packed person."""
    recogniser = Recogniser(model)
    gallery = Gallery(recogniser)
    for person in model.people:
        gallery.add_templates(person.name, person.templates)
    probes = [recogniser.preprocessor.preprocess_frame(render_frame(identity, 3)) for identity in identities]
    return [match.candidate for match in map(gallery.identify_sample, probes) if match.is_match]


def test_site_model_matches_its_training_people_and_no_impostor(tmp_path, tiny_backbone):
    dataset = read_dataset(write_dataset(tmp_path, render_frame, range(18), 2))
    model = train_model(dataset, EarMaps(backbone=tiny_backbone), enrol=True)
    assert "18 people" in model.calibration.basis
    assert model.matcher.settings["min_shift"] == 0
    assert list_matches(model, range(12, 30)) == [f"synthetic-{identity:03d}" for identity in range(12, 18)]


def test_two_person_dataset_gives_the_starter(tmp_path, ear_model, monkeypatch):
    recipe = EarMaps(backbone="none")
    monkeypatch.setattr(training, "find_recipe", lambda _: recipe)  # the default downloads its backbone
    monkeypatch.setattr(training, "fit_calibration", None)  # it can fail on so few people
    dataset = read_dataset(write_dataset(tmp_path, render_frame, [100, 101], 3))
    model = train_model(dataset, recipe, enrol=True, may_keep_starter=True)
    assert model.matcher == ear_model.matcher
    assert "too few people" in model.calibration.basis
    assert list_matches(model, range(100, 108)) == ["synthetic-100", "synthetic-101"]


def test_dataset_without_ears_is_rejected(tmp_path):
    write_dataset(
        tmp_path, lambda identity, shot: render_clutter(2 * identity + shot, (120, 160)), range(3), 2
    )
    with pytest.raises(DatasetError, match="no image of the dataset shows a usable ear"):
        train_model(read_dataset(tmp_path), EarMaps(backbone="none"))

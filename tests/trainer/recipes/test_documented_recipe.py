"""The example under "Writing a recipe" in docs/recipes.md is a released interface."""

import re
from pathlib import Path

import pytest

from device.domain.errors import EarisError
from device.domain.modality import Modality
from device.recognition.dataset import read_dataset
from device.recognition.gallery import Gallery
from device.recognition.model import parse_model
from device.recognition.recogniser import Recogniser
from device.recognition.sample import Sample
from trainer.classifiers.person_svm import PersonSvm
from trainer.recipes import RECIPES, find_recipe
from trainer.recipes.composed import Composed, Cost
from trainer.recipes.nearest_ears import TwoDPcaNn
from trainer.training import train_model

DOCUMENT_PATH = Path(__file__).parents[3] / "docs/recipes.md"


@pytest.fixture
def section_text():
    return DOCUMENT_PATH.read_text("utf-8").split("## Writing a recipe")[1]


@pytest.fixture
def documented_recipe(section_text, monkeypatch):
    (source,) = re.findall(r"```python\n(.*?)```", section_text, re.DOTALL)
    namespace = {"__name__": __name__, "TwoDPcaNn": TwoDPcaNn, "Cost": Cost, "PersonSvm": PersonSvm}
    exec(source, namespace)
    monkeypatch.setattr("trainer.recipes.RECIPES", [*RECIPES, namespace["TwoDPcaSvm"]()])
    return find_recipe(Modality.EAR, "2dpca-svm")


def test_example_trains_and_identifies_with_its_svm(documented_recipe, cropped_ears):
    recipe = documented_recipe.replace_parameters({"cost": "5", "d": "3"})
    model = parse_model(train_model(read_dataset(cropped_ears), recipe, enrol=True).to_bytes())
    assert (model.recipe, model.parameters["cost"], model.parameters["d"]) == ("2dpca-svm", 5, 3)
    gallery = Gallery(Recogniser(model))
    for person in model.people:
        gallery.add_templates(person.name, person.templates)

    matches = [gallery.identify_sample(Sample.from_bytes(person.samples[0])) for person in model.people]
    assert [match.candidate for match in matches] == [person.name for person in model.people]
    assert all(match.is_match for match in matches)
    assert {match.stage for match in matches} == {"distance", "svm"}


def test_example_validates_its_parameter(documented_recipe):
    with pytest.raises(EarisError, match="cost"):
        documented_recipe.replace_parameters({"cost": "0"})


@pytest.mark.parametrize("method_name", ["picture", "subspace", "metric", "svm"])
def test_documented_method_exists(section_text, method_name):
    assert f"`{method_name}`" in section_text
    assert callable(getattr(Composed, method_name))

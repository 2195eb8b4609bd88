"""The systems under test: recipes, exported models, score files, and sweeps of a recipe's parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from device.domain.errors import EarisError
from device.domain.modality import Modality
from device.recognition.model import Model, read_model
from trainer.evaluation.score_files import ScoreFile

if TYPE_CHECKING:
    from trainer.recipes.recipe import Recipe


@dataclass(frozen=True, eq=False)
class ExportedModel:
    """A model that is evaluated without refitting."""

    name: str
    model: Model
    path: Path

    @property
    def modality(self) -> Modality:
        return self.model.modality


class Sweep(NamedTuple):
    """Variants of one recipe that differ only in `parameter`."""

    parameter: str
    recipes: list[Recipe]


class Systems(NamedTuple):
    """Everything that one evaluation compares."""

    modality: Modality | None  # None: there are only score files
    recipes: Sequence[Recipe]
    sweeps: Sequence[Sweep]
    models: Sequence[ExportedModel]
    score_files: Sequence[ScoreFile]


class PaperPreset(NamedTuple):
    """A paper's experiments, as the values of the equivalent command-line options."""

    modality: Modality
    protocol: str
    recipe_names: list[str]
    sweeps: list[str]


PAPER_PRESETS = {
    "2dpca": PaperPreset(
        Modality.EAR,
        "leave=1",
        ["pca-nn", "2dpca-nn"],
        [
            "contribution=0.5,0.6,0.7,0.8,0.9,0.95,1",
            "d=1,2,3,4,5,6,8,10",
            "distance=euclidean,minkowski,mahalanobis",
        ],
    ),
    "cscer": PaperPreset(
        Modality.EAR,
        "last=1",
        ["moments-svm", "pca-svm", "ica-svm", "cscer-pca", "cscer-ica"],
        ["alpha=0,0.05,0.1,0.15,0.2,0.25,0.3,0.35,0.4,0.45,0.5"],
    ),
    "kpca": PaperPreset(
        Modality.IRIS,
        "first=3",
        ["pca-svm", "kpca-distance", "kpca-svm", "kpca-isd"],
        ["q=1,2,3,4", "bits=1,2,3,4,6,8"],
    ),
}


def select_systems(
    modality: Modality | None,
    recipe_names: Sequence[str],
    model_paths: Sequence[Path],
    parameters: Mapping[str, str],
    has_score_files: bool = False,
) -> tuple[list[Recipe], list[ExportedModel]]:
    """Return the named recipes and models, or the default recipe if there is nothing else to evaluate.

    Each of `parameters` is set in every recipe that has it.
    """
    models = [ExportedModel(str(path), read_model(path), path) for path in dict.fromkeys(model_paths)]
    modality = modality or next((model.modality for model in models), None)
    if not modality and (recipe_names or not has_score_files):
        raise EarisError("the modality is missing: pass --modality iris or --modality ear")
    if any(model.modality != modality for model in models):
        raise EarisError(f"every --model must be an {modality} model")
    recipes: list[Recipe] = []
    if modality and (recipe_names or not (models or has_score_files)):
        from trainer.recipes import find_recipe  # only recipes need scikit-learn, which is slow to import

        recipes = [find_recipe(modality, name) for name in dict.fromkeys(recipe_names)] or [
            find_recipe(modality)
        ]
    for parameter, value in parameters.items():
        affected = _select_recipes_with_parameter(recipes, parameter)
        recipes = [
            recipe.replace_parameters({parameter: value}) if recipe in affected else recipe
            for recipe in recipes
        ]
    return recipes, models


def plan_sweeps(recipes: Sequence[Recipe], values_by_parameter: Mapping[str, str]) -> list[Sweep]:
    """Return a sweep for each parameter and each recipe that has it. Values are comma-separated."""
    return [
        Sweep(
            parameter, [recipe.replace_parameters({parameter: value.strip()}) for value in values.split(",")]
        )
        for parameter, values in values_by_parameter.items()
        for recipe in _select_recipes_with_parameter(recipes, parameter)
    ]


def _select_recipes_with_parameter(recipes: Sequence[Recipe], parameter: str) -> list[Recipe]:
    selected = [recipe for recipe in recipes if parameter in recipe.__struct_fields__]
    if not selected:
        raise EarisError(f"no recipe being compared has the parameter {parameter!r}; see `trainer recipes`")
    return selected

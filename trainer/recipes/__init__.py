"""Every recipe, by modality and name."""

from device.domain.errors import EarisError
from device.domain.modality import Modality
from trainer.recipes.compound_ears import CscerIca, CscerPca, IcaSvm, MomentsSvm, PcaSvm
from trainer.recipes.ear import EarMaps, TwoDPcaIsd
from trainer.recipes.iris import PatchIca, PatchKpca
from trainer.recipes.kernel_irises import KpcaDistance, KpcaIsd, KpcaSvm, StripPcaSvm
from trainer.recipes.nearest_ears import PcaNn, TwoDPcaNn
from trainer.recipes.recipe import Recipe

# The first of each modality is its default.
RECIPES: list[Recipe] = [
    PatchIca(),
    EarMaps(),
    PatchKpca(),
    StripPcaSvm(),
    KpcaDistance(),
    KpcaSvm(),
    KpcaIsd(),
    TwoDPcaIsd(),
    PcaNn(),
    TwoDPcaNn(),
    MomentsSvm(),
    PcaSvm(),
    IcaSvm(),
    CscerPca(),
    CscerIca(),
]


def find_recipe(modality: Modality, name: str | None = None) -> Recipe:
    """Return the recipe of `modality` called `name`, or the default one if `name` is None."""
    candidates = [recipe for recipe in RECIPES if recipe.modality == modality]
    for recipe in candidates:
        if name in (None, recipe.name):
            return recipe
    names = ", ".join(recipe.name for recipe in candidates)
    raise EarisError(f"no {modality} recipe is called {name}; choose from {names}")

"""`trainer recipes`."""

import click

from device.domain.modality import Modality
from device.formatting import format_table


@click.command("recipes")
def list_recipes() -> None:
    """List the recipes, with the parameters that --set changes and their defaults."""
    from msgspec.structs import asdict

    from trainer.recipes import RECIPES, find_recipe

    for modality in Modality:
        rows = []
        for recipe in (recipe for recipe in RECIPES if recipe.modality == modality):
            summary = (recipe.__doc__ or "").strip().splitlines()[0]
            rows.append([recipe.name, f"{summary} (default)" if recipe is find_recipe(modality) else summary])
            rows.append(["", " ".join(f"{name}={value}" for name, value in asdict(recipe).items())])
        print(f"--modality {modality}", *format_table(rows), sep="\n  ")

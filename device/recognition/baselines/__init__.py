"""The device side of the baseline recipes, which implement three published methods (see docs/recipes.md)."""

"""Recipes: every setting that changes a value in a batch."""

from melmill.recipe.files import DEFAULT, RecipeLike, as_recipe, builtin_recipes, load_recipe, to_toml
from melmill.recipe.specs import AudioSpec, DurationsSpec, MelSpec, PitchSpec, Recipe, TextSpec

__all__ = [
    "DEFAULT",
    "AudioSpec",
    "DurationsSpec",
    "MelSpec",
    "PitchSpec",
    "Recipe",
    "RecipeLike",
    "TextSpec",
    "as_recipe",
    "builtin_recipes",
    "load_recipe",
    "to_toml",
]

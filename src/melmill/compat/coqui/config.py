"""A config as Coqui's users hold one: a config.json, a mapping, or one of Coqui's own config objects."""

import os
from collections.abc import Mapping
from typing import Any

from melmill.errors import UsageError
from melmill.recipe.foreign import read_json


class Config(dict[str, Any]):
    """Keys that are also attributes."""

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(f"The config has no key {key!r}.")
        return self[key]

    def __setattr__(self, key: str, value: Any) -> None:
        self[key] = value


def load_config(config_path: str | os.PathLike[str]) -> Config:
    """Read a config.json, comments and all. It and its sections allow both `config["audio"]` and `config.audio`."""
    keys = read_json(config_path)
    return Config({key: Config(value) if isinstance(value, dict) else value for key, value in keys.items()})


def as_config(config: Any) -> Config:
    if isinstance(config, str | os.PathLike):
        return load_config(config)
    if not isinstance(config, Mapping) and not hasattr(config, "__dict__"):
        raise UsageError(f"A config is a file, a mapping or an object with attributes, not {type(config).__name__}.")
    return Config(config if isinstance(config, Mapping) else vars(config))

"""What a released main offered keeps working. `public.txt` may gain lines and trailing options, but never lose any.

`python -m tests.test_public` prints the present surface.
"""

import importlib
import inspect
import pkgutil
from pathlib import Path

import click

import melmill
import melmill.compat
from melmill.cli import COMMANDS, main
from melmill.loading.planner import Plan
from melmill.recipe import builtin_recipes
from melmill.store.item import Item
from melmill.text.vocabulary import Vocabulary


def signature(function):
    """Return the names, kinds and defaults of the parameters."""
    try:
        full = inspect.signature(function)
    except (TypeError, ValueError):
        return ""
    plain = (str, int, float, tuple, type(None), type(inspect.Parameter.empty))
    parameters = [
        parameter.replace(
            annotation=parameter.empty, default=parameter.default if isinstance(parameter.default, plain) else ...
        )
        for parameter in full.parameters.values()
    ]
    return str(full.replace(parameters=parameters, return_annotation=full.empty))


def describe(name, value):
    yield name + (signature(value) if callable(value) else "")
    if inspect.isclass(value):
        ours = (vars(base) for base in value.__mro__ if base.__module__.startswith("melmill"))
        for member in sorted({member for members in ours for member in members if not member.startswith("_")}):
            yield f"{name}.{member}" + (signature(getattr(value, member)) if callable(getattr(value, member)) else "")


def surface():
    modules = ["melmill", "melmill.torch"]
    modules += [found.name for found in pkgutil.walk_packages(melmill.compat.__path__, "melmill.compat.")]
    for module in map(importlib.import_module, modules):
        for name in sorted(getattr(module, "__all__", ())):
            yield from describe(f"{module.__name__}.{name}", getattr(module, name))
    for returned in (Item, Plan, Vocabulary):
        yield from list(describe(returned.__name__, returned))[1:]
    for name in COMMANDS:
        for parameter in main.get_command(click.Context(main), name).params:
            yield f"melmill {name} {' '.join(parameter.opts)}"
    yield from (f"recipe {name}" for name in builtin_recipes())
    yield from (f"setting {key} = {value}" for key, value in melmill.Recipe().settings().items())


def test_the_public_names_and_signatures_are_as_released():
    assert list(surface()) == Path(__file__).with_name("public.txt").read_text("utf-8").splitlines()


if __name__ == "__main__":
    print(*surface(), sep="\n")

"""Options that several commands share."""

from pathlib import Path

import click

from melmill.recipe import DEFAULT


def _overrides(context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise click.BadParameter(f"{pair!r} is not KEY=VALUE, as mel.n_mels=100 is.")
    return {key.strip(): value for key, _, value in (pair.partition("=") for pair in pairs)}


recipe = click.option(
    "--recipe",
    default=DEFAULT,
    show_default=True,
    metavar="NAME|FILE",
    help="A built-in recipe (see `melmill recipes`), a TOML file, or a Coqui or HiFi-GAN config.json.",
)
overrides = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", callback=_overrides, help="Change a recipe's setting."
)
format = click.option("--format", metavar="NAME", help="The corpus's layout, if it is not recognised.")
encoding = click.option("--encoding", metavar="NAME", help="The encoding of the corpus's tables, if not UTF-8.")
workers = click.option("--workers", type=click.IntRange(1), metavar="N", help="By default, one for each core.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
png = click.option("--png", type=click.Path(dir_okay=False, path_type=Path), help="Draw a picture to this file.")

"""Arguments and options that several commands share."""

import math
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path

import click

from device.domain.duration import parse_duration
from device.domain.modality import Modality
from device.service.default_paths import DEFAULT_CONFIG_PATH

PATH = click.Path(path_type=Path, readable=False)  # the command reports a failure, with its remedy


class ValueChoice[Member: StrEnum](click.Choice[Member]):
    """Selects a member of an enum by its value, where click would use its name."""

    def normalize_choice(self, choice: object, ctx: click.Context | None) -> str:
        return str(choice)


class CommandGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """Keep the order of registration, which groups related commands."""
        return list(self.commands)


def create_fpir_option(help_text: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    def reject_nan(_context: click.Context, _option: click.Parameter, value: float | None) -> float | None:
        if value is not None and math.isnan(value):  # it passes a range check
            raise click.BadParameter("nan is not a rate")
        return value

    fpir_range = click.FloatRange(1e-15, 0.1)
    return click.option(
        "--stranger-rate", "target_fpir", type=fpir_range, callback=reject_nan, metavar="RATE", help=help_text
    )


def create_duration_option(help_text: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(
        "--for",
        "duration_seconds",
        type=parse_duration,
        metavar="DURATION",
        help=f"Such as 30m or 2d. {help_text}",
    )


version_option = click.version_option(package_name="earis", message="earis %(version)s")
name_argument = click.argument("name", help="As `device list` shows it.")
pattern_option = click.option(
    "--pattern", help="The identity's position in a path, e.g. '{person}_*' for 001_2.bmp."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object per line.")
modality_option = click.option(
    "--modality", type=ValueChoice(Modality), help="Needed for a door's first ear, and when both are in use."
)
force_option = click.option("--force", is_flag=True, help="Let the output replace a file of another kind.")
config_option = click.option(
    "--config",
    "config_path",
    type=PATH,
    default=DEFAULT_CONFIG_PATH,
    metavar="FILE",
    envvar="EARIS_CONFIG",
    show_envvar=True,
    help="The door's config.",
)

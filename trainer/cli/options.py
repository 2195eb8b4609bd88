"""Arguments and options that several subcommands share."""

from collections.abc import Sequence

import click

from device.cli.options import PATH
from device.domain.errors import EarisError

dataset_argument = click.argument(
    "dataset_directory", type=PATH, metavar="DATASET", help="One directory of images per identity."
)
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="The same seed gives the same result."
)
bits_option = click.option("--bits", type=click.IntRange(1, 8), help="Bits per template value.")
set_option = click.option(
    "--set", "assignments", multiple=True, metavar="NAME=VALUE", help="A recipe's parameter; repeatable."
)


def parse_parameters(assignments: Sequence[str], bits: int | None = None) -> dict[str, str]:
    """Parse `NAME=VALUE` strings. `bits` is the value of `--bits`, a shorthand for `--set bits=`."""
    parameters = {} if bits is None else {"bits": str(bits)}
    for assignment in assignments:
        name, separator, value = assignment.partition("=")
        if not separator:
            raise EarisError(f"a parameter is given as NAME=VALUE, not {assignment!r}")
        parameters[name.strip().replace("-", "_")] = value.strip()
    return parameters

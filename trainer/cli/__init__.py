"""The `trainer` command. Each subcommand imports its dependencies lazily, so that `--help` is fast."""

import logging
import os
import sys

import click

from device.cli.options import CommandGroup, version_option
from device.domain.errors import EarisError
from device.formatting import escape_controls
from trainer.cli import evaluate, export, recipes, score


@click.group(
    cls=CommandGroup,
    commands=[export.export_model, score.score_dataset, evaluate.evaluate_dataset, recipes.list_recipes],
    context_settings={"show_default": True},
)
@version_option
def app() -> None:
    """Fit, export and evaluate iris and ear models for an Earis door."""


class _EscapingFormatter(logging.Formatter):
    """Escapes control characters, since log messages quote a dataset's file names."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return escape_controls(super().formatMessage(record))


def main() -> None:
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")  # the trainer parallelises across images instead
    handler = logging.StreamHandler()
    handler.setFormatter(_EscapingFormatter())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("trainer").setLevel(logging.INFO)
    try:
        app()
    except EarisError as error:
        sys.exit(f"trainer: {escape_controls(str(error))}")
    except ModuleNotFoundError as error:
        sys.exit(f'trainer: {error.name} is missing; install the extra with pip install ".[trainer]"')

"""Reading a passphrase from the terminal or a file."""

import sys
from pathlib import Path

import click

from device.cli.options import PATH
from device.domain.errors import EarisError

passphrase_option = click.option(
    "--passphrase-file",
    "passphrase_path",
    type=PATH,
    help="A file whose first line is the passphrase. Default: prompt.",
)


def read_passphrase(path: Path | None, *, confirm: bool = False) -> str:
    if path is None:
        if not sys.stdin.isatty():
            raise EarisError("there is no terminal to ask for the passphrase: use --passphrase-file")
        return str(click.prompt("Passphrase", hide_input=True, confirmation_prompt=confirm))
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.readline(4096)
    except OSError as error:
        raise EarisError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise EarisError(f"{path}: not UTF-8 text") from error

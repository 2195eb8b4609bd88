"""A script's command line and output."""

import argparse
from collections.abc import Sequence

from device.formatting import format_table


class _HelpFormatter(argparse.RawDescriptionHelpFormatter, argparse.ArgumentDefaultsHelpFormatter):
    pass


def create_parser(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(description=description, formatter_class=_HelpFormatter)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    print(*format_table(rows), sep="\n", flush=True)


def format_rate(count: int, total: int, percent_decimals: int = 1) -> str:
    return f"{count:,} of {total:,} ({count / max(total, 1):.{percent_decimals}%})"

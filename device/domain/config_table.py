"""The base class of the config's tables, each of which is defined beside the code that it configures."""

import re

from msgspec import Struct


class ConfigTable(Struct, frozen=True, forbid_unknown_fields=True):
    """An unknown key is an error, so that a misspelt setting is never ignored."""


def require_pattern(pattern: str, text: str, message: str) -> None:
    """Some values go into a topic or a unit file, where other characters have meanings."""
    if not re.fullmatch(pattern, text, re.ASCII):
        raise ValueError(message)

"""Taking the person and the side from a path, with the pattern of `--pattern`."""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from device.domain.errors import DatasetError
from device.domain.modality import Side

SIDES = {"left": Side.LEFT, "l": Side.LEFT, "right": Side.RIGHT, "r": Side.RIGHT}
SIDE_WORD = "(?ai:left|right|l|r)"
_SIDE_NUMBER = "0?[0-9]"
_SIDES_BY_NUMBER = ({1: "L", 2: "R"}, {0: "L", 1: "R"})
_WILDCARDS = {"{person}": "(?P<person>[^/]+?)", "{number}": "[0-9]+", "*": ".*", "?": "[^/]"}
_FIELD = re.compile(r"(\{person\}|\{side\}|\{number\}|\*|\?)")


class Label(NamedTuple):
    person: str
    side: str = ""  # a key of SIDES, in the path's letter case

    @property
    def identity(self) -> str:
        return f"{self.person}-{self.side}" if self.side else self.person


type Labels = dict[PurePath, Label]  # by path, relative to the dataset's root


def match_pattern(pattern: str, paths: Sequence[PurePath]) -> Labels:
    """Return the label of each of `paths` that `pattern` matches.

    A pattern without `/` may describe the file name alone, and `{side}` may be a word or a number. The
    reading that matches the most paths applies to all of them; a tie goes to the whole path and to words.
    """
    if pattern.count("{person}") != 1 or pattern.count("{side}") > 1:
        raise DatasetError(f"--pattern {pattern!r} needs {{person}} once, and {{side}} at most once")
    labels = _match_best_target(pattern, SIDE_WORD, paths)
    if "{side}" not in pattern or 2 * len(labels) > len(paths):
        return labels
    numbered = _match_best_target(pattern, _SIDE_NUMBER, paths)
    if len(numbered) <= len(labels):
        return labels
    numbers = {int(label.side) for label in numbered.values()}
    if sides := next((each for each in _SIDES_BY_NUMBER if numbers <= each.keys()), None):
        return {path: Label(person, sides[int(side)]) for path, (person, side) in numbered.items()}
    if labels:
        return labels
    raise DatasetError(
        f"{{side}} in --pattern {pattern!r} matches the numbers {', '.join(map(str, sorted(numbers)))}, "
        "but a side is left, right, L or R, or is numbered 1 and 2, or 0 and 1"
    )


def _match_best_target(pattern: str, side_expression: str, paths: Sequence[PurePath]) -> Labels:
    fields = _WILDCARDS | {"{side}": f"(?P<side>{side_expression})"}
    pieces = _FIELD.split(re.sub(r"\*+", "*", pattern.removeprefix("./")))
    expression = re.compile("".join(fields.get(piece, re.escape(piece)) for piece in pieces))
    by_path = _match_texts(expression, {path: path.as_posix() for path in paths})
    if "/" in pattern or len(by_path) == len(paths):
        return by_path
    return max(by_path, _match_texts(expression, {path: path.name for path in paths}), key=len)


def _match_texts(expression: re.Pattern[str], texts: dict[PurePath, str]) -> Labels:
    return {
        path: Label(match["person"], match.groupdict().get("side", ""))
        for path, text in texts.items()
        if (match := expression.fullmatch(text.removesuffix(path.suffix)) or expression.fullmatch(text))
    }

"""The layout that needs no pattern: one directory per person."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import PurePath

from device.recognition.path_patterns import SIDE_WORD, SIDES, Label, Labels

# `device capture` names a frame after its lighting, such as ear-left_lamp-001.png.
SIDE_IN_NAME = re.compile(rf"(?<![^\W\d_]){SIDE_WORD}(?![^\W\d_]|_lamp)")
# Where fewer of a directory's names give a side, the words are views, as in AMI's 000_left_ear.jpg.
MIN_SIDED_FRACTION = 0.75


def match_directories(paths: Sequence[PurePath]) -> Labels:
    """Label `person/image` and `person/left|right/image`, and the sides in names such as `001/01_L.bmp`.

    A path of another form gets no label. Nor does a name without a side, among names that give one.
    """
    labels: Labels = {}
    sides_by_person: dict[str, dict[PurePath, str]] = defaultdict(dict)
    for path in paths:
        match path.parent.parts:
            case (person,):
                labels[path] = Label(person)
                sides_by_person[person][path] = _find_side_in_name(path.stem, person)
            case (person, side) if side.lower() in SIDES:
                labels[path] = Label(person, side)
    sided = {
        person: sides
        for person, sides in sides_by_person.items()
        if sum(map(bool, sides.values())) >= MIN_SIDED_FRACTION * len(sides)
    }
    if any({"L", "R"} <= set(sides.values()) for sides in sided.values()):
        for person, sides in sided.items():
            for path, side in sides.items():
                if side:
                    labels[path] = Label(person, side)
                else:
                    del labels[path]
    return labels


def is_main_layout(labelled: Collection[PurePath], paths: Sequence[PurePath]) -> bool:
    """Return whether the paths that are not `labelled` are strays.

    One stray directory may hold more images than the dataset does, so the root's entries are counted too.
    """
    labelled_entries, entries = ({path.parts[0] for path in each} for each in (labelled, paths))
    return 2 * len(labelled_entries) >= len(entries) and 4 * len(labelled) >= len(paths)


def _find_side_in_name(stem: str, person: str) -> str:
    """Return L, R, or "" if `stem` gives neither or both. An initial in the person's name is no side."""
    if SIDE_IN_NAME.search(person):
        stem = stem.replace(person, "")
    sides = {word[0].upper() for word in SIDE_IN_NAME.findall(stem)}
    return sides.pop() if len(sides) == 1 else ""

"""Layouts that look like one directory per identity, but whose file names show otherwise."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from device.domain.errors import DatasetError
from device.recognition.path_patterns import Labels
from device.recognition.pattern_suggestions import (
    NUMBERED_SIDE_NAME,
    CheckedPattern,
    check_pattern,
    suggest_patterns,
)

DIRECTORY_PATTERN = "{person}/*"
NUMBERED_SIDE_PATTERN = "{person}/*0{side}??"
# A container is a directory such as `raw` or `train`, whose file names give the people.
MAX_CONTAINER_COUNT = 3
MIN_NUMBERS_PER_CONTAINER = 4
MIN_NAMES_PER_CONTAINER = 8  # fewer may be one person's views, such as front_1.png and up_1.png


def check_directory_labels(labels: Labels, paths: Sequence[PurePath]) -> None:
    """Raise `DatasetError`, with the pattern for each reading, if a directory may hold several identities."""
    people = {path: label.person for path, label in labels.items() if len(path.parts) == 2}
    if 2 * len(people) <= len(labels):  # side directories leave no doubt
        return
    if _has_numbered_sides(people) and (checked := check_pattern(NUMBERED_SIDE_PATTERN, paths)):
        problem = "the file names number two sides or sessions in each directory. For sides"
    elif checked := _find_people_in_names(len(set(people.values())), paths):
        problem = "the file names give several people in each directory. To read them"
    else:
        return
    raise DatasetError(
        f"{problem}, {checked}; for one identity per directory, {check_pattern(DIRECTORY_PATTERN, paths)}"
    )


def _has_numbered_sides(people: dict[PurePath, str]) -> bool:
    """In MMU2's 7/070203.bmp, 02 is the eye; another dataset may number its sessions so."""
    side_numbers = [
        match[2]
        for path, person in people.items()
        if (match := NUMBERED_SIDE_NAME.fullmatch(path.stem)) and match[1].lstrip("0") == person.lstrip("0")
    ]
    return 2 * len(side_numbers) > len(people) and len(set(side_numbers)) == 2


def _find_people_in_names(directory_count: int, paths: Sequence[PurePath]) -> CheckedPattern | None:
    """IIT Delhi's raw/001_2.bmp, read from above `raw`, would be one person named raw."""
    if directory_count > MAX_CONTAINER_COUNT:
        return None
    for checked in suggest_patterns(paths):
        is_numbered = all(re.fullmatch("[0-9]{1,4}", name) for name in checked.people)
        has_dates = any(re.search("[0-9]{4}.?[0-9]{2}", name) for name in checked.people)
        min_count = MIN_NUMBERS_PER_CONTAINER if is_numbered else MIN_NAMES_PER_CONTAINER
        if (
            checked.has_repeated_people
            and not has_dates
            and len(checked.people) >= min_count * directory_count
        ):
            return checked
    return None

"""Deriving patterns from a dataset's paths. Each is checked against all of the paths before it is shown."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

from device.domain.errors import DatasetError
from device.recognition.directory_layout import SIDE_IN_NAME, is_main_layout
from device.recognition.path_patterns import SIDES, Labels, match_pattern

SHOWN_IDENTITY_COUNT = 4
MAX_DERIVATION_PATHS = 500  # an even sample of the paths; the check uses all of them
MIN_RETAINED_FRACTION = 0.95  # of people and of their images, when a narrower pattern excludes strays
NUMBERED_SIDE_NAME = re.compile("([0-9]+)0([12])[0-9]{2}")  # MMU2's 070203: person 7, eye 2, image 3
_PARTITION_NAME = re.compile(r"(?i)(train(ing)?|test(ing)?|val(id(ation)?)?|gallery|probes?|session.*)")


class CheckedPattern(NamedTuple):
    pattern: str
    labels: Labels
    path_count: int  # including the paths that it does not match

    @property
    def people(self) -> set[str]:
        return {label.person for label in self.labels.values()}

    @property
    def has_repeated_people(self) -> bool:
        return len(self.people) > 1 and 2 * len(self.labels) >= 3 * len(self.people)

    @property
    def matches_most_paths(self) -> bool:
        return 4 * len(self.labels) >= 3 * self.path_count

    def __str__(self) -> str:
        identities = list(dict.fromkeys(label.identity for label in self.labels.values()))
        shown = ", ".join(identities[:SHOWN_IDENTITY_COUNT])
        shown += ", ..." if len(identities) > SHOWN_IDENTITY_COUNT else ""
        noun = "identity" if len(identities) == 1 else "identities"
        return (
            f"--pattern {shlex.quote(self.pattern)} gives {len(identities):,} {noun} ({shown}) "
            f"from {len(self.labels):,} of {self.path_count:,} images"
        )


def check_pattern(pattern: str, paths: Sequence[PurePath]) -> CheckedPattern | None:
    """Return what `pattern` gives, or None if it does not describe the main layout of `paths`."""
    with suppress(DatasetError):  # a file's name may hold braces, and {side} may match three numbers
        checked = CheckedPattern(pattern, match_pattern(pattern, paths), len(paths))
        if checked.matches_most_paths or is_main_layout(checked.labels, paths):
            return checked
    return None


def format_pattern_advice(paths: Sequence[PurePath]) -> str:
    """Return the most plausible pattern and its alternatives, each with the identities that it gives."""
    if not (suggestions := suggest_patterns(paths)):
        return "no pattern was found for these paths, so put each person's images in a directory of their own"
    best, *others = suggestions
    advice = [str(best)]
    if sided := _add_numbered_side(best, paths):
        advice.append(f"if the numbers after the person are sides and not sessions, {sided}")
    # The outermost field may be a camera or a site, and then another field has many more values.
    alternatives = (each for each in others if len(each.people) > 2 * len(best.people))
    if alternative := next((each for each in alternatives if each.has_repeated_people), None):
        advice.append(f"or {alternative}")
    return "; ".join(advice)


def suggest_patterns(paths: Sequence[PurePath]) -> list[CheckedPattern]:
    """Return the patterns that take the person from a directory or the file name, most plausible first."""
    sample = paths[:: len(paths) // MAX_DERIVATION_PATHS + 1]
    (main_depth, _), *other_depths = Counter(len(path.parent.parts) for path in sample).most_common()
    depths = [main_depth, *(depth for depth, count in other_depths if 4 * count >= len(sample))]
    ranked: list[tuple[int, CheckedPattern]] = []  # each with the level of {person} in the path
    for depth in depths:
        same_depth = [path for path in sample if len(path.parent.parts) == depth]
        for level in range(depth):
            variants = zip(*(_derive_directory_patterns(path, level) for path in same_depth), strict=True)
            if checked := _select_narrowest(map(_get_commonest, variants), paths):
                ranked.append((level, checked))
        ranked += [(depth, checked) for checked in _check_name_patterns(same_depth, paths)]
    return [checked for _, checked in sorted(ranked, key=lambda each: _rank_pattern(*each), reverse=True)]


def _rank_pattern(level: int, checked: CheckedPattern) -> tuple[int, ...]:
    """Datasets nest from coarse to fine, so the person is the outermost field with several values."""
    people = checked.people
    is_partition = 2 * sum(bool(_PARTITION_NAME.fullmatch(name)) for name in people) > len(people)
    is_side = all(name.lower() in SIDES for name in people)
    return (
        not (is_partition or is_side),
        checked.has_repeated_people,
        min(len(people), 3),
        -level,
        "{side}" in checked.pattern and checked.matches_most_paths,
        len(people),
        len(checked.labels),
    )


def _derive_directory_patterns(path: PurePath, level: int) -> list[str]:
    """Return patterns for `path` with {person} at the directory `level`, from the narrowest to the widest."""
    directories = list(path.parent.parts)
    narrow = [re.sub("[0-9]+", "{number}", name) for name in directories]
    wide, widest = ["*"] * len(directories), ["*"] * len(directories)
    side_level = next((i for i, name in enumerate(directories) if name.lower() in SIDES and i != level), None)
    name = "*"
    if side_level is not None:
        narrow[side_level] = wide[side_level] = "{side}"
    elif SIDE_IN_NAME.search(path.stem):
        name = _generalise_text(path.stem)
    elif NUMBERED_SIDE_NAME.fullmatch(path.stem):
        name = "*0{side}??"
    narrow[level] = wide[level] = widest[level] = "{person}"
    unsided = [field.replace("{side}", "*") for field in narrow]
    variants = [[*narrow, name], [*wide, name], [*unsided, "*"], [*widest, "*"]]
    if level == 0:  # also for people whose images are at different depths
        variants.append(["{person}", "*"])
    return ["/".join(variant) for variant in variants]


def _select_narrowest(patterns: Iterable[str], paths: Sequence[PurePath]) -> CheckedPattern | None:
    """Return the first of `patterns` that drops only strays from the last, which is the widest."""
    candidates = [checked for each in dict.fromkeys(patterns) if (checked := check_pattern(each, paths))]
    if not candidates:
        return None
    widest = candidates[-1]
    for checked in candidates:
        people = checked.people
        own_image_count = sum(label.person in people for label in widest.labels.values())
        min_person_count = min(len(widest.people) - 1, MIN_RETAINED_FRACTION * len(widest.people))
        if len(people) >= min_person_count and len(checked.labels) >= MIN_RETAINED_FRACTION * own_image_count:
            return checked
    return widest


def _check_name_patterns(sample: Sequence[PurePath], paths: Sequence[PurePath]) -> Iterator[CheckedPattern]:
    prefix = "*/" if sample[0].parent.parts else ""
    counts = Counter(pattern for path in sample for pattern in _derive_name_patterns(path.stem))
    patterns = [pattern for pattern, _ in counts.most_common(4)]
    if not prefix:  # in a directory, a whole name is more often the image's number
        patterns.append("{person}")
    return filter(None, (check_pattern(prefix + pattern, paths) for pattern in patterns))


def _derive_name_patterns(stem: str) -> Iterator[str]:
    if NUMBERED_SIDE_NAME.fullmatch(stem):
        yield "{person}0{side}??"
    if numbered := re.fullmatch("([^0-9]*)[0-9]+([^0-9].*)", stem):  # 001_2, S1001L03
        yield f"{numbered[1]}{{person}}{_generalise_text(numbered[2]) if numbered[2][1:] else numbered[2]}"
    if named := re.fullmatch(r"[^0-9]+?([ _.(-]+(?i:left|right|l|r))?([ _.(-]*)[0-9]+(.*)", stem):  # Ada_2
        side = _generalise_text(named[1] or "")
        tail = "*" if named[3] and side else _generalise_text(named[3])
        yield f"{{person}}{side}{named[2]}{{number}}{tail}"
    if separator := re.search("(?<=.)[ _-]", stem):  # ada_front
        yield f"{{person}}{separator[0]}*"


def _generalise_text(text: str) -> str:
    """Replace a side with {side} and the rest with wildcards, keeping the characters that delimit fields."""
    if not (side := SIDE_IN_NAME.search(text)):
        return f"{text[0]}*" if text else ""
    before, after = text[: side.start()], text[side.end() :]
    first_separator = before[0] if len(before) > 1 and not before[0].isalnum() else ""
    last = "{number}" if before[-1:].isdigit() else before[-1:]
    following = "{number}*" if after[:1].isdigit() else f"{after[0]}*" if after else ""
    return f"{first_separator}{'*' if len(before) > 1 else ''}{last}{{side}}{following}"


def _add_numbered_side(checked: CheckedPattern, paths: Sequence[PurePath]) -> CheckedPattern | None:
    """Return `checked` with the field after {person} as {side}, if that divides every person in two."""
    pattern = re.sub(r"(?<=\{person\}/)\{number\}(?=/)", "{side}", checked.pattern)
    pattern = re.sub(r"(?<=\{person\})([_-])\*$", r"\1{side}\1*", pattern)
    sided = check_pattern(pattern, paths) if pattern != checked.pattern else None
    return sided if sided and len(sided.labels) == len(checked.labels) else None


def _get_commonest(patterns: Iterable[str]) -> str:
    return Counter(patterns).most_common(1)[0][0]

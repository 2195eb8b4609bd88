"""Reading a directory tree of labelled images."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from device.domain.errors import DatasetError
from device.domain.modality import Side
from device.recognition.dataset_files import get_natural_sort_key, list_entries, list_media_files
from device.recognition.directory_layout import is_main_layout, match_directories
from device.recognition.image_formats import IMAGE_SUFFIXES, describe_unsupported_format
from device.recognition.layout_checks import check_directory_labels
from device.recognition.path_patterns import SIDES, Label, Labels, match_pattern
from device.recognition.pattern_suggestions import format_pattern_advice

type Dataset = dict[str, list[Path]]  # identity -> its images, in natural order
type People[Item] = dict[str, dict[Side | None, list[Item]]]  # name -> side, if given -> its items

_BACKUP_NAME = re.compile(r"(?i).*(~|\.(bak|orig|old|tmp|part|crdownload))")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DatasetScan:
    """The labels of a dataset's images, and everything that is left out."""

    labels: dict[Path, Label]
    unsupported_files: dict[Path, str]  # each with the reason
    unlabelled_entries: dict[Path, str]  # images, or directories of them, each with the reason
    people_without_images: list[str]

    def group_identities(self) -> Dataset:
        """Each side is an identity of its own, named `person-side`."""
        dataset: Dataset = {}
        for path, label in self.labels.items():
            dataset.setdefault(label.identity, []).append(path)
        return dataset

    def group_people(self) -> People[Path]:
        """Group the images for enrolment. A directory named `ada-left` gives no side."""
        rows = [(person, SIDES.get(side.lower()), path) for path, (person, side) in self.labels.items()]
        return group_by_person(rows)

    def get_sides(self) -> dict[Path, Side]:
        """Return the side of each image whose path gives one."""
        return {path: SIDES[side.lower()] for path, (_, side) in self.labels.items() if side}

    def format_skipped_files(self) -> list[str]:
        reasons = self.unsupported_files | self.unlabelled_entries
        return [f"{path}: {reason}" for path, reason in reasons.items()]

    def log_omissions(self) -> None:
        for message in self.format_skipped_files():
            log.warning("skipped %s", message)
        for name in self.people_without_images:
            log.warning("skipped %s: no image that Earis decodes", name)


def read_dataset(root: Path, pattern: str | None = None) -> Dataset:
    """Return the identities of `scan_dataset`, and log what it leaves out."""
    scan = scan_dataset(root, pattern)
    scan.log_omissions()
    return scan.group_identities()


def scan_dataset(root: Path, pattern: str | None = None) -> DatasetScan:
    """Label the images below `root` by their directories, or by the `pattern` of `match_pattern`."""
    reasons = {path.relative_to(root): _get_unsupported_reason(path) for path in list_media_files(root)}
    images = [path for path, reason in reasons.items() if not reason]
    unsupported = {root / path: reason for path, reason in reasons.items() if reason}
    if not images:
        first_reason = next((f"; {path} is {reason}" for path, reason in unsupported.items()), "")
        raise DatasetError(f"{root} holds no images{first_reason or ' (extract an archive first)'}")
    labels = _label_images(images, pattern)
    if pattern and not pattern.startswith("{person}/"):
        names = [label.person for label in match_pattern(pattern, list(reasons)).values()]
    else:
        names = [path.name for path, is_directory in list_entries(root) if is_directory]
    unlabelled = _describe_unlabelled(images, labels, pattern)
    known_names = {label.person for label in labels.values()} | set(map(str, unlabelled))
    return DatasetScan(
        {root / path: Label(_normalise_name(person), side) for path, (person, side) in labels.items()},
        unsupported,
        {root / path: reason for path, reason in unlabelled.items()},
        [_normalise_name(name) for name in dict.fromkeys(names) if name not in known_names],
    )


def label_images(paths: Iterable[Path], pattern: str | None = None) -> Dataset:
    """As `read_dataset`, for relative `paths` that need not exist."""
    images = sorted(paths, key=lambda path: list(map(get_natural_sort_key, path.parts)))
    labels = _label_images(images, pattern)
    unlabelled = {
        Path(path): reason for path, reason in _describe_unlabelled(images, labels, pattern).items()
    }
    scan = DatasetScan({Path(path): label for path, label in labels.items()}, {}, unlabelled, [])
    scan.log_omissions()
    return scan.group_identities()


def group_by_person[Item](rows: Sequence[tuple[str, Side | None, Item]]) -> People[Item]:
    """Group (name, side, item) rows. `Ada/left` and `ada/right` are one person, as they are in a roster."""
    spellings = {name.strip().casefold(): name for name, side, _ in reversed(rows) if side}
    people: People[Item] = {}
    for name, side, item in rows:
        spelling = spellings.get(name.strip().casefold(), name)
        people.setdefault(spelling, {}).setdefault(side, []).append(item)
    return people


def get_person_name(identity: str) -> str:
    """Return the identity without its side: both eyes or ears of a person belong in the same split."""
    person, _, side = identity.rpartition("-")
    return person if person and side.lower() in SIDES else identity


def _get_unsupported_reason(path: Path) -> str | None:
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return None
    if _BACKUP_NAME.fullmatch(path.name):  # it would match its original, and so flatter an evaluation
        return "a backup or temporary file; rename it to use it"
    return describe_unsupported_format(path)


def _label_images(images: Sequence[PurePath], pattern: str | None) -> Labels:
    if pattern:
        if labels := match_pattern(pattern, images):
            return labels
        raise DatasetError(
            f"{pattern!r} matches no image, such as {images[0]}: {format_pattern_advice(images)}"
        )
    labels = match_directories(images)
    if not is_main_layout(labels, images):
        example = next(path for path in images if path not in labels)
        raise DatasetError(f"{example} is not in a person's directory: {format_pattern_advice(images)}")
    check_directory_labels(labels, images)
    return labels


def _describe_unlabelled(
    images: Sequence[PurePath], labels: Labels, pattern: str | None
) -> dict[PurePath, str]:
    """Name each image without a label, or its top-level directory if that has no labelled image."""
    labelled_entries = {path.parts[0] for path in labels}
    counts = Counter(
        path if path.parts[0] in labelled_entries else PurePath(path.parts[0])
        for path in images
        if path not in labels
    )
    image_set = set(images)
    reasons = {}
    for path, image_count in counts.items():
        if pattern:
            reason = "not matched by --pattern"
        elif len(path.parts) == 2:
            reason = "its name gives no side, unlike the others in its directory"
        else:
            reason = "not at PERSON/IMAGE or PERSON/SIDE/IMAGE; --pattern reads other layouts"
        count_text = f"{image_count:,} image{'' if image_count == 1 else 's'} "
        reasons[path] = reason if path in image_set else count_text + reason
    return reasons


def _normalise_name(name: str) -> str:
    return unicodedata.normalize("NFC", name)  # macOS stores file names in NFD, and keyboards produce NFC

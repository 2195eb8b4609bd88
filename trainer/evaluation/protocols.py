"""Evaluation protocols: which images are training data, references and probes in each fold."""

import math
import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

from device.domain.errors import DatasetError, EarisError
from device.recognition.dataset import Dataset, get_person_name

MAX_FOLD_COUNT = 1000
OPEN_SET_GROUP_COUNT = 3  # training, enrolled and non-mated

DESCRIPTIONS = {
    "door": "three groups of people rotate as training, enrolled (by their first {n} images) and non-mated",
    "first": "each identity's first {n} images train, and the others test",
    "last": "each identity's last {n} of its images test, and the others train",
    "leave": "{n} of each identity's images test, in every combination, and the others train",
    "pairs": "every pair of images is one comparison, and identification follows door={n}",
}


@dataclass(frozen=True)
class Fold:
    training: Dataset
    references: Dataset
    probes: Dataset  # non-mated if their identity has no references

    @property
    def is_open_set(self) -> bool:
        return not self.probes.keys() <= self.references.keys()


@dataclass(frozen=True)
class Protocol:
    """`--protocol KIND=N`, where N is `image_count`."""

    kind: str
    image_count: int

    def __str__(self) -> str:
        return f"{self.kind}={self.image_count}: {DESCRIPTIONS[self.kind].format(n=self.image_count)}"

    @property
    def compares_all_pairs(self) -> bool:
        return self.kind == "pairs"

    def build_folds(self, dataset: Dataset) -> list[Fold]:
        count = self.image_count
        # Only an identity with more than image_count images has both references and probes.
        sizes = {name: len(paths) for name, paths in dataset.items() if len(paths) > count}
        if len(sizes) < 2:
            raise DatasetError(
                f"--protocol {self.kind}={count} needs 2 identities with over {count} images each, "
                f"and the dataset has {len(sizes)}: add images, or choose a smaller number"
            )
        match self.kind:
            case "door":
                return list(_build_open_set_folds(dataset, count))
            case "pairs":  # two people still have pairs to verify
                has_groups = len(set(map(get_person_name, dataset))) >= OPEN_SET_GROUP_COUNT
                return list(_build_open_set_folds(dataset, count)) if has_groups else []
            case "first":
                probe_indices = {name: range(count, size) for name, size in sizes.items()}
                return [_build_closed_set_fold(dataset, probe_indices)]
            case "last":
                probe_indices = {name: range(size - count, size) for name, size in sizes.items()}
                return [_build_closed_set_fold(dataset, probe_indices)]
            case _:
                return _build_leave_out_folds(dataset, sizes, count)


def parse_protocol(text: str) -> Protocol:
    match = re.fullmatch(r"([a-z]+)=([1-9][0-9]{0,5})", text.strip())
    if not match or match[1] not in DESCRIPTIONS:
        choices = ", ".join(f"{kind}=N" for kind in DESCRIPTIONS)
        raise EarisError(f"--protocol takes one of {choices}, with N from 1, not {text!r}")
    return Protocol(match[1], int(match[2]))


def _build_closed_set_fold(dataset: Dataset, probe_indices: Mapping[str, Container[int]]) -> Fold:
    """Make the images at each identity's `probe_indices` probes, and the others training and references."""
    training: Dataset = {}
    probes: Dataset = {}
    for name, paths in dataset.items():
        for index, path in enumerate(paths):
            (probes if index in probe_indices.get(name, ()) else training).setdefault(name, []).append(path)
    return Fold(training, training, probes)


def _build_leave_out_folds(dataset: Dataset, sizes: Mapping[str, int], probe_count: int) -> list[Fold]:
    """Return a fold for each combination of `probe_count` image indices, of the identities in `sizes`."""
    max_size = max(sizes.values())
    if (fold_count := math.comb(max_size, probe_count)) > MAX_FOLD_COUNT:
        raise DatasetError(
            f"leaving out {probe_count} of {max_size} images makes {fold_count:,} folds; "
            f"the limit is {MAX_FOLD_COUNT:,}"
        )
    # An identity that lacks one of the indices has no probes, so each of its combinations is tested once.
    return [
        _build_closed_set_fold(dataset, {name: indices for name, size in sizes.items() if indices[-1] < size})
        for indices in combinations(range(max_size), probe_count)
    ]


def _build_open_set_folds(dataset: Dataset, reference_count: int) -> Iterator[Fold]:
    people = sorted(set(map(get_person_name, dataset)))
    if len(people) < OPEN_SET_GROUP_COUNT:
        raise DatasetError(
            f"--protocol door needs {OPEN_SET_GROUP_COUNT} people, and the dataset has {len(people)}; "
            f"try --protocol first={reference_count}"
        )
    group_indices = {person: index % OPEN_SET_GROUP_COUNT for index, person in enumerate(people)}
    groups: list[Dataset] = [{} for _ in range(OPEN_SET_GROUP_COUNT)]
    for name, paths in dataset.items():
        groups[group_indices[get_person_name(name)]][name] = paths
    for rotation in range(OPEN_SET_GROUP_COUNT):
        training, enrolled, non_mated = groups[rotation:] + groups[:rotation]
        enrolled = {name: paths for name, paths in enrolled.items() if len(paths) > reference_count}
        if enrolled:
            references = {name: paths[:reference_count] for name, paths in enrolled.items()}
            mated = {name: paths[reference_count:] for name, paths in enrolled.items()}
            yield Fold(training, references, mated | non_mated)

"""Finding identities that hold two eyes or ears, and the pattern that tells them apart."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePath

import numpy as np
from scipy.sparse.csgraph import connected_components

from device.recognition.arrays import FloatArray
from device.recognition.dataset import get_person_name
from device.recognition.path_patterns import Labels
from device.recognition.pattern_suggestions import check_pattern
from trainer.samples import LabelledSamples

type Clusters = tuple[list[Path], list[Path]]  # an identity's two largest sets of matching images

# Set by hand, on the datasets of docs/evaluation.md with their sides merged and apart.
LINK_QUANTILE = 0.999  # two images match above this quantile of the non-mated scores
MAX_LINK_FRACTION = 0.6  # of the way to a typical nearest mate; beyond it, the matcher cannot tell
UNRELATED_QUANTILE = 0.9  # two clusters are unrelated if their mean score is below this quantile
MIN_EXPLAINED_FRACTION = 0.9  # of the mixed identities, that a suggested pattern must separate
MAX_SIDE_OFFSET = 8  # characters between the side and either end of a file name


def find_mixed_identities(labelled: LabelledSamples, similarity: FloatArray) -> dict[str, Clusters]:
    """Return each identity with two sets of images that match within a set, but not across the sets."""
    labels = labelled.labels
    is_valid = np.isfinite(similarity) & ~np.eye(len(labels), dtype=bool)
    is_mated = is_valid & (labels[:, None] == labels)
    is_non_mated = is_valid & ~is_mated
    if not is_mated.any() or not is_non_mated.any():
        return {}
    quantiles = np.quantile(similarity[is_non_mated], [0.5, UNRELATED_QUANTILE, LINK_QUANTILE])
    median, unrelated_threshold, link_threshold = quantiles
    nearest_mated = np.median(np.where(is_mated, similarity, -np.inf).max(axis=1)[is_mated.any(axis=1)])
    if link_threshold - median > MAX_LINK_FRACTION * (nearest_mated - median):
        return {}
    mixed = {}
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        _, components = connected_components(similarity[np.ix_(rows, rows)] > link_threshold)
        clusters = sorted((rows[components == each] for each in np.unique(components)), key=len, reverse=True)
        if len(clusters) < 2 or len(clusters[1]) < 2:
            continue
        if similarity[np.ix_(clusters[0], clusters[1])].mean() < unrelated_threshold:
            first, second = ([labelled.paths[row] for row in cluster] for cluster in clusters[:2])
            mixed[labelled.names[rows[0]]] = (first, second)
    return mixed


def format_side_advice(labelled: LabelledSamples, mixed: Mapping[str, Clusters]) -> str:
    """Return a pattern whose sides agree with the clusters of `mixed`, or else how to move the files."""
    # The samples that pad a small dataset have no file.
    names = {path: name for path, name in zip(labelled.paths, labelled.names, strict=True) if path.is_file()}
    root = Path(os.path.commonpath(names) if names else "")
    people: dict[PurePath, str] = {
        path.relative_to(root): get_person_name(name) for path, name in names.items()
    }
    for pattern in _list_side_patterns() if people else ():
        checked = check_pattern(pattern, list(people))
        if checked and _keeps_people(checked.labels, people):
            sides = {root / path: label.side for path, label in checked.labels.items()}
            separated_count = sum(_are_separated(clusters, sides) for clusters in mixed.values())
            if separated_count >= MIN_EXPLAINED_FRACTION * len(mixed):
                return f"if these are left and right, then in {root}, {checked}"
    return "if these are left and right, move them to PERSON/left and PERSON/right"


def _list_side_patterns() -> Iterator[str]:
    yield from ("{person}/{side}/*", "{person}/*/{side}/*", "{side}/{person}/*")
    for prefix in ("{person}/", "{person}/*/", "{person}_"):
        yield from (f"{prefix}*_{{side}}_*", f"{prefix}{{side}}_*")
        for offset in range(MAX_SIDE_OFFSET + 1):
            yield from (f"{prefix}*{{side}}{'?' * offset}", f"{prefix}{'?' * offset}{{side}}*")


def _keeps_people(labels: Labels, people: Mapping[PurePath, str]) -> bool:
    """Return whether `labels` covers every path, and groups them by person as `people` does."""
    pairs = {(label.person, people[path]) for path, label in labels.items()}
    new_people = {label.person for label in labels.values()}
    return len(labels) == len(people) and len(pairs) == len(new_people) == len(set(people.values()))


def _are_separated(clusters: Sequence[Sequence[Path]], sides: Mapping[Path, str]) -> bool:
    first, second = ({sides.get(path) for path in cluster} for cluster in clusters)
    return first.isdisjoint(second)

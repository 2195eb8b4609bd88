"""A dataset's images, preprocessed by the device's own code."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from device.recognition.acquisition import Rejection, acquire_sample
from device.recognition.arrays import IndexArray
from device.recognition.components import build_preprocessor
from device.recognition.dataset import Dataset
from device.recognition.model import ComponentSpec
from device.recognition.sample import Sample
from trainer.parallel import map_in_threads


@dataclass(frozen=True)
class LabelledSamples:
    """Samples, each with the name of its identity and the path of its image."""

    samples: list[Sample]
    names: list[str]
    paths: list[Path]

    def __len__(self) -> int:
        return len(self.samples)

    def __add__(self, other: Self) -> Self:
        return type(self)(self.samples + other.samples, self.names + other.names, self.paths + other.paths)

    @property
    def labels(self) -> IndexArray:
        """Each sample's identity, as an index into the sorted names."""
        return np.unique(self.names, return_inverse=True)[1]

    def select_rows(self, rows: Iterable[int]) -> Self:
        rows = list(rows)
        return type(self)(
            [self.samples[row] for row in rows],
            [self.names[row] for row in rows],
            [self.paths[row] for row in rows],
        )

    def select_first(self, max_count: int) -> Self:
        return self.select_rows(range(min(len(self), max_count)))

    def select_identities(self, identities: Iterable[str]) -> Self:
        selected = set(identities)
        return self.select_rows(row for row, name in enumerate(self.names) if name in selected)

    def group_by_identity(self) -> dict[str, Self]:
        """Return each identity's samples, in order of first appearance."""
        rows_by_name = defaultdict(list)
        for row, name in enumerate(self.names):
            rows_by_name[name].append(row)
        return {name: self.select_rows(rows) for name, rows in rows_by_name.items()}


class PreprocessedDataset(NamedTuple):
    """The samples of the usable images, and the rejection of each other image."""

    labelled: LabelledSamples
    rejections: dict[Path, Rejection]

    def select_images(self, subset: Dataset) -> Self:
        selected = {path for paths in subset.values() for path in paths}
        rows = (row for row, path in enumerate(self.labelled.paths) if path in selected)
        rejections = {path: rejection for path, rejection in self.rejections.items() if path in selected}
        return type(self)(self.labelled.select_rows(rows), rejections)


def preprocess_dataset(dataset: Dataset, spec: ComponentSpec) -> PreprocessedDataset:
    paths = [path for paths in dataset.values() for path in paths]
    acquire = partial(acquire_sample, build_preprocessor(spec))
    return collect_samples(dataset, map_in_threads(acquire, paths, "preprocessing"))


def collect_samples(dataset: Dataset, results: Iterable[Sample | Rejection]) -> PreprocessedDataset:
    """Label `results`, which hold one item for each image in the order of `dataset`."""
    images = [(name, path) for name, paths in dataset.items() for path in paths]
    labelled, rejections = LabelledSamples([], [], []), {}
    for (name, path), result in zip(images, results, strict=True):
        if isinstance(result, Rejection):
            rejections[path] = result
        else:
            labelled.samples.append(result)
            labelled.names.append(name)
            labelled.paths.append(path)
    return PreprocessedDataset(labelled, rejections)

"""Reading and partitioning real datasets, and caching generated ones."""

import re
import shutil
from collections.abc import Callable
from pathlib import Path

from device.domain.errors import DatasetError
from device.recognition.arrays import GreyImage
from device.recognition.dataset import Dataset, get_person_name, read_dataset
from trainer.synthetic.datasets import write_dataset


def read_joined_dataset(directories: str) -> Dataset:
    """Read one directory, or several joined by `+` that have no identity in common."""
    dataset: Dataset = {}
    for directory in directories.split("+"):
        part = _rename_numbered_sides(read_dataset(Path(directory)))
        if duplicates := dataset.keys() & part.keys():
            raise DatasetError(f"{directories} has the identity {min(duplicates)} in more than one directory")
        dataset |= part
    return dataset


def format_set_name(directories: str) -> str:
    return "+".join(Path(directory).name for directory in directories.split("+"))


def _rename_numbered_sides(dataset: Dataset) -> Dataset:
    """MMU2 numbers a person's eyes 1 and 2, which `get_person_name` would take for two people."""
    if not all(re.fullmatch(r"\d+-[12]", name) for name in dataset):
        return dataset
    return {name[:-1] + {"1": "L", "2": "R"}[name[-1]]: paths for name, paths in dataset.items()}


def partition_people(dataset: Dataset, group_count: int) -> list[Dataset]:
    """Assign the sorted people to `group_count` groups round-robin, with both sides of a person together."""
    people = sorted(set(map(get_person_name, dataset)))
    groups = (set(people[index::group_count]) for index in range(group_count))
    return [
        {name: paths for name, paths in dataset.items() if get_person_name(name) in group} for group in groups
    ]


def exclude_tuning_people(dataset: Dataset) -> Dataset:
    """Remove every third person from the first on: the iris pipeline's constants were chosen on them."""
    tuning_group = partition_people(dataset, 3)[0]
    return {name: paths for name, paths in dataset.items() if name not in tuning_group}


def generate_dataset_once(
    directory: Path, render_image: Callable[[int, int], GreyImage], person_count: int, shot_count: int
) -> Path:
    """Write a dataset to `directory` unless it exists. An interrupted run leaves no `directory`."""
    if not directory.exists():
        print(f"generating {person_count * shot_count:,} synthetic images", flush=True)
        staging_directory = directory.with_name("staging")
        shutil.rmtree(staging_directory, ignore_errors=True)
        write_dataset(staging_directory, render_image, range(person_count), shot_count).rename(directory)
    return directory

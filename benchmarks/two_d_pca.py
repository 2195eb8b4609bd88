"""Time 2D-PCA against scikit-learn's full PCA on the same ears, and measure its leave-one-out rank-1.

Usage: python benchmarks/two_d_pca.py DATASET
"""

import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
from harness.terminal import create_parser, format_rate, print_table
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

from device.recognition.arrays import FloatArray, IndexArray
from device.recognition.dataset import read_dataset
from trainer.recipes.nearest_ears import TwoDPcaNn
from trainer.samples import preprocess_dataset
from trainer.subspaces.linear import fit_2dpca, fit_pca

RUN_COUNT = 5


def report_fit_times(pictures: FloatArray, d: int) -> None:
    fit_functions: dict[str, Callable[[], object]] = {
        "Earis's 2D-PCA": lambda: fit_2dpca(pictures, d),
        "Earis's PCA": lambda: fit_pca(pictures),
        "scikit-learn's full PCA": lambda: PCA(svd_solver="full").fit(pictures.reshape(len(pictures), -1)),
    }
    cpu_seconds = [
        min(timeit.repeat(function, timer=time.process_time, number=1, repeat=RUN_COUNT))
        for function in fit_functions.values()
    ]
    rows = [
        [name, f"{1000 * seconds:.1f} ms", f"{seconds / cpu_seconds[0]:.0f}x"]
        for name, seconds in zip(fit_functions, cpu_seconds, strict=True)
    ]
    print_table([[f"fit on {len(pictures):,} images", f"CPU time, best of {RUN_COUNT}", "ratio"], *rows])


def count_rank_one(pictures: FloatArray, labels: IndexArray, d: int) -> int:
    """Count the images whose nearest neighbour is mated, when each in turn is left out of the fit."""
    rank_one_count = 0
    for row in range(len(pictures)):
        references = np.delete(pictures, row, axis=0)
        projection = fit_2dpca(references, d)
        nearest_index = cdist(projection(pictures[row : row + 1]), projection(references)).argmin()
        rank_one_count += int(np.delete(labels, row)[nearest_index] == labels[row])
    return rank_one_count


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("dataset_directory", type=Path, metavar="DATASET")
    dataset, recipe = read_dataset(parser.parse_args().dataset_directory), TwoDPcaNn()
    with threadpool_limits(1):
        labelled, _ = preprocess_dataset(dataset, recipe.fit_preprocessor(dataset, seed=0))
        pictures = np.array(list(map(recipe.picture(labelled).convert_sample, labelled.samples)))
        report_fit_times(pictures, recipe.d)
        rank_one_count = count_rank_one(pictures, labelled.labels, recipe.d)
    print(f"leave-one-out rank-1: {format_rate(rank_one_count, len(pictures))}")


if __name__ == "__main__":
    main()

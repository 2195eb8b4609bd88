"""Fit the coefficients of device/recognition/ear/score_normalisation.py.

    python benchmarks/ear_normalisation.py DATA

DATA holds two or more of the directories ami, iitd-ear, iitd-ear-cropped, bu-ear and awe, and only their
tuning people are used. Each dataset's model scores the non-mated pairs of its own held-out people, and those
of every other dataset.
"""

from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness.datasets import partition_people
from harness.terminal import create_parser, print_table
from sklearn.linear_model import QuantileRegressor

from device.recognition.arrays import FloatArray
from device.recognition.components import stack_templates
from device.recognition.dataset import read_dataset
from device.recognition.ear.matcher import EarMatcher
from device.recognition.ear.regions import compare_regions
from device.recognition.ear.score_normalisation import estimate_shifts
from device.recognition.ear.structure import compute_hamming_similarity
from device.recognition.model import ComponentSpec
from trainer.cli.options import parse_parameters
from trainer.recipes.ear import EarMaps
from trainer.samples import LabelledSamples, preprocess_dataset

DATASETS = ("ami", "iitd-ear", "iitd-ear-cropped", "bu-ear", "awe")
UNMODELLED_DATASET = "awe"  # web photographs have no one camera
FOLD_COUNT, MAX_SAMPLE_COUNT = 3, 120
# Only the pooled pairs of the models' own cameras suffice for the last.
ONSET_QUANTILE, TAIL_QUANTILE, VIEW_QUANTILE = 0.9, 0.99, 0.999
DUPLICATE_PEOPLE = {"025", "115"}  # in iitd-ear-cropped, they score as one person


class Pairs(NamedTuple):
    """One value for each non-mated pair."""

    scores: FloatArray  # the mean of the structure's three
    view_cosines: FloatArray  # at least 0
    cohort_shifts: FloatArray
    predicted_shifts: FloatArray  # from the novelty

    def compute_tail_score(self, growth_per_view: float) -> float:
        return float(np.quantile(self.scores / (1 + growth_per_view * self.view_cosines), TAIL_QUANTILE))


def compare_non_mated(matcher: EarMatcher, labelled: LabelledSamples) -> Pairs:
    labelled = labelled.select_first(MAX_SAMPLE_COUNT)
    probes = list(map(matcher.extract_features, labelled.samples))
    templates = stack_templates(list(map(matcher.encode_template, probes)))
    maps, views, novelties = map(np.array, zip(*(probe.structure for probe in probes), strict=True))
    similarity = np.array([compute_hamming_similarity(probe.structure, templates) for probe in probes])
    is_duplicate = np.isin(labelled.names, list(DUPLICATE_PEOPLE))
    is_non_mated = (labelled.labels[:, None] != labelled.labels) & ~np.outer(is_duplicate, is_duplicate)
    matrices = np.broadcast_arrays(
        np.array([compare_regions(each, maps).mean(axis=1) for each in maps]),
        np.maximum(views @ views.T, 0),
        np.ma.median(np.ma.array(similarity, mask=~is_non_mated), axis=1).data[:, None],
        estimate_shifts(0, np.minimum.outer(novelties, novelties)),
    )
    return Pairs(*(matrix[np.tril(is_non_mated)] for matrix in matrices))


def fit_coefficients(home: Pairs, foreign: dict[tuple[str, str], Pairs]) -> dict[str, float]:
    """GROWTH_PER_SHIFT is the lowest that covers every foreign camera, and not their mean."""
    regression = QuantileRegressor(quantile=VIEW_QUANTILE, alpha=0)
    regression.fit(home.view_cosines[:, None], home.scores)
    growth_per_view = float(regression.coef_[0] / regression.intercept_)
    home_shift = float(np.quantile(home.cohort_shifts, ONSET_QUANTILE))
    rows = [
        [
            pairs.compute_tail_score(growth_per_view) / home.compute_tail_score(growth_per_view),
            np.median(pairs.cohort_shifts),
            np.median(pairs.predicted_shifts),
        ]
        for pairs in foreign.values()
    ]
    cells = [[*names, *(f"{value:.2f}" for value in row)] for names, row in zip(foreign, rows, strict=True)]
    print_table([["model", "dataset", "growth", "cohort shift", "predicted shift"], *cells])
    growths, shifts, _ = np.transpose(rows)
    return {
        "GROWTH_PER_VIEW": growth_per_view,
        "HOME_SHIFT": home_shift,
        "GROWTH_PER_SHIFT": np.max((growths - 1) / (shifts - home_shift)),
    }


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("data_directory", type=Path, metavar="DATA")
    parser.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", help="a parameter of the recipe"
    )
    arguments = parser.parse_args()
    recipe = EarMaps().replace_parameters(parse_parameters(arguments.set))
    tuning_sets = {
        name: preprocess_dataset(partition_people(read_dataset(path), 3)[0], ComponentSpec("ear"))[0]
        for name in DATASETS
        if (path := arguments.data_directory / name).exists()
    }
    matchers, home = {}, []
    for name in [each for each in tuning_sets if each != UNMODELLED_DATASET]:
        labelled = tuning_sets[name]
        for fold in range(FOLD_COUNT):
            is_held_out = labelled.labels % FOLD_COUNT == fold
            spec = recipe.fit_matcher(labelled.select_rows(np.flatnonzero(~is_held_out)), seed=0)
            matchers[name] = EarMatcher(spec)
            home.append(compare_non_mated(matchers[name], labelled.select_rows(np.flatnonzero(is_held_out))))
    foreign = {
        (model_name, name): compare_non_mated(matchers[model_name], tuning_sets[name])
        for model_name, name in permutations(tuning_sets, 2)
        if model_name in matchers
    }
    coefficients = fit_coefficients(Pairs(*map(np.concatenate, zip(*home, strict=True))), foreign)
    print_table([["coefficient", "value"], *([name, f"{value:.3f}"] for name, value in coefficients.items())])


if __name__ == "__main__":
    main()

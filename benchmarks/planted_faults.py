"""Inject label faults into a dataset, and count the detections and the false alarms.

Usage: python benchmarks/planted_faults.py DATASET MODALITY [RECIPE]
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from harness.terminal import create_parser, print_table

from device.domain.modality import Modality
from device.recognition.arrays import FloatArray
from device.recognition.components import build_matcher
from device.recognition.dataset import read_dataset
from trainer.calibration.comparisons import PairwiseComparisons
from trainer.label_faults import find_label_faults
from trainer.recipes import find_recipe
from trainer.samples import LabelledSamples, preprocess_dataset
from trainer.training import train_model

ROUND_COUNT = 20


def detect_injected_faults(labelled: LabelledSamples, similarity: FloatArray, seed: int) -> dict[str, bool]:
    """Inject one fault of each kind into five random identities, and return whether each is detected."""
    names = np.array(labelled.names, object)
    identities = np.random.default_rng(seed).permutation(np.unique(names))
    split_name, source_name, target_name, removed_name, orphan_target_name = identities[:5]
    split_rows, (moved_row, *_), (orphan_row, *removed_rows) = (
        np.flatnonzero(names == name).tolist() for name in (split_name, source_name, removed_name)
    )
    duplicate_name = f"{split_name}~"
    names[split_rows[len(split_rows) // 2 :]] = duplicate_name
    names[moved_row], names[orphan_row] = target_name, orphan_target_name
    kept_rows = np.setdiff1d(range(len(names)), removed_rows)
    relabelled = replace(labelled, names=names.tolist()).select_rows(kept_rows)
    faults = find_label_faults(relabelled, similarity[np.ix_(kept_rows, kept_rows)])
    return {
        "duplicate identity": (split_name, duplicate_name) in faults.duplicate_identities,
        "mislabelled image": (labelled.paths[moved_row], source_name) in faults.mislabelled_images,
        "image of an unknown person": (labelled.paths[orphan_row], None) in faults.mislabelled_images,
    }


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("dataset_directory", type=Path, metavar="DATASET")
    parser.add_argument("modality", type=Modality, metavar="MODALITY")
    parser.add_argument("recipe_name", nargs="?", metavar="RECIPE")
    arguments = parser.parse_args()
    dataset = read_dataset(arguments.dataset_directory)
    model = train_model(dataset, find_recipe(arguments.modality, arguments.recipe_name))
    labelled, _ = preprocess_dataset(dataset, model.preprocessor)
    similarity = PairwiseComparisons(build_matcher(model.matcher), labelled).similarity
    false_alarms = find_label_faults(labelled, similarity).format_messages()
    print(f"suspects with no fault injected: {len(false_alarms)}", *false_alarms, sep="\n  ")
    rounds = [detect_injected_faults(labelled, similarity, seed) for seed in range(ROUND_COUNT)]
    rows = [[kind, f"{sum(result[kind] for result in rounds)} of {ROUND_COUNT}"] for kind in rounds[0]]
    print_table([["injected fault", "detected"], *rows])


if __name__ == "__main__":
    main()

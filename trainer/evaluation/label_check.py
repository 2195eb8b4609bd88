"""Checking a dataset's labels with one system's model."""

from pathlib import Path

from trainer.encoding import EncodedSamples
from trainer.evaluation.results import LabelCheck
from trainer.evaluation.summary import format_relative_path
from trainer.label_faults import find_label_faults
from trainer.pair_scores import compute_all_similarities
from trainer.parallel import WorkerPool

MAX_LABEL_CHECK_IMAGES = 3000  # they are compared in all pairs


def check_labels(system_name: str, encoded: EncodedSamples, root: Path, pool: WorkerPool) -> LabelCheck:
    checked = encoded.select_paths(set(encoded.labelled.paths[:MAX_LABEL_CHECK_IMAGES]))
    faults = find_label_faults(checked.labelled, compute_all_similarities(checked, pool))
    return LabelCheck(
        system_name,
        len(checked.labelled) if faults.is_checked else 0,
        list(faults.duplicate_identities),
        [(format_relative_path(path, root), name) for path, name in faults.mislabelled_images],
        list(faults.caveats),
    )

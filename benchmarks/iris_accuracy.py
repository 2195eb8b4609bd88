"""Measure iris error rates on real datasets.

    python benchmarks/iris_accuracy.py SET SET... [--plot FILE] [--skip-preselection]

A SET is a directory, or several joined by `+`. Models are fitted as by `trainer export`, which keeps the
starter unless the fit is better.

The pairs of each SET are scored by a model fitted on the next one (those of the last, on the first), so list
them such that neighbours share neither a camera nor people.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import cv2
import numpy as np
from harness.datasets import exclude_tuning_people, format_set_name, partition_people, read_joined_dataset
from harness.identification import IDENTIFICATION_HEADER, count_identification_errors, extract_feature_set
from harness.terminal import create_parser, format_rate, print_table
from harness.verification import PairScores, ScoreMatrix
from matplotlib.figure import Figure

from device.domain.modality import Modality
from device.recognition.acquisition import Rejection, acquire_samples
from device.recognition.arrays import IndexArray
from device.recognition.calibration import compute_threshold
from device.recognition.components import stack_templates
from device.recognition.dataset import Dataset
from device.recognition.iris import preselection
from device.recognition.model import STARTER_PATHS, read_model
from device.recognition.recogniser import Recogniser
from device.recognition.sample import Sample
from trainer.evaluation.plots import PERCENT_FORMATTER, use_chart_style
from trainer.parallel import map_in_threads
from trainer.recipes.iris import PatchIca
from trainer.samples import LabelledSamples, PreprocessedDataset
from trainer.training import train_model

REFERENCE_COUNT = 3  # per member
REPORTED_FMR = 1e-4
TARGET_FMRS = (1e-2, 1e-3, 1e-4)


class IrisDataset(NamedTuple):
    name: str
    images: Dataset
    # Every iris model has the same preprocessor, so each image is preprocessed once.
    samples: dict[Path, list[Sample] | Rejection]
    preprocessed: PreprocessedDataset  # the first sample of each image, as the trainer uses


def load_dataset(directories: str, starter: Recogniser) -> IrisDataset:
    images = read_joined_dataset(directories)
    names = {path: name for name, paths in images.items() for path in paths}
    results = map_in_threads(partial(acquire_samples, starter.preprocessor), list(names), "preprocessing")
    samples = dict(zip(names, results, strict=True))
    rejections = {path: result for path, result in samples.items() if isinstance(result, Rejection)}
    first = {path: result[0] for path, result in samples.items() if not isinstance(result, Rejection)}
    labelled = LabelledSamples(list(first.values()), [names[path] for path in first], list(first))
    return IrisDataset(
        format_set_name(directories), images, samples, PreprocessedDataset(labelled, rejections)
    )


def export_model(dataset: IrisDataset, training: Dataset, starter: Recogniser, label: str) -> Recogniser:
    """Fit a model on `training`, a part of `dataset`, and print whether it is the starter."""
    model = train_model(
        training,
        PatchIca(),
        may_keep_starter=True,
        preprocess=lambda images, _: dataset.preprocessed.select_images(images),
    )
    is_starter = model.matcher == starter.model.matcher
    print(f"{label}: {'the starter' if is_starter else 'not the starter'}", flush=True)
    return Recogniser(model)


def report_identification(dataset: IrisDataset, starter: Recogniser) -> None:
    """Assign people to training, members and impostors; for the starter model, to the last two."""

    def measure_errors(recogniser: Recogniser, groups: Sequence[Dataset]) -> list[str]:
        members, impostors = (
            extract_feature_set(recogniser, group, dataset.samples.__getitem__) for group in groups
        )
        return count_identification_errors(
            recogniser, members, impostors, range(REFERENCE_COUNT)
        ).format_cells()

    training, *test_groups = partition_people(dataset.images, 3)
    trained = export_model(dataset, training, starter, "model trained on a third of the people")
    rows = [
        ["trained", *measure_errors(trained, test_groups)],
        ["starter", *measure_errors(starter, partition_people(dataset.images, 2))],
    ]
    print_table([["model", *IDENTIFICATION_HEADER], *rows])


def report_verification(dataset: IrisDataset, training: IrisDataset, starter: Recogniser) -> PairScores:
    """Score all pairs of `dataset` with a model fitted on `training`, and return the scores."""
    recogniser = export_model(
        training, training.images, starter, f"all pairs, with a model fitted on {training.name}"
    )
    matrix = ScoreMatrix(recogniser, dataset.images, dataset.preprocessed)
    all_pairs = matrix.select_pairs(dataset.images)
    held_out_pairs = matrix.select_pairs(exclude_tuning_people(dataset.images))
    for label, pairs in [("all people", all_pairs), ("held-out people", held_out_pairs)]:
        (error_count,) = pairs.count_false_non_matches(np.array([REPORTED_FMR]))
        print(f"  FNMR at FMR = {REPORTED_FMR:g}, {label}: {format_rate(error_count, len(pairs.mated), 2)}")
    for target_fmr in TARGET_FMRS:
        is_match = all_pairs.non_mated >= compute_threshold(target_fmr, 1)
        print(
            f"  FMR at a target of {target_fmr:g}: {is_match.sum():,} of {len(is_match):,} "
            f"({is_match.mean():.1e})"
        )
    return all_pairs


def measure_preselection_errors(recogniser: Recogniser, labelled: LabelledSamples) -> str:
    """Count the probes that match in an exhaustive search, but whose matching references are not preselected.

    A probe's gallery holds its identity's first REFERENCE_COUNT samples, and all samples of other identities.
    If two sets share an eye, its other label may displace those references.
    """
    names = np.array(labelled.names)
    templates = stack_templates([recogniser.encode_sample(sample) for sample in labelled.samples])
    preselector = recogniser.matcher.create_preselector()
    assert preselector, "the iris matcher has a preselector"
    is_reference, sample_counts = np.zeros(len(names), bool), Counter[str]()
    for row, name in enumerate(labelled.names):
        preselector.set_template(row, templates[row].tobytes())
        is_reference[row] = sample_counts[name] < REFERENCE_COUNT
        sample_counts[name] += 1
    threshold = compute_threshold(recogniser.model.calibration.target_fpir, len(names))

    def select_matches(probe: object, rows: IndexArray) -> IndexArray:
        scores = recogniser.compare_templates(probe, templates[rows], names[rows].tolist())
        return rows[scores.values >= threshold]

    probe_rows, error_count, shared_count = np.flatnonzero(~is_reference), 0, 0
    for row in probe_rows.tolist():
        probe, is_mated = recogniser.matcher.extract_features(labelled.samples[row]), names == names[row]
        matching_rows = select_matches(probe, np.flatnonzero(is_mated & is_reference))
        selected_rows = preselector.select_rows(probe, is_reference | ~is_mated)
        if len(matching_rows) and not np.isin(matching_rows, selected_rows).any():
            error_count += 1
            shared_count += len(select_matches(probe, selected_rows)) > 0
    return f"{format_rate(error_count, len(probe_rows), 2)}, of which {shared_count} match another label"


def report_preselection(datasets: Sequence[IrisDataset], starter: Recogniser) -> None:
    merged = LabelledSamples([], [], [])
    for index, dataset in enumerate(datasets):
        labelled = dataset.preprocessed.labelled
        merged += LabelledSamples(
            labelled.samples, [f"{index}/{name}" for name in labelled.names], labelled.paths
        )
    print(f"\npreselection errors, with all {len(merged):,} images in one gallery")
    print("  full scan:", measure_preselection_errors(starter, merged))
    with patch.object(preselection, "FULL_SCAN_TEMPLATE_LIMIT", 0):
        print("  partial scan, as of a large gallery:", measure_preselection_errors(starter, merged))


def draw_det(pairs_by_name: dict[str, PairScores], output_path: Path) -> None:
    fmrs = np.geomspace(1e-5, 0.1, 100)
    with use_chart_style():
        figure = Figure((6, 3.6), layout="constrained")
        axes = figure.add_subplot(
            xscale="log", xlabel="false match rate (FMR)", ylabel="false non-match rate (FNMR)"
        )
        for line_style, (name, pairs) in zip(cycle(["-", "-.", "--", ":"]), pairs_by_name.items()):
            fnmrs = pairs.count_false_non_matches(fmrs) / len(pairs.mated)
            axes.plot(fmrs, fnmrs, line_style, label=f"{name}, {len(pairs.mated):,} mated pairs")
        axes.xaxis.set_major_formatter(PERCENT_FORMATTER)
        axes.yaxis.set_major_formatter(PERCENT_FORMATTER)
        figure.legend(loc="outside upper center", ncols=2)
        figure.savefig(output_path, metadata={"Date": None})


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("sets", nargs="+", metavar="SET")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="the chart of DET curves to write")
    parser.add_argument("--skip-preselection", action="store_true", help="omit the preselection errors")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    starter = Recogniser(read_model(STARTER_PATHS[Modality.IRIS]))
    datasets = [load_dataset(directories, starter) for directories in arguments.sets]
    pairs_by_name = {}
    for dataset, next_dataset in zip(datasets, datasets[1:] + datasets[:1], strict=True):
        labelled, rejections = dataset.preprocessed
        print(f"\n{dataset.name}: {len(labelled):,} of {len(labelled) + len(rejections):,} images acquired")
        report_identification(dataset, starter)
        pairs_by_name[dataset.name] = report_verification(dataset, next_dataset, starter)
    if not arguments.skip_preselection:
        report_preselection(datasets, starter)
    if arguments.plot:
        draw_det(pairs_by_name, arguments.plot)


if __name__ == "__main__":
    main()

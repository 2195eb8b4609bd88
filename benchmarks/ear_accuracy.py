"""Measure ear error rates on real datasets.

    python benchmarks/ear_accuracy.py DATA MODELS [CHECK...]

DATA holds the directories ami, iitd-ear, iitd-ear-cropped, bu-ear and awe. Each dataset's people are assigned
round-robin to training, members and impostors. Its model is fitted on the training group and cached in
MODELS, so empty that directory after a change to the recipe or to --set.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, cycle, islice, permutations, product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from harness.datasets import partition_people
from harness.galleries import identify_probes
from harness.identification import (
    IDENTIFICATION_HEADER,
    FeatureSet,
    build_gallery,
    count_identification_errors,
    extract_feature_set,
)
from harness.terminal import create_parser, format_rate, print_table
from harness.verification import ScoreMatrix
from msgspec.structs import replace

from device.recognition.acquisition import acquire_sample, acquire_samples
from device.recognition.arrays import FloatArray, GreyImage
from device.recognition.dataset import Dataset, read_dataset
from device.recognition.ear.detection import EarDetector
from device.recognition.ear.geometry import SAMPLE_WINDOW, ImagePyramid
from device.recognition.images import load_image
from device.recognition.model import read_model
from device.recognition.recogniser import Recogniser
from device.recognition.sample import Sample
from trainer.cli.options import parse_parameters
from trainer.recipes.ear import EarMaps
from trainer.samples import preprocess_dataset
from trainer.training import train_model

REFERENCE_COUNTS = {"ami": 3, "iitd-ear": 2, "iitd-ear-cropped": 2, "bu-ear": 2, "awe": 5}  # per member
CAMERA_DATASETS = ("ami", "iitd-ear", "bu-ear")  # uncropped frames from one camera each
SHROUD_INDICES = (1, 2)  # of each person's four images in bu-ear, those taken through the shroud
SMALL_SITE_MEMBER_COUNT, FOREIGN_MEMBER_COUNT = 5, 4
MAX_FULL_SIZE_ROWS = 2000


class Groups(NamedTuple):
    training: Dataset
    members: Dataset
    impostors: Dataset


@dataclass(frozen=True)
class Experiment:
    groups: dict[str, Groups]  # by dataset name
    model_directory: Path
    recipe: EarMaps

    def select_datasets(self, *names: str) -> list[str]:
        """Return those of `names` that the command line includes."""
        return [name for name in names if name in self.groups]

    def load_recogniser(self, name: str) -> Recogniser:
        """Load the model of the dataset `name`, and fit it first if it is not cached."""
        path = self.model_directory / f"{name}.model"
        if not path.exists():
            path.write_bytes(train_model(self.groups[name].training, self.recipe).to_bytes())
        return Recogniser(read_model(path))


@cache
def load_frame(path: Path) -> GreyImage:
    """Reduce a phone's photograph to a quarter of its height, the scale that the detector would use."""
    image = load_image(path)
    return cv2.pyrDown(cv2.pyrDown(image)) if len(image) > MAX_FULL_SIZE_ROWS else image


def extract_features(recogniser: Recogniser, dataset: Dataset) -> FeatureSet:
    preprocessor = recogniser.preprocessor
    return extract_feature_set(
        recogniser, dataset, lambda path: acquire_samples(preprocessor, load_frame(path))
    )


def measure_identification(
    recogniser: Recogniser, groups: Groups, reference_indices: Sequence[int]
) -> list[str]:
    members, impostors = (extract_features(recogniser, group) for group in (groups.members, groups.impostors))
    return count_identification_errors(recogniser, members, impostors, reference_indices).format_cells()


def report_identification(experiment: Experiment) -> None:
    rows = [
        [
            name,
            *measure_identification(experiment.load_recogniser(name), groups, range(REFERENCE_COUNTS[name])),
        ]
        for name, groups in experiment.groups.items()
    ]
    print_table([["dataset", *IDENTIFICATION_HEADER], *rows])


def report_second_stage(experiment: Experiment) -> None:
    """Give the FNIR at the highest impostor's score, by distance alone and with the SVM."""
    rows = [["dataset", "distance alone", "with the SVM"]]
    for name in experiment.select_datasets(*CAMERA_DATASETS):
        recogniser, groups, count = (
            experiment.load_recogniser(name),
            experiment.groups[name],
            REFERENCE_COUNTS[name],
        )
        members, impostors = (
            extract_features(recogniser, each) for each in (groups.members, groups.impostors)
        )
        model, cells = recogniser.model, []
        for calibration in (replace(model.calibration, svm_curve=None), model.calibration):
            gallery = build_gallery(
                Recogniser(replace(model, calibration=calibration)), members, range(count)
            )
            matches = (identify_probes(gallery, probe) for probe in chain.from_iterable(impostors.values()))
            threshold = max(match.score for match in matches if match)
            is_missed = [
                not (
                    (match := identify_probes(gallery, probe))
                    and match.candidate == member
                    and match.score > threshold
                )
                for member, probes in members.items()
                for probe in probes[count:]
            ]
            cells.append(format_rate(sum(is_missed), len(is_missed)))
        rows.append([name, *cells])
    print_table(rows)


def report_verification(experiment: Experiment) -> None:
    """Compare all pairs of the members' and impostors' images."""
    for name in experiment.select_datasets("awe"):
        recogniser, groups = experiment.load_recogniser(name), experiment.groups[name]
        dataset = groups.members | groups.impostors
        preprocessed = preprocess_dataset(dataset, recogniser.model.preprocessor)
        pairs = ScoreMatrix(recogniser, dataset, preprocessed).select_pairs(dataset)
        print(
            f"{name}: EER {pairs.compute_eer():.1%} over {len(pairs.mated):,} mated "
            f"and {len(pairs.non_mated):,} non-mated comparisons"
        )


def report_shroud(experiment: Experiment) -> None:
    """Enrol the images taken through the shroud, and search with the free-hand ones."""
    for name in experiment.select_datasets("bu-ear"):
        cells = measure_identification(
            experiment.load_recogniser(name), experiment.groups[name], SHROUD_INDICES
        )
        print_table([["references", *IDENTIFICATION_HEADER], [f"{name}, through the shroud", *cells]])


def cover_ear(frame: GreyImage, pose: FloatArray, cover: FloatArray) -> GreyImage:
    """Fill the ellipse of the ear at `pose` with `cover`."""
    window_to_frame = (pose @ SAMPLE_WINDOW.pixel_to_ear)[:2]
    mask = cv2.warpAffine(SAMPLE_WINDOW.create_soft_mask(margin=0.03), window_to_frame, frame.shape[::-1])
    return np.asarray(cv2.convertScaleAbs(frame * (1 - mask) + cover * mask))


def report_masked_ears(experiment: Experiment) -> None:
    """Search with the ear painted out or replaced, to show whether its surroundings identify a member."""
    for name in experiment.select_datasets("ami"):
        recogniser, (_, members, impostors) = experiment.load_recogniser(name), experiment.groups[name]
        reference_count, detector = REFERENCE_COUNTS[name], EarDetector()
        gallery = build_gallery(recogniser, extract_features(recogniser, members), range(reference_count))
        counts = Counter[tuple[str, str]]()
        for paths, other_paths in zip(members.values(), cycle(impostors.values()), strict=False):
            for path, other_path in zip(paths[reference_count:], other_paths[reference_count:], strict=False):
                frame, other_frame = load_frame(path), load_frame(other_path)
                ear, other_ear = (detector.detect_ear(ImagePyramid(each)) for each in (frame, other_frame))
                if not (ear and other_ear):
                    continue
                transform = ear.pose @ np.linalg.inv(other_ear.pose)
                replacement = cv2.warpAffine(other_frame, transform[:2], frame.shape[::-1])
                for kind, cover in [
                    ("painted out", np.full_like(frame, np.median(ear.pixels))),
                    ("replaced", replacement),
                ]:
                    sample = acquire_sample(recogniser.preprocessor, cover_ear(frame, ear.pose, cover))
                    match = gallery.identify_sample(sample) if isinstance(sample, Sample) else None
                    counts[kind, "retake" if not match else "granted" if match.is_match else "denied"] += 1
        decisions = ["retake", "denied", "granted"]
        rows = [
            [kind, *(str(counts[kind, each]) for each in decisions)] for kind in ("painted out", "replaced")
        ]
        print_table([[name, *decisions], *rows])


def report_cross_dataset(experiment: Experiment) -> None:
    """Use each camera's model on each camera, with one gallery of all members and with small galleries."""
    rows = [["model", "dataset", "members per gallery", *IDENTIFICATION_HEADER]]
    for model_name, name in product(experiment.select_datasets(*CAMERA_DATASETS), repeat=2):
        recogniser, groups = experiment.load_recogniser(model_name), experiment.groups[name]
        members = extract_features(recogniser, groups.members)
        impostors = extract_features(recogniser, groups.impostors)
        for members_per_gallery in (None, 3, 1):
            counts = count_identification_errors(
                recogniser, members, impostors, range(REFERENCE_COUNTS[name]), members_per_gallery
            )
            rows.append([model_name, name, str(members_per_gallery or "all"), *counts.format_cells()])
    print_table(rows)


def report_mixed_gallery(experiment: Experiment) -> None:
    """Enrol a few people from another camera among a model's own, too few for the cohort to show it."""
    rows = [["model", "other camera", "FPIR"]]
    for model_name, name in permutations(experiment.select_datasets(*CAMERA_DATASETS), 2):
        recogniser, groups = experiment.load_recogniser(model_name), experiment.groups[name]
        foreign = {f"other/{member}": paths for member, paths in groups.members.items()}
        members = experiment.groups[model_name].members | dict(islice(foreign.items(), FOREIGN_MEMBER_COUNT))
        references = {member: paths[:2] for member, paths in members.items()}
        gallery = build_gallery(recogniser, extract_features(recogniser, references), range(2))
        probes = chain.from_iterable(extract_features(recogniser, groups.impostors).values())
        is_match = [bool((match := identify_probes(gallery, probe)) and match.is_match) for probe in probes]
        rows.append([model_name, name, format_rate(sum(is_match), len(is_match))])
    print_table(rows)


def report_small_site(experiment: Experiment) -> None:
    """Fit a model on nothing but the references of SMALL_SITE_MEMBER_COUNT members."""
    rows = [["training set", *IDENTIFICATION_HEADER]]
    for name in experiment.select_datasets(*CAMERA_DATASETS):
        groups, reference_count = experiment.groups[name], REFERENCE_COUNTS[name]
        eligible = [
            (member, paths) for member, paths in groups.members.items() if len(paths) > reference_count
        ]
        members = dict(eligible[:SMALL_SITE_MEMBER_COUNT])
        training = {member: paths[:reference_count] for member, paths in members.items()}
        recogniser = Recogniser(train_model(training, experiment.recipe, may_keep_starter=True))
        cells = measure_identification(recogniser, groups._replace(members=members), range(reference_count))
        rows.append([f"{len(members)} members of {name}", *cells])
    print_table(rows)


CHECKS: dict[str, Callable[[Experiment], None]] = {
    "identification": report_identification,
    "second-stage": report_second_stage,
    "verification": report_verification,
    "shroud": report_shroud,
    "masked-ears": report_masked_ears,
    "cross-dataset": report_cross_dataset,
    "mixed-gallery": report_mixed_gallery,
    "small-site": report_small_site,
}


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("data_directory", type=Path, metavar="DATA")
    parser.add_argument("model_directory", type=Path, metavar="MODELS")
    parser.add_argument("checks", nargs="*", choices=CHECKS, metavar="CHECK", help="%(choices)s; None: all")
    parser.add_argument(
        "--datasets",
        nargs="+",
        choices=REFERENCE_COUNTS,
        default=list(REFERENCE_COUNTS),
        metavar="NAME",
        help="those to use",
    )
    parser.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", help="a parameter of the recipe"
    )
    arguments = parser.parse_args()
    arguments.model_directory.mkdir(parents=True, exist_ok=True)
    groups = {
        name: Groups(*partition_people(read_dataset(arguments.data_directory / name), 3))
        for name in arguments.datasets
    }
    recipe = EarMaps().replace_parameters(parse_parameters(arguments.set))
    experiment = Experiment(groups, arguments.model_directory, recipe)
    for check in arguments.checks or CHECKS:
        print(f"\n{check}", flush=True)
        CHECKS[check](experiment)


if __name__ == "__main__":
    main()

"""Measure iris errors with a simulated camera fault in every reference and probe, with the starter model.

    python benchmarks/camera_patterns.py SET... [--faults NAME,NAME] [--held-out]

A SET is a directory, or several joined by `+`. Alternate people are members and impostors. A member enrols 3
images, and every other image is one attempt. The doors are:

  half      all members
  single    one door for each of the first --doors members, which every impostor tries
  format 1  all members, with references that were stored without their outlines
  card      all members, compared 1:1 after a card; every impostor tries the first --doors members' cards

A failure to acquire is a miss for a member, and an attempt without a false accept for an impostor. A member
who is accepted as another member is a miss, and is also counted as misidentified.
"""

from argparse import ArgumentTypeError
from itertools import islice

import cv2
from harness.camera_faults import FAULTS, apply_fault
from harness.datasets import exclude_tuning_people, format_set_name, partition_people, read_joined_dataset
from harness.galleries import EncodedSample, encode_frame
from harness.identification import FeatureSet, count_claim_errors, count_identification_errors
from harness.terminal import create_parser, print_table

from device.domain.modality import Modality
from device.recognition.dataset import Dataset
from device.recognition.images import load_image
from device.recognition.model import STARTER_PATHS, read_model
from device.recognition.recogniser import Recogniser
from device.recognition.sample import Sample
from trainer.parallel import map_in_threads

REFERENCE_COUNT, MAX_IMAGE_COUNT = 3, 6  # per identity
HEADER = (
    "fault",
    *(
        f"{door}: {error}"
        for door in ("half", "single", "format 1", "card")
        for error in ("false accepts", "misses")
    ),
    "misidentified: half, format 1",
    "failures to acquire",
)


def encode_dataset(recogniser: Recogniser, dataset: Dataset, fault: str) -> FeatureSet:
    paths = [path for identity_paths in dataset.values() for path in identity_paths]

    def encode_image(index: int) -> list[EncodedSample]:
        return encode_frame(recogniser, apply_fault(fault, load_image(paths[index]), seed=index))

    images = dict(zip(paths, map_in_threads(encode_image, range(len(paths)), fault), strict=True))
    return {name: [images[path] for path in identity_paths] for name, identity_paths in dataset.items()}


def convert_to_format_1(members: FeatureSet) -> FeatureSet:
    """Remove the outlines of the references. The probes keep theirs, as they come from the camera."""

    def remove_outlines(image: list[EncodedSample]) -> list[EncodedSample]:
        return [EncodedSample(Sample(sample.pixels, sample.mask), features) for sample, features in image]

    return {
        name: [*map(remove_outlines, images[:REFERENCE_COUNT]), *images[REFERENCE_COUNT:]]
        for name, images in members.items()
    }


def measure_fault(recogniser: Recogniser, dataset: Dataset, fault: str, door_count: int) -> list[str]:
    """Return a row under HEADER."""
    features = encode_dataset(recogniser, dataset, fault)
    member_names, impostor_names = partition_people(dataset, 2)
    members = {name: features[name] for name in member_names if len(features[name]) > REFERENCE_COUNT}
    impostors = {name: features[name] for name in impostor_names}
    half, single, format_1 = (
        count_identification_errors(recogniser, group, impostors, range(REFERENCE_COUNT), members_per_gallery)
        for group, members_per_gallery in [
            (members, None),
            (dict(islice(members.items(), door_count)), 1),
            (convert_to_format_1(members), None),
        ]
    )
    card = count_claim_errors(recogniser, members, impostors, REFERENCE_COUNT, door_count)
    row = [fault]
    for counts in (half, single, format_1, card):
        row.append(f"{counts.false_positive_count}/{counts.non_mated_count}")
        row.append(f"{counts.false_negative_count}/{counts.mated_count}")
    images = [image for identity_images in features.values() for image in identity_images]
    row.append(f"{half.misidentified_count}, {format_1.misidentified_count}")
    return [*row, f"{sum(not image for image in images)}/{len(images)}"]


def parse_faults(text: str) -> list[str]:
    faults = text.split(",")
    if unknown := [fault for fault in faults if fault not in FAULTS]:
        raise ArgumentTypeError(f"unknown fault {unknown[0]!r}: expected one of {', '.join(FAULTS)}")
    return faults


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("sets", nargs="+", metavar="SET")
    parser.add_argument("--faults", type=parse_faults, default=",".join(FAULTS), help="those to simulate")
    parser.add_argument("--identities", type=int, default=80, metavar="N", help="at most, of each set")
    parser.add_argument("--doors", type=int, default=4, metavar="N", help="with one member each")
    parser.add_argument("--held-out", action="store_true", help="exclude the tuning people")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    recogniser = Recogniser(read_model(STARTER_PATHS[Modality.IRIS]))
    for directories in arguments.sets:
        dataset = read_joined_dataset(directories)
        if arguments.held_out:
            dataset = exclude_tuning_people(dataset)
        dataset = {
            name: paths[:MAX_IMAGE_COUNT] for name, paths in islice(dataset.items(), arguments.identities)
        }
        print(f"\n{format_set_name(directories)}: {len(dataset)} identities", flush=True)
        rows = [measure_fault(recogniser, dataset, fault, arguments.doors) for fault in arguments.faults]
        print_table([HEADER, *rows])


if __name__ == "__main__":
    main()

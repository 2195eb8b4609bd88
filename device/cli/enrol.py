"""`device enrol`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from device.cli.options import PATH, ValueChoice, modality_option, pattern_option
from device.cli.output import print_administrator_warning, print_line, print_warning
from device.domain.errors import EarisError, EnrolmentError, RemovedPersonError
from device.domain.modality import Modality, Side
from device.formatting import format_person_count

if TYPE_CHECKING:
    from device.operations.enrolment import EnrolmentResult
    from device.operations.image_enrolment import ImageEnroller
    from device.recognition.dataset import DatasetScan


@click.command("enrol")
@click.argument("name", required=False)
@click.argument("images", type=PATH, nargs=-1, metavar="[IMAGE]...")
@click.option(
    "--from",
    "dataset_directory",
    type=PATH,
    metavar="DATASET",
    help="Enrol each subdirectory under its name.",
)
@pattern_option
@modality_option
@click.option("--consent", help="How consent was given.")
@click.option("--side", type=ValueChoice(Side), help="The person's own side that the images show.")
@click.option("--other-side", is_flag=True, help="Add the other eye or ear.")
@click.option("--replace", is_flag=True, help="Discard the earlier references.")
@click.pass_obj
def enrol_people(
    state_directory: Path,
    name: str | None,
    images: tuple[Path, ...],
    dataset_directory: Path | None,
    pattern: str | None,
    modality: Modality | None,
    consent: str | None,
    side: Side | None,
    other_side: bool,
    replace: bool,
) -> None:
    """Enrol one person from images, or everyone in a dataset."""
    from device.operations.enrolment import EnrolmentOptions
    from device.operations.gallery_cache import GalleryCache
    from device.operations.identification import resolve_modality
    from device.operations.image_enrolment import ImageEnroller
    from device.recognition.dataset import scan_dataset
    from device.recognition.image_formats import has_media_suffix
    from device.storage.roster import Roster

    if (name is not None) if dataset_directory else (not images):
        raise EarisError("enrol takes either NAME IMAGE... or --from DATASET")
    if name is not None and has_media_suffix(Path(name.strip())):
        raise EarisError(f"{name!r} is an image, and the name comes first: `device enrol NAME IMAGE...`")
    if other_side and replace:
        raise EarisError("--other-side and --replace are mutually exclusive; choose one")
    options = EnrolmentOptions(
        on_existing="replace" if replace else "other-side" if other_side else "match", consent=consent
    )
    scan = scan_dataset(dataset_directory, pattern) if dataset_directory else None
    with Roster(state_directory) as roster:
        modality = resolve_modality(roster, modality)
        enroller = ImageEnroller(
            GalleryCache(roster), modality, options, lambda detail: print_warning(f"skipped {detail}"), side
        )
        if scan:
            _enrol_dataset(enroller, scan)
        elif name is not None:
            _print_result(enroller.enrol_person(name, images), len(images))
            print_administrator_warning(roster)


def _enrol_dataset(enroller: "ImageEnroller", scan: "DatasetScan") -> None:
    from device.operations.sides import format_side_name

    for message in scan.format_skipped_files():
        print_warning(f"skipped {message}")
    for name in scan.people_without_images:
        print_warning(f"could not enrol {name}: no image that Earis decodes")
    people = scan.group_people()
    enrolled_count, failed_names = 0, list(scan.people_without_images)
    for name, result in enroller.enrol_dataset(people):
        if isinstance(result, RemovedPersonError):  # not a failure: the operator asked for that
            print_warning(f"skipped {name}: {result}")
            continue
        if isinstance(result, EnrolmentError):
            failures = {name: result}
        else:
            _print_result(result, sum(map(len, people[name].values())))
            enrolled_count += 1
            failures = {format_side_name(name, side): error for side, error in result.failures.items()}
        for failed_name, error in failures.items():
            print_warning(f"could not enrol {failed_name}: {error}")
            failed_names.append(failed_name)
    # An image without a label may show a person who is otherwise missing.
    failed_names += map(str, scan.unlabelled_entries)
    person_count = len(people) + len(scan.people_without_images)
    print_line(f"enrolled {format_person_count(enrolled_count)} of {person_count:,}")
    print_administrator_warning(enroller.galleries.roster)
    if failed_names:
        raise EarisError(f"not enrolled: {', '.join(failed_names)}")


def _print_result(result: "EnrolmentResult", image_count: int) -> None:
    from device.operations.sides import format_side_counts

    person, stored_samples, _ = result
    role = " (administrator)" if person.administrator else ""
    sides = format_side_counts(stored_samples.values())
    print_line(f"enrolled {person.name}{role} from {len(stored_samples)} of {image_count} images{sides}")

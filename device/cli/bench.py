"""`device bench`."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from device.cli.options import PATH, modality_option
from device.cli.output import print_line, print_table
from device.domain.errors import EarisError, SampleQualityError
from device.domain.modality import Modality


@click.command("bench")
@click.argument(
    "images", type=PATH, nargs=-1, required=True, metavar="IMAGE...", help="Frames from this door's camera."
)
@modality_option
@click.option("--rounds", "round_count", type=click.IntRange(1, 10_000), default=20, help="Runs per image.")
@click.pass_obj
def benchmark_decision(
    state_directory: Path, images: tuple[Path, ...], modality: Modality | None, round_count: int
) -> None:
    """Time each step of a decision on this machine, with this door's model and people."""
    import numpy as np

    from device.operations.gallery_cache import GalleryCache
    from device.operations.identification import resolve_modality
    from device.recognition.images import load_image
    from device.storage.roster import Roster

    durations_ms: dict[str, list[float]] = defaultdict(list)
    with Roster(state_directory, create=False) as roster:
        galleries, modality = GalleryCache(roster), resolve_modality(roster, modality)
        with galleries.lock_galleries([modality]) as [gallery]:
            if not len(gallery):
                raise EarisError(f"nobody's {modality} is enrolled, so there is no decision to time")
        for image in images * round_count:
            with suppress(SampleQualityError), _measure_duration(durations_ms["whole decision"]):
                with _measure_duration(durations_ms["read the file"]):
                    frame = load_image(image)
                with _measure_duration(durations_ms["locate and normalise"]):
                    samples = gallery.recogniser.preprocessor.extract_samples(frame)
                with _measure_duration(durations_ms["project and match"]):
                    galleries.identify_samples(modality, samples)
    image_count = len(durations_ms["whole decision"]) // round_count
    if not image_count:
        raise EarisError("every image needs a retake; `device identify` says why")
    recipe = gallery.recogniser.model.recipe
    print_line(f"{modality}, {recipe}: {image_count} images against {len(gallery):,} templates")
    rows = [
        (step, *(f"{value:6.2f} ms" for value in np.percentile(durations, [50, 95])))
        for step, durations in durations_ms.items()
    ]
    print_table([("", f"{'median':>9}", f"{'95%':>9}"), *rows])


@contextmanager
def _measure_duration(durations_ms: list[float]) -> Iterator[None]:
    start = time.perf_counter()
    yield
    durations_ms.append(1000 * (time.perf_counter() - start))

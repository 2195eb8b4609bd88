"""Enrolling from image files or frames: one person, or a whole dataset."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import batched, chain
from pathlib import Path
from typing import NamedTuple

from device.domain.errors import EnrolmentError
from device.domain.modality import Modality, Side
from device.operations.enrolment import EnrolmentOptions, EnrolmentResult, enrol_sides
from device.operations.gallery_cache import GalleryCache
from device.operations.references import MAX_SAMPLE_COUNT
from device.recognition.acquisition import ImageSource, Rejection, acquire_sample
from device.recognition.dataset import People
from device.recognition.sample import Sample

# People per transaction: an SD card syncs slowly, but the running door's log must not wait long.
BATCH_SIZE = 16


class _AcquiredSamples(NamedTuple):
    labels: dict[Sample, str]  # the path or frame number of each
    last_rejection: Rejection | None


@dataclass(frozen=True)
class ImageEnroller:
    galleries: GalleryCache
    modality: Modality
    options: EnrolmentOptions = field(default_factory=EnrolmentOptions)
    report_skipped: Callable[[str], None] = lambda _: None
    default_side: Side | None = None  # for images whose path gives none

    def enrol_person(self, name: str, images: Iterable[ImageSource]) -> EnrolmentResult:
        """More than half of the usable images must match one another."""
        return self._enrol_acquired(name, self._acquire_sides({None: images}), self.options)

    def enrol_dataset(self, people: People[Path]) -> Iterator[tuple[str, EnrolmentResult | EnrolmentError]]:
        """Yield each person's result once it is committed. One usable image is enough."""
        options = self.options._replace(min_sample_count=1, is_bulk=True)
        for batch in batched(people, BATCH_SIZE, strict=False):
            acquired = {name: self._acquire_sides(people[name]) for name in batch}
            results: dict[str, EnrolmentResult | EnrolmentError] = {}
            with self.galleries.lock_galleries([self.modality], write=True):
                for name in batch:
                    try:
                        results[name] = self._enrol_acquired(name, acquired[name], options)
                    except EnrolmentError as error:
                        results[name] = error
            yield from results.items()

    def _acquire_sides(
        self, images: Mapping[Side | None, Iterable[ImageSource]]
    ) -> dict[Side | None, _AcquiredSamples]:
        images_by_side: dict[Side | None, Iterable[ImageSource]] = {}
        for path_side, side_images in images.items():
            side = path_side or self.default_side
            images_by_side[side] = chain(images_by_side.get(side, ()), side_images)
        return {
            side: self._acquire_samples(side_images, side) for side, side_images in images_by_side.items()
        }

    def _acquire_samples(self, images: Iterable[ImageSource], side: Side | None) -> _AcquiredSamples:
        preprocessor = self.galleries.get_recogniser(self.modality).preprocessor
        labels: dict[Sample, str] = {}
        last_rejection = None
        for number, image in enumerate(images, start=1):
            label = str(image) if isinstance(image, Path) else f"frame {number}"
            if len(labels) == MAX_SAMPLE_COUNT:
                self.report_skipped(f"{label} and the rest: a side has at most {MAX_SAMPLE_COUNT} images")
                break
            result = acquire_sample(preprocessor, image, side)
            if isinstance(result, Rejection):
                self.report_skipped(f"{label}: {result.reason}")
                last_rejection = result
            else:
                labels[result] = label
        return _AcquiredSamples(labels, last_rejection)

    def _enrol_acquired(
        self, name: str, acquired: Mapping[Side | None, _AcquiredSamples], options: EnrolmentOptions
    ) -> EnrolmentResult:
        samples = {side: list(each.labels) for side, each in acquired.items()}
        if not any(samples.values()):
            last_rejection = [*acquired.values()][-1].last_rejection
            cause = last_rejection.reason if last_rejection else "none was given"
            raise EnrolmentError(f"no image shows a usable {self.modality}: {cause}")
        options = options._replace(is_operator_labelled=True)
        result = enrol_sides(self.galleries, name, self.modality, samples, options)
        for labels, _ in acquired.values():
            stored_labels = [label for sample, label in labels.items() if sample in result.stored_samples]
            for sample, label in labels.items():
                if stored_labels and sample not in result.stored_samples:
                    self.report_skipped(f"{label}: does not match {stored_labels[0]}")
        return result

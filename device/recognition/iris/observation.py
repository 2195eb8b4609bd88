"""An iris in one frame: its boundaries and quality, and on demand its sample."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from device.domain.errors import SampleQualityError
from device.domain.modality import Side
from device.recognition.arrays import GreyImage
from device.recognition.exposure import describe_overexposure
from device.recognition.iris import quality
from device.recognition.iris.boundaries import fit_limbus, fit_pupil
from device.recognition.iris.geometry import Boundaries, Ellipse
from device.recognition.iris.normalisation import normalise_iris
from device.recognition.iris.pupillometry import measure_pupil_size
from device.recognition.iris.rubber_sheet import compute_polar_points
from device.recognition.iris.sampling import Pyramid
from device.recognition.iris.segmentation import Segmentation, segment_near
from device.recognition.iris.texture_checks import check_texture
from device.recognition.observation import Crop, Observation
from device.recognition.sample import RejectedSampleError, Sample

CROP_MARGIN = 1.2  # iris radii; the segmenter sees 0.5 beyond the limbus, and the rest allows for movement

type BoundaryRefiner = Callable[[Pyramid, Boundaries], Boundaries]


class IrisObservation(Observation):
    def __init__(
        self,
        crop: Crop,
        pyramid: Pyramid,
        segmentation: Segmentation,
        refine_boundaries: BoundaryRefiner,
        side: Side | None,
    ) -> None:
        """`pyramid` and `segmentation` are of `crop`. Poor boundaries raise `RejectedSampleError`."""
        self._crop, self._pyramid, self._refine_boundaries = crop, pyramid, refine_boundaries
        pupil, limbus = segmentation.boundaries
        self._fitted = Boundaries(fit_pupil(pyramid, pupil), fit_limbus(pyramid, limbus))
        self._segmentation = segmentation._replace(boundaries=refine_boundaries(pyramid, self._fitted))
        outlines = self._segmentation.boundaries.to_outlines()
        self._outlines = {name: crop.convert_outline(outline) for name, outline in outlines.items()}
        self._measures = quality.measure_boundaries(pyramid, self._segmentation)
        with self._annotate_rejection():
            quality.check_boundaries(self._segmentation, self._measures)
        self.outline, self.side = self._outlines["iris"], side
        self.sharpness = self._measures["sharpness"]
        self.quality = self.sharpness * segmentation.measure_visible_fraction()
        self._sample: Sample | None = None

    def follow_into(self, frame: GreyImage) -> Observation | None:
        crop = Crop.from_region(frame, self.outline, CROP_MARGIN)
        if not crop.pixels.size:
            return None
        crop = crop._replace(pixels=crop.pixels.copy())  # a view would keep the whole frame in memory
        pyramid = Pyramid(crop.pixels)
        centre, radius, _ = Ellipse.from_outline(self.outline)
        if segmentation := segment_near(pyramid, Ellipse(centre - complex(crop.left, crop.top), radius)):
            with suppress(SampleQualityError):
                return IrisObservation(crop, pyramid, segmentation, self._refine_boundaries, self.side)
        return None

    def measure_pupil_size(self) -> float:
        return measure_pupil_size(self._pyramid, self._fitted)

    def extract_sample(self) -> Sample:
        if not self._sample:
            measures = self._measures
            polar, mask, pattern_fraction = normalise_iris(self._pyramid, self._segmentation)
            measures["usable_iris_area"] = quality.measure_usable_area(mask)
            measures["periodic_pattern"] = 100 * pattern_fraction
            with self._annotate_rejection():
                quality.check_usable_area(measures["usable_iris_area"])
                check_texture(self._pyramid.frame, self._segmentation.boundaries, polar, mask)
            self._sample = Sample(polar, mask, self._outlines, measures, self.side, self._crop.frame_width)
        return self._sample

    @contextmanager
    def _annotate_rejection(self) -> Iterator[None]:
        try:
            yield
        except SampleQualityError as error:
            # Clipping fails one check or another, whose own advice would mislead.
            points = compute_polar_points(self._segmentation.boundaries)[::4, ::8]
            reason = describe_overexposure(self._pyramid.sample_points(points, 1), "iris") or str(error)
            raise RejectedSampleError(reason, self._outlines, self._measures) from None

"""From a near-infrared frame to the normalised irises in it that have passed the quality checks."""

from collections.abc import Sequence

from device.domain.errors import NoDetectionError
from device.domain.modality import Side
from device.recognition.arrays import FloatArray, GreyImage
from device.recognition.components import Preprocessor
from device.recognition.iris.detection import detect_irises
from device.recognition.iris.geometry import Boundaries, Ellipse
from device.recognition.iris.network_layout import DETECTOR_PATH, SEGMENTER_PATH
from device.recognition.iris.observation import IrisObservation
from device.recognition.iris.rubber_sheet import RubberSheetGeometry
from device.recognition.iris.sampling import Pyramid
from device.recognition.iris.segmentation import segment_iris
from device.recognition.model import ComponentSpec
from device.recognition.networks import run_network
from device.recognition.observation import Crop, Observation
from device.recognition.sample import RejectedSampleError, Sample

MAX_SAMPLE_COUNT = 2
MIN_INTEROCULAR_RADII, MAX_INTEROCULAR_RADII = 7, 16  # the distance between the eyes, about 10.5 iris radii


class IrisPreprocessor(Preprocessor):
    geometry = RubberSheetGeometry()

    def __init__(self, spec: ComponentSpec) -> None:
        """Ignore `spec`: no setting depends on the camera."""

    def extract_samples(self, frame: GreyImage) -> list[Sample]:
        return [observation.extract_sample() for observation in self.detect_observations(frame)]

    def detect_observations(self, frame: GreyImage) -> list[Observation]:
        """Order two eyes from the frame's left, so that the first is the same eye in every frame."""
        crop = Crop.from_frame(frame)
        pyramid = Pyramid(crop.pixels)
        irises = detect_irises(pyramid)
        observations: list[Observation] = []
        first_error = None
        for iris in irises:
            if len(observations) < MAX_SAMPLE_COUNT and (segmentation := segment_iris(pyramid, iris)):
                side = _find_side(iris, irises)
                try:
                    observation = IrisObservation(crop, pyramid, segmentation, self.refine_boundaries, side)
                    observation.extract_sample()  # for its checks
                    observations.append(observation)
                except RejectedSampleError as error:
                    first_error = first_error or error
        if observations:
            return sorted(observations, key=lambda each: each.outline.x)
        try:
            raise first_error or NoDetectionError(
                "no eye found; look into the camera with the eye wide open, under near-infrared light"
            )
        finally:
            # Its traceback refers to this call, and that cycle would keep the frame in memory.
            del first_error

    def refine_boundaries(self, pyramid: Pyramid, estimate: Boundaries) -> Boundaries:
        """A subclass may replace the fitted boundaries."""
        return estimate

    def run_graphs(self, image: GreyImage) -> list[FloatArray]:
        return [run_network(path, image) for path in (DETECTOR_PATH, SEGMENTER_PATH)]


def _find_side(iris: Ellipse, irises: Sequence[Ellipse]) -> Side | None:
    """Return the side if the other eye is in the frame too, which must not be mirrored."""
    for other in irises:
        offset = (other.centre - iris.centre).real / ((iris.radius + other.radius) / 2)
        if MIN_INTEROCULAR_RADII < abs(offset) < MAX_INTEROCULAR_RADII:
            return Side.RIGHT if offset > 0 else Side.LEFT
    return None

"""Wu's iris segmentation: a coarse estimate, then a Hough circle for each boundary."""

from device.recognition.baselines.hough import refine_circle
from device.recognition.iris.geometry import Boundaries
from device.recognition.iris.preprocessor import IrisPreprocessor
from device.recognition.iris.sampling import Pyramid


class HoughIrisPreprocessor(IrisPreprocessor):
    def refine_boundaries(self, pyramid: Pyramid, estimate: Boundaries) -> Boundaries:
        return Boundaries(*(refine_circle(pyramid, each) for each in estimate))

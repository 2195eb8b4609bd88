"""The inputs and outputs of the two segmentation networks, which the device and their training share."""

from pathlib import Path

DETECTOR_PATH = Path(__file__).with_name("detector.onnx")
SEGMENTER_PATH = Path(__file__).with_name("segmenter.onnx")

# For each cell of a reduced frame, the detector returns the logit that an iris's centre is near, the offset
# (x, y) to that centre in cells, and the logarithm of the radius over DETECTOR_UNIT_RADIUS.
DETECTOR_CELL_PIXELS = 4
DETECTOR_UNIT_RADIUS = 10
DETECTOR_RADIUS_RANGE = (3.2, 36)

# For each cell of a crop around an iris, the segmenter returns four logits: the whole pupil and the whole
# iris (even under the eyelids), the opening between the eyelids, and eyelashes or reflections.
CROP_PIXELS = 80
CROP_IRIS_RADIUS = 27
SEGMENTER_CELL_PIXELS = 2

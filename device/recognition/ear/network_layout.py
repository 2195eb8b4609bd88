"""The inputs and outputs of the ear's networks, which the device and their training share."""

from pathlib import Path

from device.recognition.ear.geometry import Window

DETECTOR_PATH = Path(__file__).with_name("detector.onnx")
ALIGNER_PATH = Path(__file__).with_name("aligner.onnx")

# For each cell of a reduced frame, the detector returns the logit that an ear's centre is near, the offset
# (x, y) to that centre in cells, the logarithm of the ear's height over DETECTOR_UNIT_HEIGHT, its tilt in
# radians, the logarithm of its width scale, and the logit that it is a right ear.
CELL_PIXELS = 4
DETECTOR_UNIT_HEIGHT = 44
DETECTOR_HEIGHT_RANGE = (16, 116)

# For each cell of a window around a right ear, the aligner returns the ear coordinates (x, y) of the same
# landmark on the mean ear, the logarithm of their expected error, and the logit that the cell shows the ear.
ALIGNER_WINDOW = Window(96, 80, 68)

# For each cell, the descriptor network returns a vector that is alike for one point of one ear in any view.
DESCRIPTOR_WINDOW = Window(160, 96, 136)
DESCRIPTOR_LENGTH = 64

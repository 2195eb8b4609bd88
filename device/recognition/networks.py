"""Running the networks that ship with the device. `python -m trainer.segmentation` makes them."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np

from device.domain.errors import ModelError
from device.recognition.arrays import FloatArray, GreyImage
from device.recognition.graph import Graph

# Each takes log(grey level / 255 + INPUT_OFFSET), in an image whose sides are multiples of SIZE_MULTIPLE.
INPUT_OFFSET = 0.06
SIZE_MULTIPLE = 16

_INPUT_TABLE = np.log(np.arange(256, dtype=np.float32) / 255 + INPUT_OFFSET)


def prepare_input(image: GreyImage) -> FloatArray:
    return cv2.LUT(image, _INPUT_TABLE)[None, None]


def run_network(path: Path, image: GreyImage) -> FloatArray:
    """Return the network's output maps."""
    (outputs,) = _load_network(path)(prepare_input(image))
    return np.asarray(outputs[0])


@cache
def _load_network(path: Path) -> Graph:
    try:
        return Graph(path.read_bytes())
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}; reinstall Earis") from error

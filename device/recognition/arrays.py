"""Array type aliases."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type GreyImage = NDArray[Any]  # uint8, (rows, columns); OpenCV's stubs do not keep the dtype
type FloatArray = NDArray[Any]  # float32 or float64
type PointArray = NDArray[Any]  # complex64 or complex128: x + iy, with y downwards
type BoolArray = NDArray[np.bool_]
type IndexArray = NDArray[np.intp]
type TemplateArray = NDArray[np.uint8]  # (template_count, template_bytes)

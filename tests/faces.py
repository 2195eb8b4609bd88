"""Frames that show both eyes."""

import numpy as np

INTEROCULAR_PIXELS = 1000  # 11 iris radii of `render_eye`


def compose_face(right_eye, left_eye):
    """A camera that does not mirror shows the person's right eye on the left of the frame."""
    gap = INTEROCULAR_PIXELS - right_eye.shape[1]
    return np.hstack([np.pad(right_eye, ((0, 0), (0, gap)), constant_values=180), left_eye])

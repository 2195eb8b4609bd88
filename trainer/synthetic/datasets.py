"""Writing generated images as a dataset."""

from collections.abc import Callable, Iterable
from pathlib import Path

import cv2

from device.recognition.arrays import GreyImage


def write_dataset(
    root: Path, render_image: Callable[[int, int], GreyImage], identities: Iterable[int], shot_count: int
) -> Path:
    """Write each `render_image(identity, shot)` to `root/synthetic-<identity>/<shot>.png`; return `root`."""
    for identity in identities:
        directory = root / f"synthetic-{identity:03d}"
        directory.mkdir(parents=True, exist_ok=True)
        for shot in range(shot_count):
            _, encoded = cv2.imencode(".png", render_image(identity, shot))
            (directory / f"{shot:02d}.png").write_bytes(encoded.tobytes())
    return root

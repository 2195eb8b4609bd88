"""Cutting randomly posed windows, with their labels, from generated ears."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from device.recognition.ear.geometry import Window
from device.recognition.ear.network_layout import CELL_PIXELS

PROFILE_INDEX, CLUTTER_INDEX = -2, -1  # among a person's images; the others are close-ups


class Shots(NamedTuple):
    """One image of each person in a batch, with the fields of `EarExamples` in PyTorch's layout."""

    images: Tensor
    labels: Tensor
    poses: Tensor  # 3x3


def select_shots(images: Tensor, labels: Tensor, poses: Tensor, indices: Tensor) -> Shots:
    rows = torch.arange(len(images), device=images.device)
    return Shots(
        images[rows, indices, None].float(),
        labels[rows, indices].permute(0, 3, 1, 2).float(),
        poses[rows, indices],
    )


def draw_flags(like: Tensor, probability: float) -> Tensor:
    return torch.rand(len(like), device=like.device) < probability


def draw_normal(like: Tensor, deviation: float) -> Tensor:
    return deviation * torch.randn(len(like), device=like.device)


def create_poses(x: Tensor, y: Tensor, height: Tensor, tilt_radians: Tensor, width_scale: Tensor) -> Tensor:
    """As `make_pose`, for a batch."""
    cos, sin, zero = height * tilt_radians.cos(), height * tilt_radians.sin(), torch.zeros_like(x)
    elements = [cos * width_scale, sin, x, -sin * width_scale, cos, y, zero, zero, zero + 1]
    return torch.stack(elements, 1).view(-1, 3, 3)


def draw_pose_errors(like: Tensor, strength: Tensor | float) -> Tensor:
    """A `strength` of 1 is that of the detector."""
    x, y, log_height, tilt, log_width, shear = (
        strength * draw_normal(like, deviation) for deviation in (0.05, 0.05, 0.11, 0.15, 0.2, 0.06)
    )
    errors = create_poses(x, y, log_height.exp(), tilt, log_width.exp())
    errors[:, 0, 1] += shear
    return errors


def paint_out_ears(shots: Shots, is_painted: Tensor) -> Shots:
    """Replace the ears that `is_painted` marks with the mean of their neighbourhood, and unlabel them."""
    size = shots.images.shape[-1]
    cover = functional.max_pool2d(shots.labels[:, 2:], 3, 1, 1) * is_painted.view(-1, 1, 1, 1)
    cover = functional.interpolate(cover, size, mode="bilinear")
    smooth = functional.interpolate(functional.adaptive_avg_pool2d(shots.images, 4), size, mode="bicubic")
    labels = shots.labels * ~is_painted.view(-1, 1, 1, 1)
    return Shots(torch.lerp(shots.images, smooth.clamp(min=0), cover), labels, shots.poses)


def cut_windows(
    shots: Shots, transforms: Tensor, window: Window, crop_probability: float
) -> tuple[Tensor, Tensor]:
    """Return the pixels, and each cell's labels. `transforms` maps `window`'s ear coordinates to the ear's.

    Some windows extend past the edge of a frame, where the device replicates the border.
    """
    device, count = transforms.device, len(transforms)
    to_image = (shots.poses @ transforms)[:, None, None, :2]
    half_extents = torch.tensor(window.size, device=device) / (2 * window.ear_height)
    centres = torch.linalg.inv_ex(transforms)[0][:, :2, 2]
    scales = torch.linalg.vector_norm(transforms[:, :2, 1], dim=1, keepdim=True)
    margins = (
        torch.tensor([0.3, 0.45], device=device) + 0.6 * torch.rand(2, count, 2, device=device) ** 2
    ) / scales
    margins += 99 * ~draw_flags(transforms, crop_probability).view(1, -1, 1)
    low, high = (centres - margins[0])[:, None, None], (centres + margins[1])[:, None, None]

    def sample_maps(maps: Tensor, cell_pixels: float) -> Tensor:
        shape = [1, 1, *(math.ceil(length / cell_pixels) for length in window[:2])]
        points = functional.affine_grid(torch.eye(3, device=device)[None, :2], shape, False) * half_extents
        points = torch.clamp(points, low, high)
        grid = to_image[..., 0] * points[..., :1] + to_image[..., 1] * points[..., 1:] + to_image[..., 2]
        return functional.grid_sample(maps, grid, padding_mode="border", align_corners=False)

    # Twice the resolution prevents aliasing.
    return functional.avg_pool2d(sample_maps(shots.images, 0.5), 2), sample_maps(shots.labels, CELL_PIXELS)

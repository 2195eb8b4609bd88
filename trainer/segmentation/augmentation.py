"""Varying a batch of generated images as cameras differ: tone curve, black level, patterns and noise."""

import torch
from torch import Tensor
from torch.nn import functional

from device.recognition.networks import INPUT_OFFSET


def augment_images(images: Tensor) -> Tensor:
    """Map (images, 1, rows, columns) grey levels to the networks' input."""
    count, shape, device = len(images), images.shape[2:], images.device

    def draw_uniform() -> Tensor:
        return torch.rand(count, 1, 1, 1, device=device)

    def draw_field(knot_count: int) -> Tensor:
        knots = torch.randn(count, 1, knot_count, knot_count, device=device)
        return functional.interpolate(knots, shape, mode="bilinear", align_corners=True)

    def draw_strength(probability: float) -> Tensor:
        return draw_uniform() * (draw_uniform() < probability)

    rows, columns = (torch.arange(length, device=device) for length in shape)
    angle, frequency = torch.pi * draw_uniform(), 0.3 + 2.7 * draw_uniform()
    bands = torch.sin(frequency * (columns * angle.cos() + rows[:, None] * angle.sin()) + 7 * draw_uniform())
    log_gain = 0.2 * draw_uniform() * draw_field(3) + 0.2 * draw_strength(0.08) * bands
    log_gain += 0.1 * draw_strength(0.08) * draw_field(shape[1] // 2)
    intensity = (images / 255 + 1e-3) ** torch.exp(draw_uniform() - 0.5) * log_gain.exp()
    intensity -= 1.2 * draw_strength(0.25) * intensity.amin((2, 3), keepdim=True)
    noise_level = 0.15 * draw_uniform() ** 3 * intensity.std((2, 3), keepdim=True)
    levels = (255 * (intensity + noise_level * torch.randn_like(intensity))).clamp(0, 255).round()
    return torch.log(levels / 255 + INPUT_OFFSET)

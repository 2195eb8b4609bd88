"""What each of the iris's networks learns from a batch of examples."""

import torch
from torch import Tensor
from torch.nn import functional

from device.recognition.iris.network_layout import DETECTOR_CELL_PIXELS, DETECTOR_UNIT_RADIUS
from trainer.segmentation.augmentation import augment_images
from trainer.segmentation.network import UNet, run_network

_MAP_WEIGHTS = (3, 1.5, 1, 1)


def compute_detector_loss(network: UNet, images: Tensor, maps: Tensor, irises: Tensor, step: int) -> Tensor:
    inputs, targets = augment_images(images[:, None]), _create_detector_targets(irises, images.shape[-1])
    if step % 2:
        inputs, targets = inputs.flip(3), targets.flip(3)
        targets[:, 1] *= -1
    if step % 4 < 2:  # as in a large frame: several eyes, uneven light, and most cells far from the border
        inputs, targets = _tile_images(inputs), _tile_images(targets)
    outputs = run_network(network, inputs)
    presence, radius_cells = targets[:, 0], targets[:, 3].exp() * DETECTOR_UNIT_RADIUS / DETECTOR_CELL_PIXELS
    errors = (outputs[:, 1:] - targets[:, 1:]).abs()
    box_errors = (errors[:, 0] + errors[:, 1]) / radius_cells + 2 * errors[:, 2]
    # Each iris has the same weight, whatever its number of cells.
    weights = presence / radius_cells.clamp(min=2) ** 2
    box_loss = (weights * box_errors).sum() / weights.sum().clamp(min=1)
    presence_loss = functional.binary_cross_entropy_with_logits(outputs[:, 0], presence, reduction="sum")
    return box_loss + presence_loss / (4 * len(images))


def compute_segmenter_loss(network: UNet, images: Tensor, maps: Tensor, irises: Tensor, step: int) -> Tensor:
    inputs, targets = augment_images(images[:, None]), maps.permute(0, 3, 1, 2) / 255
    if step % 2:
        inputs, targets = inputs.flip(3), targets.flip(3)
    logits = run_network(network, inputs)
    losses = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    pupil, iris, opening, occluders = losses.unbind(1)
    occluders = occluders * (2 * targets[:, 1] * targets[:, 2] + 0.02)  # they matter only on the iris
    maps_losses = zip(_MAP_WEIGHTS, (pupil, iris, opening, occluders), strict=True)
    cross_entropy = sum(weight * loss.mean() for weight, loss in maps_losses)
    # The Dice loss makes a small pupil count as much as a large one.
    discs, expected = logits[:, :2].sigmoid(), targets[:, :2]
    dice = (2 * (discs * expected).sum((2, 3)) + 2) / ((discs**2 + expected**2).sum((2, 3)) + 2)
    return cross_entropy + 0.5 * (1 - dice.mean())


def _create_detector_targets(irises: Tensor, size: int) -> Tensor:
    """Return the outputs that `network_layout` describes, with a probability in place of the logit."""
    x, y, radius = irises.float()[:, :, None, None].unbind(1)
    cell_centres = torch.arange(size // DETECTOR_CELL_PIXELS, device=irises.device) + 0.5
    x_offset, y_offset = (
        x / DETECTOR_CELL_PIXELS - cell_centres,
        y / DETECTOR_CELL_PIXELS - cell_centres[:, None],
    )
    max_distance = (0.4 * radius / DETECTOR_CELL_PIXELS).clamp(min=0.9)
    presence = (max_distance - torch.hypot(x_offset, y_offset)).mul(2).add(0.5).clamp(0, 1) * (radius > 0)
    log_radius = (radius.clamp(min=1) / DETECTOR_UNIT_RADIUS).log()
    return torch.stack(torch.broadcast_tensors(presence, x_offset, y_offset, log_radius), 1)


def _tile_images(batch: Tensor) -> Tensor:
    """Join every four images into a square."""
    return torch.cat(torch.cat(batch.chunk(2), 3).chunk(2), 2)

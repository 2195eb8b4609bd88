"""What each of the ear's networks learns from a batch of generated people."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from device.recognition.ear.geometry import Window
from device.recognition.ear.network_layout import (
    ALIGNER_WINDOW,
    CELL_PIXELS,
    DESCRIPTOR_WINDOW,
    DETECTOR_HEIGHT_RANGE,
    DETECTOR_UNIT_HEIGHT,
)
from trainer.segmentation.augmentation import augment_images
from trainer.segmentation.ear_batches import (
    CLUTTER_INDEX,
    PROFILE_INDEX,
    create_poses,
    cut_windows,
    draw_flags,
    draw_normal,
    draw_pose_errors,
    paint_out_ears,
    select_shots,
)
from trainer.segmentation.network import UNet, run_network
from trainer.synthetic.auricle.examples import SHOT_COUNT

TILE = Window(128, 128, 1)  # its ear coordinates are pixels from its centre
MIN_CLOSE_UP_PIXELS = 52  # a smaller ear is shown in its whole profile
ANCHOR_COUNT, GROUP_SIZE = 96, 16  # cells of each ear, and the people among whose cells each must be found
TEMPERATURE = 0.07
LANDMARK_TOLERANCE = 0.014  # in ear heights; half a cell


def compute_detector_loss(network: UNet, images: Tensor, labels: Tensor, poses: Tensor, step: int) -> Tensor:
    low, high = DETECTOR_HEIGHT_RANGE
    heights = low * (high / low) ** torch.rand(len(images), device=images.device)
    is_clutter, is_painted = draw_flags(images, 0.15), draw_flags(images, 0.1)
    indices = torch.where(heights < MIN_CLOSE_UP_PIXELS, PROFILE_INDEX, step % SHOT_COUNT)
    shots = paint_out_ears(
        select_shots(images, labels, poses, indices.where(~is_clutter, CLUTTER_INDEX)), is_painted
    )
    x, y = (TILE.row_count - 0.8 * heights) * (torch.rand(2, len(images), device=images.device) - 0.5)
    tilts, is_right = draw_normal(images, 0.35).clamp(-0.9, 0.9), draw_flags(images, 0.5)
    # The image keeps its own proportions, which the pose would undo.
    widths = (shots.poses[:, 0, 0] / shots.poses[:, 1, 1]) * draw_normal(images, 0.08).exp()
    transforms = torch.linalg.inv_ex(create_poses(x, y, heights, tilts, widths * (2 * is_right - 1)))[0]
    outputs = run_network(network, augment_images(cut_windows(shots, transforms, TILE, 0.3)[0]))

    cell_count = TILE.row_count // CELL_PIXELS
    centres = torch.arange(cell_count, device=images.device) + 0.5 - cell_count / 2
    x, y, heights, tilts, widths, is_right = (
        each.view(-1, 1, 1) for each in (x, y, heights, tilts, widths, is_right)
    )
    x_offsets, y_offsets = x / CELL_PIXELS - centres, y / CELL_PIXELS - centres[:, None]
    radii = (0.13 * heights / CELL_PIXELS).clamp(min=0.9)
    presence = (radii - torch.hypot(x_offsets, y_offsets)).mul(2).add(0.5).clamp(0, 1)
    presence = presence * ~(is_clutter | is_painted).view(-1, 1, 1)
    errors = (
        ((outputs[:, 1] - x_offsets).abs() + (outputs[:, 2] - y_offsets).abs()) * (2 * CELL_PIXELS) / heights
        + 2 * (outputs[:, 3] - (heights / DETECTOR_UNIT_HEIGHT).log()).abs()
        + (outputs[:, 4] - tilts).abs()
        + (outputs[:, 5] - widths.log()).abs()
        + 0.5 * functional.softplus(outputs[:, 6] * (1 - 2 * is_right))
    )
    weights = presence / radii**2  # each ear has the same weight, whatever its number of cells
    presence_loss = functional.binary_cross_entropy_with_logits(outputs[:, 0], presence, reduction="sum")
    return (weights * errors).sum() / weights.sum().clamp(min=1) + presence_loss / (8 * len(images))


def compute_aligner_loss(network: UNet, images: Tensor, labels: Tensor, poses: Tensor, step: int) -> Tensor:
    indices = torch.where(draw_flags(images, 0.12), PROFILE_INDEX, step % SHOT_COUNT)
    indices = indices.where(~draw_flags(images, 0.06), CLUTTER_INDEX)
    shots = paint_out_ears(select_shots(images, labels, poses, indices), draw_flags(images, 0.04))
    transforms = draw_pose_errors(images, 1.2 * torch.rand(len(images), device=images.device))
    # A left ear, or one that is far from upright, counts as no ear.
    is_left, is_rotated = draw_flags(images, 0.04), draw_flags(images, 0.03)
    zero, tilts = torch.zeros_like(transforms[:, 0, 0]), math.pi + draw_normal(images, 1.2).clamp(-1.7, 1.7)
    transforms = create_poses(zero, zero, zero + 1, tilts * is_rotated, 1 - 2 * is_left) @ transforms
    pixels, targets = cut_windows(shots, transforms, ALIGNER_WINDOW, 0.25)
    outputs = run_network(network, augment_images(pixels))
    opacity = targets[:, 2] * ~(is_left | is_rotated).view(-1, 1, 1)
    errors = (outputs[:, :2] - targets[:, :2]).abs().sum(1)
    # The expected error is learned without affecting the landmarks, so that hard cells are not given up.
    error_loss = errors.detach() * (-outputs[:, 2].clamp(min=-6)).exp() + outputs[:, 2]
    landmark_loss = (opacity * (20 * errors + 0.1 * error_loss)).sum() / opacity.sum().clamp(min=1)
    return landmark_loss + 3 * functional.binary_cross_entropy_with_logits(outputs[:, 3], opacity)


def compute_descriptor_loss(
    network: UNet, images: Tensor, labels: Tensor, poses: Tensor, step: int
) -> Tensor:
    """Each anchor cell must find its own point in another image, among all cells of several people."""
    views, is_mirrored = [], draw_flags(images, 0.2)  # a cropped image is not mirrored into a right ear
    for shot in (step, step + 1):
        shots = select_shots(
            images, labels, poses, torch.full([len(images)], shot % SHOT_COUNT, device=images.device)
        )
        transforms = draw_pose_errors(images, 0.3)
        transforms[:, :, 0] *= 1 - 2 * is_mirrored[:, None]
        views.append(cut_windows(shots, transforms, DESCRIPTOR_WINDOW, 0.1))
    pixels, targets = (torch.cat(each) for each in zip(*views, strict=True))
    vectors = functional.normalize(run_network(network, augment_images(pixels))).flatten(2).mT
    (first, second), (first_labels, second_labels) = vectors.chunk(2), targets.flatten(2).mT.chunk(2)

    anchors = (
        (torch.rand_like(first_labels[..., 2]) * first_labels[..., 2]).topk(ANCHOR_COUNT).indices[..., None]
    )
    first, first_labels = first.take_along_dim(anchors, 1), first_labels.take_along_dim(anchors, 1)
    distances = (first_labels[:, :, None, :2] - second_labels[:, None, :, :2]).square().sum(3)
    affinities = torch.exp(distances / (-2 * LANDMARK_TOLERANCE**2)) * second_labels[:, None, :, 2]
    is_visible = (affinities.sum(2) > 0.3) & (first_labels[..., 2] > 0.5)
    expected = (affinities @ second) / affinities.sum(2, keepdim=True).clamp(min=1e-6)
    group_count = math.ceil(len(images) / GROUP_SIZE)
    first_groups, second_groups = (each.reshape(group_count, -1, each.shape[2]) for each in (first, second))
    partitions = ((first_groups / TEMPERATURE) @ second_groups.mT).logsumexp(2).view_as(is_visible)
    losses = partitions - (first * expected).sum(2) / TEMPERATURE
    return (losses * is_visible).sum() / is_visible.sum().clamp(min=1)

"""A tiny ResNet with random weights. It separates generated ears, so tests need no download."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from trainer.ear.backbone import WEIGHTS_FILE


def write_backbone(output_directory: Path) -> Path:
    """Write the weights, and return `output_directory` for the ear recipe's `backbone` parameter."""
    rng = np.random.default_rng(0)
    weights = {}

    def add_layer(convolution: str, batch_norm: str, in_channels: int, out_channels: int, size: int) -> None:
        deviation = np.sqrt(2 / (in_channels * size * size))  # He initialisation
        weights[f"{convolution}.weight"] = rng.normal(0, deviation, (out_channels, in_channels, size, size))
        for name, mean in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items():
            weights[f"{batch_norm}.{name}"] = rng.normal(mean, 0.05, out_channels)

    add_layer("conv1", "bn1", 3, 16, 7)
    add_layer("layer2.0.downsample.0", "layer2.0.downsample.1", 16, 32, 1)
    for block, channel_count in {"layer1.0": 16, "layer2.0": 32}.items():
        add_layer(f"{block}.conv1", f"{block}.bn1", 16, channel_count, 3)
        add_layer(f"{block}.conv2", f"{block}.bn2", channel_count, channel_count, 3)
    output_directory.mkdir(parents=True, exist_ok=True)
    tensors = {name: array.astype(np.float32) for name, array in weights.items()}
    save_file(tensors, output_directory / WEIGHTS_FILE)
    return output_directory

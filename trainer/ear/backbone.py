"""A pretrained ResNet, converted from its safetensors file directly to ONNX nodes."""

from functools import cache
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from device.domain.errors import ModelError
from trainer.graphs import GraphBuilder

WEIGHTS_FILE = "model.safetensors"
_BATCH_NORM_EPSILON = 1e-5


class Backbone:
    """A ResNet-18 or -34 with timm's weight names. `source` is a directory or a Hugging Face repository."""

    def __init__(self, source: str) -> None:
        self._source = source
        try:
            weights = load_file(_resolve_weights_path(source))
        except (OSError, SafetensorError, TypeError) as error:
            raise ModelError(f"{source}: cannot read {WEIGHTS_FILE} ({error})") from error
        if "layer2.0.conv2.weight" not in weights or "layer2.0.conv3.weight" in weights:
            raise ModelError(f"{source}: the backbone must be a ResNet-18 or ResNet-34 with timm's names")
        self._weights = {name: array.astype(np.float32) for name, array in weights.items()}

    def add_feature_nodes(self, graph: GraphBuilder, image: str) -> str:
        """Return the concatenated outputs of stage 2's blocks for the greyscale `image`, at a stride of 8.

        Later stages cost more, and keep less of the detail that discriminates between ears.
        """
        return graph.add_node("Concat", *self.add_stages(graph, image, stage_count=2), axis=1)

    def add_stages(self, graph: GraphBuilder, image: str, stage_count: int) -> list[str]:
        """Add the stem and `stage_count` stages, and return the output of each block of the last stage."""
        tensor = graph.add_node("Relu", self._add_convolution(graph, image, "conv1", "bn1", stride=2))
        tensor = graph.add_node("MaxPool", tensor, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage_number in range(1, stage_count + 1):
            outputs = []
            for block in self._list_blocks(f"layer{stage_number}"):
                tensor = self._add_block(graph, tensor, block)
                outputs.append(tensor)
        return outputs

    def _list_blocks(self, stage: str) -> list[str]:
        return sorted({".".join(name.split(".")[:2]) for name in self._weights if name.startswith(stage)})

    def _add_block(self, graph: GraphBuilder, tensor: str, block: str) -> str:
        stride = 2 if f"{block}.downsample.0.weight" in self._weights else 1
        residual = self._add_convolution(graph, tensor, f"{block}.conv1", f"{block}.bn1", stride)
        residual = graph.add_node("Relu", residual)
        residual = self._add_convolution(graph, residual, f"{block}.conv2", f"{block}.bn2", stride=1)
        if stride == 2:
            shortcut = f"{block}.downsample"
            tensor = self._add_convolution(graph, tensor, f"{shortcut}.0", f"{shortcut}.1", stride)
        return graph.add_node("Relu", graph.add_node("Add", residual, tensor))

    def _add_convolution(
        self, graph: GraphBuilder, tensor: str, convolution: str, batch_norm: str, stride: int
    ) -> str:
        """Add the layer named `convolution`, with the layer named `batch_norm` folded into it."""
        try:
            kernel = self._weights[f"{convolution}.weight"]
            gain, bias, mean, variance = (
                self._weights[f"{batch_norm}.{key}"]
                for key in ("weight", "bias", "running_mean", "running_var")
            )
        except KeyError as error:
            raise ModelError(f"{self._source}: the backbone has no tensor {error}") from error
        if convolution == "conv1":
            kernel = kernel.sum(axis=1, keepdims=True)  # a greyscale image has equal RGB channels
        scale = gain / np.sqrt(variance + _BATCH_NORM_EPSILON)
        folded_kernel, folded_bias = kernel * scale[:, None, None, None], bias - scale * mean
        pads = [kernel.shape[-1] // 2] * 4
        return graph.add_node("Conv", tensor, folded_kernel, folded_bias, strides=[stride] * 2, pads=pads)


@cache
def _resolve_weights_path(source: str) -> Path:
    if Path(source).is_dir():
        return Path(source, WEIGHTS_FILE)
    from huggingface_hub import hf_hub_download  # slow to import

    try:
        return Path(hf_hub_download(source, WEIGHTS_FILE))
    except Exception as error:  # the hub's and its HTTP client's errors share no base class
        raise ModelError(
            f"the backbone {source} is not a directory, and its download from Hugging Face failed ({error}). "
            f"Without a network, put its {WEIGHTS_FILE} in a directory and pass --set backbone=DIRECTORY"
        ) from error

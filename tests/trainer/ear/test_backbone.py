from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from scipy.ndimage import maximum_filter
from scipy.signal import correlate

from device.domain.errors import ModelError
from device.recognition.graph import Graph
from trainer.ear.backbone import WEIGHTS_FILE, Backbone
from trainer.graphs import GraphBuilder


def run_reference_resnet(weights, image):
    """Run the tiny backbone in NumPy, on RGB input and with separate batch normalisation."""

    def apply_layer(maps, convolution, batch_norm, stride=1):
        kernels = weights[f"{convolution}.weight"]
        padded = np.pad(maps, [(0, 0)] + [(kernels.shape[-1] // 2,) * 2] * 2)
        output = np.array([correlate(padded, kernel, "valid")[0, ::stride, ::stride] for kernel in kernels])
        mean, variance, gain, bias = (
            weights[f"{batch_norm}.{key}"][:, None, None]
            for key in ("running_mean", "running_var", "weight", "bias")
        )
        return (output - mean) / np.sqrt(variance + 1e-5) * gain + bias

    def compute_residual(maps, block, stride):
        hidden = apply_layer(maps, f"{block}.conv1", f"{block}.bn1", stride).clip(0)
        return apply_layer(hidden, f"{block}.conv2", f"{block}.bn2")

    maps = apply_layer(np.array([image] * 3), "conv1", "bn1", 2).clip(0)
    maps = maximum_filter(maps, (1, 3, 3))[:, ::2, ::2]
    maps = (maps + compute_residual(maps, "layer1.0", 1)).clip(0)
    shortcut = apply_layer(maps, "layer2.0.downsample.0", "layer2.0.downsample.1", 2)
    return (shortcut + compute_residual(maps, "layer2.0", 2)).clip(0)


def run_backbone_graph(source, image):
    graph = GraphBuilder()
    output = Backbone(source).add_feature_nodes(graph, graph.add_input("image", [1, 1, *image.shape]))
    return Graph(graph.serialise_graph(output))(image[None, None])[0][0]


def test_graph_agrees_with_reference_implementation(tiny_backbone):
    image = np.random.default_rng(0).standard_normal((32, 24), dtype=np.float32)
    expected = run_reference_resnet(load_file(Path(tiny_backbone, WEIGHTS_FILE)), image)
    np.testing.assert_allclose(run_backbone_graph(tiny_backbone, image), expected, atol=1e-3)


@pytest.mark.parametrize("content", [None, b"not weights"], ids=["missing", "corrupt"])
def test_unreadable_weights_file_is_rejected(tmp_path, content):
    if content:
        (tmp_path / WEIGHTS_FILE).write_bytes(content)
    with pytest.raises(ModelError, match=f"cannot read {WEIGHTS_FILE}"):
        Backbone(str(tmp_path))


def test_unsupported_architecture_is_rejected(tmp_path):
    save_file({"blocks.0.weight": np.zeros(3, np.float32)}, tmp_path / WEIGHTS_FILE)
    with pytest.raises(ModelError, match="must be a ResNet-18"):
        Backbone(str(tmp_path))


def test_download_error_names_cause_and_offline_option(monkeypatch):
    def raise_network_error(*_):
        raise OSError("no route")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", raise_network_error)
    with pytest.raises(ModelError, match=r"no route.*--set backbone=DIRECTORY"):
        Backbone("timm/resnet34.a1_in1k")

"""The feature map that an ear's subspace is fitted on: descriptors, and a pretrained ResNet's features."""

from typing import NamedTuple

from device.recognition.ear.geometry import SAMPLE_WINDOW
from device.recognition.ear.network_layout import CELL_PIXELS, DESCRIPTOR_LENGTH, DESCRIPTOR_WINDOW
from device.recognition.ear.regions import CELL_GRID, CELL_INDICES
from trainer.ear.backbone import Backbone
from trainer.graphs import GraphBuilder

BACKBONE_INPUT_GAIN = 0.5  # a normalised sample has far stronger edges than the backbone's training images
DESCRIPTOR_GAIN = 4.0  # beside the backbone's features; set on the tuning people


class FeatureGraph(NamedTuple):
    """A graph whose inputs are those of `EarMatcher`'s projection, and the names of its tensors."""

    builder: GraphBuilder
    descriptors: str  # (half cell rows, half cell columns, DESCRIPTOR_LENGTH)
    feature_map: str  # (cells, channels)


def create_feature_graph(backbone: Backbone | None) -> FeatureGraph:
    graph = GraphBuilder()
    image = graph.add_input("ear", [1, 1, *SAMPLE_WINDOW[:2]])
    grid = DESCRIPTOR_WINDOW.downsample_grid(CELL_PIXELS)
    vectors = graph.add_input("descriptors", [1, DESCRIPTOR_LENGTH, *grid[:2]])
    vectors = graph.add_node("Slice", vectors, [1], [-1], [2])  # the rows that pad the sample
    vectors = graph.add_node("Div", vectors, graph.add_node("ReduceL2", vectors, axes=[1]))
    descriptors = graph.add_node("AveragePool", vectors, kernel_shape=[2, 2])
    features = graph.add_node("AveragePool", vectors, kernel_shape=[2, 2], strides=[2, 2])
    features = graph.add_node("Mul", features, DESCRIPTOR_GAIN)
    if backbone:
        pretrained = backbone.add_feature_nodes(graph, graph.add_node("Mul", image, BACKBONE_INPUT_GAIN))
        features = graph.add_node("Concat", features, pretrained, axis=1)
    descriptors, features = (
        graph.add_node("Squeeze", graph.add_node("Transpose", each, perm=[0, 2, 3, 1]), [0])
        for each in (descriptors, features)
    )
    cells = graph.add_node("Reshape", features, [CELL_GRID.row_count * CELL_GRID.column_count, -1])
    return FeatureGraph(graph, descriptors, graph.add_node("Gather", cells, CELL_INDICES))

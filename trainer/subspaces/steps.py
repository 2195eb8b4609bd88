"""A fitted subspace is a list of steps, each of which runs in numpy and exports itself to ONNX."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from device.recognition.arrays import FloatArray
from trainer.graphs import GraphBuilder, check_agreement, convert_estimator
from trainer.subspaces.graph_composition import chain_graphs

AGREEMENT_SAMPLE_COUNT = 64  # inputs on which an exported graph is compared with numpy

type Shape = tuple[int, ...]


class Step(Protocol):
    def __call__(self, values: FloatArray) -> FloatArray:
        """Transform a batch of inputs to an array of shape (len(values), output_count)."""

    def export_graph(self, input_shape: Shape) -> bytes:
        """Return the same transform as an ONNX graph, for a batch of inputs of `input_shape` each."""


type Subspace = list[Step]


@dataclass(frozen=True)
class Linear:
    """(input - mean) @ axes. A 1-D `mean` flattens the input (PCA); a 2-D one projects each row (2D-PCA)."""

    mean: FloatArray
    axes: FloatArray

    def __call__(self, values: FloatArray) -> FloatArray:
        centred = values.reshape(-1, *self.mean.shape) - self.mean
        return np.reshape(centred.reshape(-1, len(self.axes)) @ self.axes, (len(values), -1))

    def export_graph(self, input_shape: Shape) -> bytes:
        # Hand-written: FastICA has no converter, and the PCA and 2D-PCA fits are not scikit-learn's.
        builder = GraphBuilder()
        values = builder.add_input("pictures", [None, *input_shape])
        values = builder.add_node("Reshape", values, [-1, *self.mean.shape])
        values = builder.add_node("Sub", values, self.mean)
        values = builder.add_node("MatMul", values, self.axes)
        return builder.serialise_graph(builder.add_node("Flatten", values))


@dataclass(frozen=True)
class Transformer:
    """A fitted scikit-learn transformer of feature vectors, exported by skl2onnx."""

    estimator: Any

    def __call__(self, values: FloatArray) -> FloatArray:
        return np.asarray(self.estimator.transform(values))

    def export_graph(self, input_shape: Shape) -> bytes:
        (feature_count,) = input_shape
        return convert_estimator(self.estimator, feature_count)


class UnitLength(Transformer):
    """L2 normalisation.

    A training image projects to a longer vector than an unseen one, so without this step a training
    person's references are far from that person's probes.
    """

    def __init__(self) -> None:
        from sklearn.preprocessing import Normalizer  # slow to import

        super().__init__(Normalizer())


def project_images(subspace: Subspace, images: FloatArray) -> FloatArray:
    values = images
    for step in subspace:
        values = step(values)
    return values


def export_subspace(subspace: Subspace, images: FloatArray) -> bytes:
    """Return `subspace` as one graph, after checking it against numpy on the first of `images`."""
    inputs = values = images[:AGREEMENT_SAMPLE_COUNT]
    step_graphs = []
    for step in subspace:
        step_graphs.append(step.export_graph(values.shape[1:]))
        values = step(values)
    graph = chain_graphs(step_graphs)
    check_agreement(graph, inputs, values)
    return graph

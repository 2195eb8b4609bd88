"""Building ONNX graphs, and checking them against the fitted estimators that they implement."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper

from device.domain.errors import ModelError
from device.recognition.graph import Graph

# The newest versions that every supported onnxruntime loads; onnx's own defaults are newer.
OPSET = 17
IR_VERSION = 8
ML_OPSET = 1


class GraphBuilder:
    """Builds a float32 graph node by node. A string input names a tensor; an array becomes a constant."""

    def __init__(self) -> None:
        self._inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def add_input(self, name: str, shape: Sequence[int | None]) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        return name

    def add_node(self, operator: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self.add_constant(value) for value in inputs]
        output = f"{operator.lower()}{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def serialise_graph(self, *outputs: str) -> bytes:
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self._nodes, "earis", self._inputs, results, self._constants)
        model = helper.make_model(
            graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)]
        )
        return bytes(model.SerializeToString())

    def add_constant(self, value: ArrayLike) -> str:
        """Return the name of a tensor that several nodes can share."""
        array = np.asarray(value)
        name = f"constant{len(self._constants)}"
        stored = array.astype(np.float32) if array.dtype.kind == "f" else array
        self._constants.append(numpy_helper.from_array(stored, name))
        return name


def convert_estimator(estimator: Any, feature_count: int, options: dict[str, Any] | None = None) -> bytes:
    """Convert a fitted scikit-learn estimator to a graph whose input rows have `feature_count` values."""
    from skl2onnx import to_onnx  # slow to import

    example = np.zeros((1, feature_count), np.float32)
    opsets = {"": OPSET, "ai.onnx.ml": ML_OPSET}
    model = to_onnx(estimator, example, name="earis", target_opset=opsets, options=options)
    model.ir_version = IR_VERSION
    model.opset_import.sort(key=lambda opset: opset.domain)  # skl2onnx's order is not deterministic
    return bytes(model.SerializeToString())


def check_agreement(
    graph: bytes,
    inputs: NDArray[Any] | tuple[NDArray[Any], ...],
    expected: NDArray[Any],
    tolerance: float = 1e-3,
) -> None:
    """Raise `ModelError` unless the graph's last output for `inputs`, in onnxruntime, is `expected`.

    `tolerance` is relative to the largest magnitude in `expected`.
    """
    arrays = inputs if isinstance(inputs, tuple) else (inputs,)
    actual = Graph(graph)(*(array.astype(np.float32) for array in arrays))[-1]
    if not np.isfinite(actual).all() or (actual.size > 1 and not np.ptp(actual)):
        raise ModelError("an exported graph gives constant or non-finite output; try other parameters")
    error = np.abs(actual.reshape(expected.shape) - expected).max() / np.abs(expected).max()
    if not error <= tolerance:
        raise ModelError(
            f"an exported graph differs from the fitted estimator by {error:.2%}; "
            f"the tolerance is {tolerance:.2%}"
        )

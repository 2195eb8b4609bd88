from pathlib import Path

import numpy as np
import onnx
import pytest
from msgspec.structs import replace

from device.domain.errors import ModelError
from device.recognition.model import read_model
from device.recognition.recogniser import Recogniser

MODEL_DIRECTORY = Path(__file__).parents[2] / "compatibility/formats/1"
GRAPH_NAMES = {
    "kpca-svm": ["project", "svm"],
    "cscer-pca": [f"{name}-{class_index}" for class_index in range(2) for name in ("project", "svm")],
}
# The operator and constant operand to append to a graph, and the error expected from the self-test.
FAULTS = {
    "nan_output": ("Mul", np.float32(np.nan), "output is NaN"),
    "runtime_error": ("Gather", np.int64(10**6), "cannot run the model"),  # index out of bounds
}


def append_node(content, operator, operand):
    model = onnx.load_from_string(content)
    output = model.graph.output[0]
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array([operand]), "operand"))
    model.graph.node.append(onnx.helper.make_node(operator, [output.name, "operand"], ["faulty"]))
    output.name = "faulty"
    return model.SerializeToString()


@pytest.mark.parametrize("recipe", GRAPH_NAMES)
def test_intact_model_passes_self_test(recipe):
    model = read_model(MODEL_DIRECTORY / f"{recipe}.model")
    assert sorted(model.matcher.graphs) == sorted(GRAPH_NAMES[recipe])
    Recogniser(model).run_self_test()


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")  # quantising NaN features
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(
    ("recipe", "graph_name"), [(recipe, name) for recipe, names in GRAPH_NAMES.items() for name in names]
)
def test_fault_in_any_graph_fails_self_test(recipe, graph_name, fault):
    operator, operand, expected_message = FAULTS[fault]
    model = read_model(MODEL_DIRECTORY / f"{recipe}.model")
    faulty_graph = append_node(model.matcher.graphs[graph_name], operator, operand)
    matcher = replace(model.matcher, graphs=model.matcher.graphs | {graph_name: faulty_graph})
    recogniser = Recogniser(replace(model, matcher=matcher))
    with pytest.raises(ModelError, match=expected_message):
        recogniser.run_self_test()

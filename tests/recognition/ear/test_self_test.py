from pathlib import Path

import numpy as np
import onnx
import pytest
from msgspec.structs import replace

from device.domain.errors import ModelError
from device.domain.modality import Modality
from device.recognition.model import STARTER_PATHS, read_model
from device.recognition.recogniser import Recogniser

MODEL_PATHS = {
    "starter": STARTER_PATHS[Modality.EAR],
    "format 1": Path(__file__).parents[2] / "compatibility/formats/1/ear-maps.model",
}
# Every output of every graph: (model, component, graph name, output index).
GRAPH_OUTPUTS = [
    ("format 1", "preprocessor", "search", 0),
    ("format 1", "preprocessor", "align", 0),
    ("format 1", "preprocessor", "align", 1),
    ("format 1", "preprocessor", "gate", 0),
    *(("format 1", "matcher", "project", index) for index in range(3)),
    ("format 1", "matcher", "svm", 0),
    ("starter", "matcher", "describe", 0),
    *(("starter", "matcher", "project", index) for index in range(4)),
    ("starter", "matcher", "svm", 0),
]


def inject_fault(model, component, graph_name, output_index, operator, operand):
    """Return `model` with one graph output replaced by `operator`(output, `operand`)."""
    spec = getattr(model, component)
    onnx_model = onnx.load_from_string(spec.graphs[graph_name])
    graph = onnx_model.graph
    output = graph.output[output_index]
    graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(operand), "operand"))
    graph.node.append(onnx.helper.make_node(operator, [output.name, "operand"], ["faulty_output"]))
    output.name = "faulty_output"
    graphs = spec.graphs | {graph_name: onnx_model.SerializeToString()}
    return replace(model, **{component: replace(spec, graphs=graphs)})


@pytest.mark.parametrize("model_name", MODEL_PATHS)
def test_intact_model_passes_and_every_graph_has_a_fault_case(model_name):
    model = read_model(MODEL_PATHS[model_name])
    Recogniser(model).run_self_test()
    covered_names = {name for owner, _, name, _ in GRAPH_OUTPUTS if owner == model_name}
    assert covered_names == {*model.preprocessor.graphs, *model.matcher.graphs}


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")  # NaN is quantised before the check
@pytest.mark.parametrize(("model_name", "component", "graph_name", "output_index"), GRAPH_OUTPUTS)
@pytest.mark.parametrize(
    ("operator", "operand", "expected_message"),
    [("Mul", np.float32("nan"), "output is NaN"), ("Gather", np.int64([10**6]), "cannot run the model")],
    ids=["NaN output", "index out of range"],
)
def test_faulty_graph_loads_but_fails_self_test(
    model_name, component, graph_name, output_index, operator, operand, expected_message
):
    model = read_model(MODEL_PATHS[model_name])
    recogniser = Recogniser(inject_fault(model, component, graph_name, output_index, operator, operand))
    with pytest.raises(ModelError, match=expected_message):
        recogniser.run_self_test()

"""Joining ONNX graphs, whether written by `GraphBuilder` or converted by skl2onnx."""

from collections.abc import Sequence

import onnx
from onnx import compose


def chain_graphs(graphs: Sequence[bytes]) -> bytes:
    """Return a graph that feeds each graph's last output to the next, and has only the final output.

    So a converted classifier loses its label output: the device reads a graph's first output.
    """
    chain, *models = map(onnx.load_from_string, graphs)
    # compose.merge_models would reject GraphBuilder's untyped outputs, so the opsets are merged here.
    for index, model in enumerate(models, start=1):
        graph = compose.add_prefix_graph(model.graph, f"step{index}_")
        connection = chain.graph.output[-1].name, graph.input[0].name
        chain.graph.CopyFrom(compose.merge_graphs(chain.graph, graph, [connection], name=chain.graph.name))
        domains = {opset.domain for opset in chain.opset_import}
        chain.opset_import.extend(opset for opset in model.opset_import if opset.domain not in domains)
    del chain.graph.output[:-1]
    return bytes(chain.SerializeToString())

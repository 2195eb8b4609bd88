import numpy as np
import pytest

from device.domain.errors import ModelError
from trainer.graphs import GraphBuilder, check_agreement


def test_graph_that_disagrees_with_estimator_is_rejected():
    builder = GraphBuilder()
    doubling_graph = builder.serialise_graph(builder.add_node("Mul", builder.add_input("x", [None]), 2.0))
    inputs = np.arange(4.0)
    check_agreement(doubling_graph, inputs, 2 * inputs)
    with pytest.raises(ModelError, match=r"differs .* by 4\.76%; the tolerance is 0\.10%"):
        check_agreement(doubling_graph, inputs, 2.1 * inputs)

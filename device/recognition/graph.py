"""Running a model's ONNX graphs."""

from typing import Any

import onnxruntime
from numpy.typing import NDArray

from device.domain.errors import ModelError
from device.recognition.model import ComponentSpec

_LOG_SEVERITY_FATAL = 4


class Graph:
    """An ONNX graph as a callable that takes its inputs in order, and returns all of its outputs."""

    def __init__(self, content: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # idle pool threads spin, and would cost a third of a core
        # Each would keep megabytes resident, and these graphs are too small to run faster for it.
        options.enable_cpu_mem_arena = False
        options.add_session_config_entry("session.disable_prepacking", "1")
        options.log_severity_level = _LOG_SEVERITY_FATAL
        try:
            self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no base class
            raise ModelError(f"onnxruntime cannot load the model: {error}") from error
        self._input_names = [value.name for value in self._session.get_inputs()]

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        try:
            return list(self._session.run(None, dict(zip(self._input_names, inputs, strict=True))))
        except Exception as error:
            raise ModelError(f"onnxruntime cannot run the model: {error}") from error


def load_graph(spec: ComponentSpec, name: str) -> Graph:
    if name not in spec.graphs:
        raise ModelError(f"the model's {spec.kind} component has no {name} graph")
    return Graph(spec.graphs[name])

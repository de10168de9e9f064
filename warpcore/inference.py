"""Running an ONNX network on one thread: with ONNX Runtime, or with OpenCV where that has no wheel."""

import importlib.util
import os
import threading
from collections.abc import Callable
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from warpcore.kernels.prepared import Arrays, prepared

Network: TypeAlias = Callable[[NDArray[np.float32]], list[NDArray[np.float32]]]
"""From the only input to all outputs, in the file's order. It may be called from any thread."""

HAS_ONNX_RUNTIME = importlib.util.find_spec("onnxruntime") is not None

# ONNX Runtime reads this when it is imported. Without it, it writes a device id and reports to Microsoft.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def load_network(content: bytes) -> Network:
    """Load an ONNX file's bytes. The first axis may then have any length.

    A file that is no such network raises whatever the library raises.
    """
    return _start(**_prepare(content, any_size=False))


def load_detector(content: bytes) -> Network:
    """Load a small network for inputs of any size. The graph is cached, as `onnx` is slow to import."""
    sources = content, bytes([HAS_ONNX_RUNTIME])
    return _start(**prepared(sources, lambda: _prepare(content, any_size=True)))


def _prepare(content: bytes, *, any_size: bool) -> Arrays:
    import onnx

    model = onnx.load_model_from_string(content)
    if HAS_ONNX_RUNTIME:
        _free_axes(model.graph, any_size)
        _split_prelus(model.graph)
    names = [output.name for output in model.graph.output]
    return {"graph": np.frombuffer(model.SerializeToString(), np.uint8), "outputs": np.array(names)}


def _start(graph: NDArray[Any], outputs: NDArray[Any]) -> Network:
    return _on_onnx_runtime(graph.tobytes()) if HAS_ONNX_RUNTIME else _on_opencv(graph, outputs.tolist())


def _on_onnx_runtime(content: bytes) -> Network:
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for a program that imported it before warpcore
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # callers spread work over the cores
    options.log_severity_level = 4
    # Weights that are stored in 8 bits then become floats once, and not at each run.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    (name,) = (given.name for given in session.get_inputs())
    return lambda batch: session.run(None, {name: batch})


def _on_opencv(graph: NDArray[Any], outputs: list[str]) -> Network:
    own = threading.local()  # an OpenCV network must not be shared between threads

    def network() -> Any:
        if not hasattr(own, "network"):
            own.network = cv2.dnn.readNetFromONNX(graph)
        return own.network

    def run(batch: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        rows = []
        for item in batch:  # OpenCV's results for a whole batch are wrong after the first
            network().setInput(item[None])
            rows.append([output.copy() for output in network().forward(outputs)])
        return [np.concatenate(parts) for parts in zip(*rows, strict=True)]

    network()
    return run


def _free_axes(graph: Any, every: bool) -> None:
    """Drop fixed lengths, and the inputs that old exporters declare for weights."""
    weights = {tensor.name for tensor in graph.initializer}
    read = {name for node in graph.node for name in node.input}
    inputs = [given for given in graph.input if given.name in read - weights]
    del graph.input[:], graph.value_info[:]
    graph.input.extend(inputs)
    for given in graph.input:
        for number, axis in enumerate(given.type.tensor_type.shape.dim[: None if every else 1]):
            axis.dim_param = f"axis{number}"
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")


def _split_prelus(graph: Any) -> None:
    """Write each PReLU of a feature map as a * x + (1 - a) * relu(x), in depthwise convolutions.

    That is exact, and ONNX Runtime then keeps its blocked layout, which it would leave at every PReLU.
    """
    from onnx import helper, numpy_helper

    weights, nodes = {tensor.name: tensor for tensor in graph.initializer}, []
    for node in graph.node:
        slopes = weights.get(node.input[1]) if node.op_type == "PRelu" else None
        if slopes is None or tuple(slopes.dims[1:]) != (1, 1) or slopes.dims[0] == 1:
            nodes.append(node)
            continue
        x, y, a = node.input[0], node.output[0], numpy_helper.to_array(slopes)[:, None]
        graph.initializer.extend(
            [numpy_helper.from_array(a, f"{y}.a"), numpy_helper.from_array(1 - a, f"{y}.b")]
        )
        nodes += [
            helper.make_node("Relu", [x], [f"{y}.relu"]),
            helper.make_node("Conv", [x, f"{y}.a"], [f"{y}.all"], group=len(a)),
            helper.make_node("Conv", [f"{y}.relu", f"{y}.b"], [f"{y}.positive"], group=len(a)),
            helper.make_node("Add", [f"{y}.all", f"{y}.positive"], [y]),
        ]
    del graph.node[:]
    graph.node.extend(nodes)

"""Running an ONNX network on one thread: with ONNX Runtime, or with OpenCV where that has no wheel."""

import importlib.util
import os
import threading
from collections.abc import Callable
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from warpcore.inference import providers
from warpcore.kernels.prepared import Arrays, prepared

Network: TypeAlias = Callable[[NDArray[np.float32]], list[NDArray[np.float32]]]
"""From the only input to all outputs, in the file's order. It may be called from any thread."""

HAS_ONNX_RUNTIME = importlib.util.find_spec("onnxruntime") is not None

# ONNX Runtime reads this when it is imported. Without it, it writes a device id and reports to Microsoft.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def load_network(content: bytes, name: str = "A network", *, fixed_batch: bool = False) -> Network:
    """Load an ONNX file's bytes. The first axis may then have any length, and values have 32 bits.

    Args:
        content: A file that is no such network raises whatever the library raises.
        name: What the log calls it.
        fixed_batch: Fill every batch up to the length in the file, for a graph that works with no other.
    """
    return _start(name, **_prepare(content, free_axes=0 if fixed_batch else 1))


def load_detector(content: bytes, name: str = "YuNet") -> Network:
    """Load a small network for inputs of any size. The graph is cached, as `onnx` is slow to import."""
    sources = content, bytes([HAS_ONNX_RUNTIME, bool(providers.chosen())])
    return _start(name, **prepared(sources, lambda: _prepare(content, free_axes=None)))


def _prepare(content: bytes, *, free_axes: int | None) -> Arrays:
    import onnx

    from warpcore.inference import graphs

    model = onnx.load_model_from_string(content)
    given = graphs.only_input(model.graph).type.tensor_type
    if HAS_ONNX_RUNTIME:
        graphs.free_axes(model.graph, free_axes)
        if not providers.chosen():
            graphs.split_prelus(model.graph)
    declared = given.shape.dim[0].dim_value if given.shape.dim else 0
    length = max(declared, 1) if free_axes == 0 else 0
    return {
        "graph": np.frombuffer(model.SerializeToString(), np.uint8),
        "outputs": np.array([output.name for output in model.graph.output]),
        "batch": np.zeros(length, onnx.helper.tensor_dtype_to_np_dtype(given.elem_type)),
    }


def _start(name: str, graph: NDArray[Any], outputs: NDArray[Any], batch: NDArray[Any]) -> Network:
    """`batch` has the type of the input, and the length to which batches are filled, or none."""
    if not HAS_ONNX_RUNTIME:
        providers.use_opencv(name)
        return _on_opencv(graph, outputs.tolist(), max(len(batch), 1))
    session = providers.open_session(graph.tobytes(), name)
    (key,) = (given.name for given in session.get_inputs())

    def run(items: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        made = session.run(None, {key: items.astype(batch.dtype, copy=False)})
        return [np.asarray(output, np.float32) for output in made]

    return _filling(run, len(batch)) if len(batch) else run


def _filling(network: Network, length: int) -> Network:
    def run(items: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        starts = range(0, len(items), length)
        made = [network(items.take(range(at, at + length), axis=0, mode="clip")) for at in starts]
        return [np.concatenate(parts)[: len(items)] for parts in zip(*made, strict=True)]

    return run


def _on_opencv(graph: NDArray[Any], outputs: list[str], length: int) -> Network:
    own = threading.local()  # an OpenCV network must not be shared between threads

    def network() -> Any:
        if not hasattr(own, "network"):
            own.network = cv2.dnn.readNetFromONNX(graph)
        return own.network

    def run(batch: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        rows = []
        for item in batch:  # OpenCV's results for a whole batch are wrong after the first
            network().setInput(item[None].repeat(length, axis=0) if length > 1 else item[None])
            rows.append([output[: len(output) // length].copy() for output in network().forward(outputs)])
        return [np.concatenate(parts) for parts in zip(*rows, strict=True)]

    network()
    return run

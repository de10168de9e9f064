"""Reading and rewriting an ONNX graph. Import this late: `onnx` is slow to load."""

from collections.abc import Iterator, Mapping
from typing import Any

import onnx
from onnx import helper, numpy_helper
from onnx.external_data_helper import ExternalDataInfo, uses_external_data


def weight_files(content: bytes) -> list[str]:
    """Return the files in which a network keeps weights, as paths from its own folder."""
    return sorted({ExternalDataInfo(t).location for t in _external(onnx.load_model_from_string(content))})


def with_weights(content: bytes, files: Mapping[str, bytes]) -> bytes:
    """Return a network as one file, given the content of its `weight_files`."""
    model = onnx.load_model_from_string(content)
    for tensor in _external(model):
        place = ExternalDataInfo(tensor)
        start = place.offset or 0
        tensor.raw_data = files[place.location][start : start + place.length if place.length else None]
        tensor.data_location = onnx.TensorProto.DEFAULT
        del tensor.external_data[:]
    return bytes(model.SerializeToString())


def _external(message: Any) -> Iterator[Any]:
    """Yield the tensors that are kept in other files, at any depth: attributes and subgraphs hold some."""
    if isinstance(message, onnx.TensorProto):
        if uses_external_data(message):
            yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from _external(inner)


def only_input(graph: Any) -> Any:
    """Return the graph's input, after dropping the inputs that old exporters declare for weights."""
    weights = {tensor.name for tensor in graph.initializer}
    read = {name for node in graph.node for name in node.input}
    (given,) = (given for given in graph.input if given.name in read - weights)
    del graph.input[:]
    graph.input.append(given)
    return graph.input[0]


def free_axes(graph: Any, count: int | None) -> None:
    """Let the input's first `count` axes, or all of them, have any length."""
    del graph.value_info[:]
    for number, axis in enumerate(graph.input[0].type.tensor_type.shape.dim[:count]):
        axis.dim_param = f"axis{number}"
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")


def split_prelus(graph: Any) -> None:
    """Write each PReLU of a feature map as a * x + (1 - a) * relu(x), in depthwise convolutions.

    That is exact, and ONNX Runtime then keeps its blocked layout, which it would leave at every PReLU.
    """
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

"""A tiny generated embedding network, which stands in for a downloaded one."""

import json

import numpy as np
from onnx import TensorProto, helper, numpy_helper

DECLARATION = {
    "file": "tiny.onnx",
    "size": 56,
    "channels": "bgr",
    "mean": 127.5,
    "deviation": 127.5,
    "embedding": 96,
}


def tiny_network(*, fixed_batch=False, seed=0):
    """Random edge filters, pooled over 7x7 cells and projected. Aligned faces need little more."""
    random = np.random.default_rng(seed)
    filters = random.normal(size=(16, 1, 5, 5)).repeat(3, axis=1)
    weights = {
        "filters": filters - filters.mean(axis=(2, 3), keepdims=True),
        "slopes": random.uniform(-1, -0.5, (16, 1, 1)),
        "projection": random.normal(size=(16 * 49, 96)),
    }
    weights["projection"] -= weights["projection"].mean(axis=0)
    tensors = [numpy_helper.from_array(array.astype(np.float32), name) for name, array in weights.items()]
    tensors.append(numpy_helper.from_array(np.array([1 if fixed_batch else -1, 16 * 49]), "shape"))
    nodes = [
        helper.make_node("Conv", ["faces", "filters"], ["edges"], kernel_shape=[5, 5], pads=[2] * 4),
        helper.make_node("PRelu", ["edges", "slopes"], ["sizes"]),
        helper.make_node("AveragePool", ["sizes"], ["cells"], kernel_shape=[8, 8], strides=[8, 8]),
        helper.make_node("Reshape", ["cells", "shape"], ["flat"]),
        helper.make_node("MatMul", ["flat", "projection"], ["embedding"]),
    ]
    given, made = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)]
        for name, shape in (("faces", [1, 3, 56, 56]), ("embedding", [1, 96]))
    )
    graph = helper.make_graph(nodes, "tiny", given, made, tensors)
    return helper.make_model(
        graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]
    ).SerializeToString()


def declare(folder, content=None, **changes):
    """Put a network into a model folder, as the recogniser `tiny`."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tiny.onnx").write_bytes(content or tiny_network())
    (folder / "tiny.network.json").write_text(json.dumps(DECLARATION | changes))

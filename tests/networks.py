"""A tiny generated embedding network, which stands in for a downloaded one."""

import dataclasses
import json

import numpy as np
import onnx
from onnx import helper, numpy_helper

DECLARATION = {
    "file": "tiny.onnx",
    "size": 56,
    "channels": "bgr",
    "mean": 127.5,
    "deviation": 127.5,
    "embedding": 96,
}


def tiny_network(*, fixed_batch=0, seed=0, dtype=np.float32):
    """Random edge filters, pooled over 7x7 cells and projected. Aligned faces need little more."""
    random = np.random.default_rng(seed)
    filters = random.normal(size=(16, 1, 5, 5)).repeat(3, axis=1)
    weights = {
        "filters": filters - filters.mean(axis=(2, 3), keepdims=True),
        "slopes": random.uniform(-1, -0.5, (16, 1, 1)),
        "projection": random.normal(size=(16 * 49, 96)),
    }
    weights["projection"] -= weights["projection"].mean(axis=0)
    tensors = [numpy_helper.from_array(array.astype(dtype), name) for name, array in weights.items()]
    tensors.append(numpy_helper.from_array(np.array([fixed_batch or -1, 16 * 49]), "shape"))
    nodes = [
        helper.make_node("Conv", ["faces", "filters"], ["edges"], kernel_shape=[5, 5], pads=[2] * 4),
        helper.make_node("PRelu", ["edges", "slopes"], ["sizes"]),
        helper.make_node("AveragePool", ["sizes"], ["cells"], kernel_shape=[8, 8], strides=[8, 8]),
        helper.make_node("Reshape", ["cells", "shape"], ["flat"]),
        helper.make_node("MatMul", ["flat", "projection"], ["embedding"]),
    ]
    given, made = (
        [helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)]
        for name, shape in (("faces", [fixed_batch or 1, 3, 56, 56]), ("embedding", [fixed_batch or 1, 96]))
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


def move_weights_out(folder):
    """Save `tiny.onnx` again as PyTorch does, with its weights in `tiny.onnx.data`."""
    model = onnx.load(folder / "tiny.onnx")
    onnx.save(model, folder / "tiny.onnx", save_as_external_data=True, location="tiny.onnx.data")


def recalibrated(model, **changes):
    """Return a model with other numbers in its calibration."""
    strangers = model.strangers._replace(calibration=model.strangers.calibration._replace(**changes))
    return dataclasses.replace(model, strangers=strangers)

"""Applying the small changes to a network's weights that `tools/tune_sface.py` learns."""

from pathlib import Path

import numpy as np


def tuned(content: bytes, changes: Path) -> bytes:
    """Return an ONNX file with some tensors changed.

    `changes` holds, under a tensor's name, what to add to it: an array, or the factors `NAME:left` and
    `NAME:right` of a convolution's weights. Those weights are stored in 8 bits, in blocks along each row.
    """
    import onnx
    from onnx import numpy_helper

    graph = (model := onnx.load_model_from_string(content)).graph
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    makers = {node.output[0]: node for node in graph.node}
    with np.load(changes) as file:
        arrays = {name: array.astype(np.float32) for name, array in file.items()}
    for name, change in arrays.items():
        if name in tensors:
            tensors[name].CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(tensors[name]) + change, name)
            )
        elif name.endswith(":left"):
            reshape = makers[name := name.removesuffix(":left")]
            dequantise = makers[reshape.input[0]]
            values, scales, zeros = (numpy_helper.to_array(tensors[part]) for part in dequantise.input)
            blocks = np.arange(values.shape[1]) // next(
                a.i for a in dequantise.attribute if a.name == "block_size"
            )
            weights = (values.astype(np.float32) - zeros[:, blocks]) * scales[:, blocks]
            weights += change @ arrays[f"{name}:right"]
            shape = numpy_helper.to_array(tensors[reshape.input[1]])
            graph.initializer.append(numpy_helper.from_array(weights.reshape(shape), name))
            for node in (reshape, dequantise):
                graph.node.remove(node)
    return bytes(model.SerializeToString())

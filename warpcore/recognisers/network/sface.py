"""Reading SFace's published file, with the small changes to its weights that `tools/tune_sface.py` learns."""

from pathlib import Path
from typing import Any

import numpy as np

from warpcore.inference import Network, load_network, providers
from warpcore.kernels.channels import LANES
from warpcore.kernels.floats import Floats
from warpcore.kernels.llvm import target_has
from warpcore.kernels.prepared import Arrays, prepared
from warpcore.recognisers.network.mobilenet import Block, Dense, Layer, MobileNet, pack

_SIDE = 112
_MEAN, _GAIN = np.float32(127.5), np.float32(1 / 128)  # the file's first two operations


class Weights:
    """The file's graph, and its constants by name.

    A file of `changes` holds, under a tensor's name, what to add to it: an array, or the factors
    `NAME:left` and `NAME:right` of a convolution's weights.
    """

    def __init__(self, content: bytes, changes: Path | None = None) -> None:
        import onnx

        self.model = onnx.load_model_from_string(content)
        graph = self.model.graph
        self._tensors = {tensor.name: tensor for tensor in graph.initializer}
        self._makers = {node.output[0]: node for node in graph.node}
        self._changes: dict[str, Floats] = {}
        if changes:
            with np.load(changes) as file:
                self._changes = {name: array.astype(np.float32) for name, array in file.items()}

    def __getitem__(self, name: str) -> Any:
        from onnx import numpy_helper

        if name in self._tensors:
            value = numpy_helper.to_array(self._tensors[name])
        elif (node := self._makers[name]).op_type == "Reshape":
            value = self[node.input[0]].reshape(self[node.input[1]])
        else:  # bytes, in runs along the last axis that share a scale and a zero point
            values, scales, zeros = (self[part] for part in node.input)
            runs = np.arange(values.shape[-1]) // attribute(node, "block_size")
            value = (values.astype(np.float32) - zeros[..., runs]) * scales[..., runs]
        if f"{name}:left" in self._changes:
            # In doubles, BLAS's order of summing, which differs between processors, does not show.
            change = self._changes[f"{name}:left"].astype(float) @ self._changes[f"{name}:right"]
            return value + change.astype(np.float32).reshape(value.shape)
        return value + self._changes[name] if name in self._changes else value

    def nodes(self, kind: str) -> list[Any]:
        """Return the nodes of one kind, from the input on."""
        return [node for node in self.model.graph.node if node.op_type == kind]

    def folded(self, norm: Any) -> tuple[Floats, Floats]:
        """Return a batch normalisation as a factor and a summand."""
        gamma, beta, mean, variance = (self[name] for name in norm.input[1:])
        scale = gamma / np.sqrt(variance + np.float32(attribute(norm, "epsilon")))
        return scale, beta - mean * scale

    def as_onnx(self) -> bytes:
        """Return the changed network as a file."""
        from onnx import numpy_helper

        model = type(self.model)()
        model.CopyFrom(self.model)
        for tensor in model.graph.initializer:
            if tensor.name in self._changes:
                tensor.CopyFrom(numpy_helper.from_array(self[tensor.name], tensor.name))
        for name in (name.removesuffix(":left") for name in self._changes if name.endswith(":left")):
            model.graph.initializer.append(numpy_helper.from_array(self[name], name))
            for node in (self._makers[name], self._makers[self._makers[name].input[0]]):
                model.graph.node.remove(node)
        return bytes(model.SerializeToString())

    def as_mobilenet(self) -> Arrays:
        """Return the changed network for warpcore's own kernels."""
        convolutions, norms, (last,) = map(self.nodes, ("Conv", "BatchNormalization", "Gemm"))
        layers = []
        for convolution, norm, prelu in zip(convolutions, norms, self.nodes("PRelu"), strict=False):
            scale, bias = self.folded(norm)
            weights = self[convolution.input[1]].reshape(len(scale), -1) * scale[:, None]
            layers.append(Layer(weights, bias, self[prelu.input[1]].ravel()))
        strides = [attribute(node, "strides")[0] for node in convolutions[1::2]]
        blocks = [_first_block(layers[0]), *map(Block, layers[1::2], strides, layers[2::2])]
        values, scales, zeros = (self[name].copy() for name in self._makers[last.input[1]].input)
        factor, summand = self.folded(norms[-1])
        before = np.array(self.folded(norms[-2]))
        after = np.array([factor, summand + factor * self[last.input[2]]])
        return pack(_SIDE, blocks, Dense(before, values, zeros, scales, after))


def load_sface(content: bytes, changes: Path) -> Network:
    """Return the changed network, in the quickest form for this processor."""
    # Without AVX2, products of words are no quicker than those of floats.
    if providers.chosen() or not target_has("avx2"):
        return load_network(Weights(content, changes).as_onnx(), "SFace")
    providers.announce("SFace", "warpcore's own kernels")
    sources = content, changes.read_bytes()
    network = MobileNet(**prepared(sources, lambda: Weights(content, changes).as_mobilenet()))
    return lambda batch: network((batch - _MEAN) * _GAIN)


def attribute(node: Any, name: str) -> Any:
    """Return the value of a node's attribute."""
    from onnx import helper

    return helper.get_node_attr_value(node, name)


def _first_block(layer: Layer) -> Block:
    """Write a full 3x3 convolution of three colours as a block, whose filters each pick one of its inputs."""
    taps = np.eye(9, 2 * LANES // 3 + 1, dtype=np.float32).T.repeat(3, axis=0)[: 2 * LANES]
    weights = np.zeros((len(layer.bias), 2 * LANES), np.float32)
    weights[:, :27] = layer.weights.reshape(-1, 3, 9).transpose(0, 2, 1).reshape(-1, 27)
    filters = Layer(taps, np.zeros(2 * LANES, np.float32), np.ones(2 * LANES, np.float32))
    return Block(filters, 1, layer._replace(weights=weights))

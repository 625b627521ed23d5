"""DINOv2-small as an ONNX graph with 8-bit weights, built from its published tensors.

It is 12 plain transformer blocks. A stored model depends on this graph's exact arithmetic, so a
changed graph needs a new name in `network_store`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from liveness.features.embedding import PATCH, POSITIONS, WIDTH
from liveness.images import Array

_BLOCKS, _HEADS, _EPSILON = 12, 6, 1e-6
_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
"""ImageNet's, in RGB."""
_CONTRIB = "com.microsoft"


def build(weights: Mapping[str, Array]) -> bytes:
    """Return the ONNX file. `features.embedding` makes its inputs and pools its tokens."""
    graph = _Graph(weights)
    tokens = graph.tokens()
    for number in range(_BLOCKS):
        tokens = graph.block(tokens, f"encoder.layer.{number}")
    tokens = graph.op("LayerNormalization", tokens, *graph.layer("layernorm"), epsilon=_EPSILON)
    shapes: dict[str, list[int | str]] = {
        "patches": ["patches", PATCH * PATCH * 3],
        "rows": ["rows", POSITIONS],
        "columns": ["columns", POSITIONS],
    }
    inputs = [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()]
    output = [helper.make_tensor_value_info(tokens, TensorProto.FLOAT, [1, "tokens", WIDTH])]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "dinov2-small", inputs, output, graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB, 1)],
        ir_version=8,
    )
    return bytes(model.SerializeToString())


class _Graph:
    """Values are named by strings; an array becomes a constant."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self._weights = weights
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def op(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        return self._outputs(1, kind, *inputs, **attributes)[0]

    def layer(self, name: str) -> tuple[Array, Array]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]

    def tokens(self) -> str:
        """Project BGR patches of 0-255, add positions for their grid, and put the class first."""
        kernel, bias = self.layer("embeddings.patch_embeddings.projection")
        kernel = kernel.transpose(2, 3, 1, 0) / _DEVIATION[:, None]
        bias = bias - np.einsum("yxcd,c->d", kernel, _MEAN)
        kernel = kernel[:, :, ::-1].reshape(-1, WIDTH) / 255
        stored = self._weights["embeddings.position_embeddings"][0]
        tall = self.op("MatMul", "rows", stored[1:].reshape(POSITIONS, -1))
        grid = self.op("MatMul", "columns", self._reshaped(tall, -1, POSITIONS, WIDTH))
        patches = self.op("Add", self.op("MatMul", "patches", kernel), bias)
        patches = self.op("Add", patches, self._reshaped(grid, 1, -1, WIDTH))
        first = self._weights["embeddings.cls_token"] + stored[0]
        return self.op("Concat", first, patches, axis=1)

    def block(self, tokens: str, name: str) -> str:
        parts = [self.layer(f"{name}.attention.attention.{p}") for p in ("query", "key", "value")]
        fused = self._normed(
            tokens, f"{name}.norm1", *map(np.concatenate, zip(*parts, strict=True))
        )
        split = self._outputs(3, "Split", fused, axis=-1)
        mixed = self.op("MultiHeadAttention", *split, domain=_CONTRIB, num_heads=_HEADS)
        weight, bias = self._scaled(f"{name}.attention.output.dense", f"{name}.layer_scale1")
        tokens = self.op("Add", tokens, self._linear(mixed, weight, bias))

        hidden = self._normed(tokens, f"{name}.norm2", *self.layer(f"{name}.mlp.fc1"))
        hidden = self.op("Gelu", hidden, domain=_CONTRIB)
        weight, bias = self._scaled(f"{name}.mlp.fc2", f"{name}.layer_scale2")
        # A few tokens are 60 times as large as the rest here, so each gets a scale of its own.
        peak = self.op("Max", self.op("ReduceMax", hidden, axes=[-1]), np.array(0.5))
        change = self.op("Mul", self._linear(self.op("Div", hidden, peak), weight, ""), peak)
        return self.op("Add", tokens, self.op("Add", change, bias))

    def _scaled(self, layer: str, scale: str) -> tuple[Array, Array]:
        (weight, bias), factors = self.layer(layer), self._weights[f"{scale}.lambda1"]
        return weight * factors[:, None], bias * factors

    def _normed(self, tokens: str, norm: str, weight: Array, bias: Array) -> str:
        """Normalise and multiply. Both share the norm's gains, which rounds best."""
        gain, offset = self.layer(norm)
        root = np.sqrt(np.abs(gain)) + _EPSILON
        normed = self.op("LayerNormalization", tokens, root, epsilon=_EPSILON)
        return self._linear(normed, weight * (gain / root), bias + (weight * offset).sum(1, float))

    def _linear(self, tokens: str, weight: Array, bias: Array | str) -> str:
        units = np.abs(weight).max(axis=1, initial=1e-20) / 127
        whole = np.rint(weight.T / units).astype(np.int8)
        return self.op("DynamicQuantizeMatMul", tokens, whole, units, "", bias, domain=_CONTRIB)

    def _reshaped(self, value: str, *shape: int) -> str:
        return self.op("Reshape", value, np.array(shape, np.int64))

    def _outputs(self, count: int, kind: str, *inputs: str | Array, **attributes: Any) -> list[str]:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        outputs = [f"value{len(self.nodes)}.{index}" for index in range(count)]
        self.nodes.append(helper.make_node(kind, names, outputs, **attributes))
        return outputs

    def _constant(self, array: Array) -> str:
        name = f"constant{len(self.constants)}"
        stored = array.astype(np.float32 if array.dtype.kind == "f" else array.dtype, order="C")
        self.constants.append(numpy_helper.from_array(stored, name))
        return name

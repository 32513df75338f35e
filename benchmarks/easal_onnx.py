"""The bare trunks in ONNX Runtime, with its own fused attention and every optimisation on."""

from typing import Any

import easal_peers
import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper

from easal_jax.model.trunks.transformer import BlockShape
from easal_jax.model.weights import Params

_FUSED = "com.microsoft"


class Graph:
    """An ONNX graph under construction. Its one input, `pixels`, is [batch, 3, height, width]."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """Returns the name of the result."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        result = f"result{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def _constant(self, array: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def session(self, result: str, threads: int, shape: tuple[Any, ...]) -> Any:
        pixels = helper.make_tensor_value_info("pixels", TensorProto.FLOAT, shape)
        output = helper.make_tensor_value_info(result, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "trunk", [pixels], [output], self.constants)
        versions = [helper.make_opsetid("", 20), helper.make_opsetid(_FUSED, 1)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=9)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Idle threads would otherwise spin into the next contender's turn.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        return onnxruntime.InferenceSession(model.SerializeToString(), options)


class TransformerGraph(Graph):
    """Adds the layers of a vision transformer, from parameters in our layout."""

    def dense(self, tokens: str, layer: Params, scale: np.ndarray | float = 1.0) -> str:
        product = self.add("MatMul", tokens, layer["kernel"] * scale)
        return self.add("Add", product, layer["bias"] * scale)

    def norm(self, tokens: str, layer: Params) -> str:
        return self.add("LayerNormalization", tokens, layer["scale"], layer["bias"], epsilon=1e-6)

    def patches(self, layer: Params, side: int) -> str:
        """Without their bias."""
        width = len(layer["bias"])
        kernel = layer["kernel"].reshape(side, side, 3, width).transpose(3, 2, 0, 1)
        maps = self.add("Conv", "pixels", kernel, strides=[side, side])
        flat = self.add("Reshape", maps, np.array([0, width, -1]))
        return self.add("Transpose", flat, perm=[0, 2, 1])

    def block(self, tokens: str, block: Params, shape: BlockShape) -> str:
        normed = self.norm(tokens, block["norm1"])
        parts = [self.dense(normed, block[name]) for name in ("query", "key", "value")]
        attended = self.add("MultiHeadAttention", *parts, domain=_FUSED, num_heads=shape.heads)
        update = self.dense(attended, block["projection"], block.get("scale1", 1.0))
        tokens = self.add("Add", tokens, update)

        hidden = self.add("MatMul", self.norm(tokens, block["norm2"]), block["expand"]["kernel"])
        gelu = "BiasGelu" if shape.gelu == "exact" else "FastGelu"
        hidden = self.add(gelu, hidden, block["expand"]["bias"], domain=_FUSED)
        update = self.dense(hidden, block["contract"], block.get("scale2", 1.0))
        return self.add("Add", tokens, update)


def onnx_trunk(config: Any, weights: easal_peers.Weights, threads: int) -> easal_peers.Trunk:
    """The trunk that a `TrunkConfig` describes. DINOv2 takes images of its usual size only."""
    return (_dinov2 if config.name == "dinov2" else _two_scale_vgg)(config, weights, threads)


def siglip_tokens(config: Any, params: Params, threads: int) -> easal_peers.Trunk:
    """Normalised pixels to the last tokens. It is spared the pooling that follows."""
    graph = TransformerGraph()
    tokens = graph.patches(params["patches"], config.side_unit)
    tokens = graph.add("Add", tokens, params["positions"] + params["patches"]["bias"])
    for number in range(1, config.depth + 1):
        tokens = graph.block(tokens, params[f"block{number}"], config.block)
    shape = "batch", 3, *config.image_size
    session = graph.session(graph.norm(tokens, params["norm"]), threads, shape)
    return lambda pixels: session.run(None, {"pixels": pixels})[0]


def _dinov2(config: Any, weights: easal_peers.Weights, threads: int) -> easal_peers.Trunk:
    params, graph = config.convert_weights(weights), TransformerGraph()
    shape = 1, 3, *config.input_size()
    with torch.inference_mode():  # The class token, the positions and the patches' bias.
        offsets = easal_peers.DINOv2(config, weights).model.embeddings(torch.zeros(shape))
    patches = graph.patches(params["patches"], config.stride)
    after_class_token = graph.add("Pad", patches, np.array([0, 1, 0, 0, 0, 0]))
    outputs = [graph.add("Add", after_class_token, offsets.numpy())]
    for number in range(1, max(config.layers) + 1):
        outputs.append(graph.block(outputs[-1], params[f"block{number}"], config.block))
    normed = [graph.norm(outputs[number], params["norm"]) for number in config.layers]
    session = graph.session(graph.add("Concat", *normed, axis=-1), threads, shape)

    def trunk(images: np.ndarray) -> np.ndarray:
        (tokens,) = session.run(None, {"pixels": _normalised(images).numpy()})
        return tokens[:, 1:].reshape(1, *config.grid(), -1)

    return trunk


def _two_scale_vgg(config: Any, weights: easal_peers.Weights, threads: int) -> easal_peers.Trunk:
    """Runs VGG-16 at both scales, and returns the fine scale's features."""
    graph, maps = Graph(), "pixels"
    for block in easal_peers.BLOCKS:
        for layer in block:
            kernel, bias = (weights[f"features.{layer}.{part}"] for part in ("weight", "bias"))
            maps = graph.add("Relu", graph.add("Conv", maps, kernel, bias, pads=[1] * 4))
        if block != easal_peers.BLOCKS[-1] or config.last_pool:
            maps = graph.add("MaxPool", maps, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
    session = graph.session(maps, threads, (1, 3, "height", "width"))

    def trunk(images: np.ndarray) -> np.ndarray:
        fine = _normalised(images)
        scales = fine, torch.nn.functional.avg_pool2d(fine, 2)
        features, _ = (session.run(None, {"pixels": scale.numpy()})[0] for scale in scales)
        return features.transpose(0, 2, 3, 1)

    return trunk


def _normalised(images: np.ndarray) -> torch.Tensor:
    torch.set_num_threads(1)  # Its idle threads would spin on ONNX Runtime's cores.
    return easal_peers.normalise(torch.as_tensor(images)).contiguous()

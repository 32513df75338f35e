"""EASal's two bare VGG-16 trunks in PyTorch and ONNX Runtime.

Run as a script, it is the least that a PyTorch user would wait for on one photograph:

    python benchmarks/easal_peers.py WEIGHTS PHOTOGRAPH
"""

import sys
from collections.abc import Callable

import numpy as np
from PIL import Image
from safetensors import safe_open

# The position of each convolution in torchvision's `features`; pooling follows each block.
BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
Trunk = Callable[[np.ndarray], np.ndarray]


def read_features(path: str) -> dict[str, np.ndarray]:
    with safe_open(path, "numpy") as file:
        names = file.keys()
        return {name: file.get_tensor(name) for name in names if name.startswith("features.")}


def both_scales(photograph: str) -> list[np.ndarray]:
    """The normalised [1, 3, height, width] inputs at 600x800 and 300x400."""
    image = Image.open(photograph).convert("RGB").resize((800, 600), Image.Resampling.BILINEAR)
    fine = (np.asarray(image) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    coarse = fine.reshape(300, 2, 400, 2, 3).mean(axis=(1, 3))
    return [np.ascontiguousarray(x.transpose(2, 0, 1)[None], np.float32) for x in (fine, coarse)]


def pytorch_trunk(weights: dict[str, np.ndarray], threads: int | None = None) -> Trunk:
    import torch
    from torch.nn import functional

    def channels_last(array: np.ndarray) -> torch.Tensor:
        tensor = torch.from_numpy(array)
        return tensor.contiguous(memory_format=torch.channels_last) if array.ndim == 4 else tensor

    tensors = {name: channels_last(array) for name, array in weights.items()}

    @torch.inference_mode()
    def trunk(image: np.ndarray) -> np.ndarray:
        if threads:
            torch.set_num_threads(threads)
        maps = channels_last(image)
        for block in BLOCKS:
            for layer in block:
                kernel, bias = (tensors[f"features.{layer}.{part}"] for part in ("weight", "bias"))
                maps = functional.conv2d(maps, kernel, bias, padding=1).relu_()
            if block != BLOCKS[-1]:
                maps = functional.max_pool2d(maps, 2, ceil_mode=True)
        return maps.numpy()

    return trunk


def onnx_trunk(weights: dict[str, np.ndarray], threads: int) -> Trunk:
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    nodes = []

    def append(operator: str, *parameters: str, **attributes: object) -> None:
        inputs = [f"maps{len(nodes)}", *parameters]
        nodes.append(helper.make_node(operator, inputs, [f"maps{len(nodes) + 1}"], **attributes))

    for block in BLOCKS:
        for layer in block:
            append("Conv", f"features.{layer}.weight", f"features.{layer}.bias", pads=[1] * 4)
            append("Relu")
        if block != BLOCKS[-1]:
            append("MaxPool", kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
    graph = helper.make_graph(
        nodes,
        "vgg16",
        [helper.make_tensor_value_info("maps0", TensorProto.FLOAT, [1, 3, "height", "width"])],
        [helper.make_tensor_value_info(f"maps{len(nodes)}", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda image: session.run(None, {"maps0": image})[0]


if __name__ == "__main__":
    run = pytorch_trunk(read_features(sys.argv[1]))
    for scale in both_scales(sys.argv[2]):
        run(scale)

"""The bare trunks in PyTorch. Nothing here imports JAX.

Run as a script, it is the least that a PyTorch user would wait for on one photograph:

    python benchmarks/easal_peers.py WEIGHTS PHOTOGRAPH TRUNK_CONFIG_AS_JSON float32|bfloat16
"""

import json
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from PIL import Image
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional

# The position of each convolution in torchvision's `features`; pooling follows each block.
BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
PATCH = 14
Weights = dict[str, np.ndarray]
# uint8 images [batch, height, width, 3] to features [batch, rows, columns, channels].
Trunk = Callable[[np.ndarray], Any]


def read_weights(path: str) -> Weights:
    with safe_open(path, "numpy") as file:
        names = [name for name in file.offset_keys() if not name.startswith(("head", "pre_logits"))]
        return {name: file.get_tensor(name) for name in names}


def normalise(images: Tensor) -> Tensor:
    """uint8 [batch, height, width, 3] to float32 [batch, 3, height, width], channels last."""
    mean = torch.tensor([0.485, 0.456, 0.406], device=images.device)
    spread = torch.tensor([0.229, 0.224, 0.225], device=images.device)
    return ((images / 255 - mean) / spread).permute(0, 3, 1, 2)


def vgg16(weights: Weights, last_pool: bool) -> nn.Module:
    layers = []
    for block in BLOCKS:
        for layer in block:
            kernel, bias = (weights[f"features.{layer}.{part}"] for part in ("weight", "bias"))
            conv = nn.Conv2d(kernel.shape[1], len(kernel), 3, padding=1, device="meta")
            conv.weight, conv.bias = (nn.Parameter(torch.tensor(x)) for x in (kernel, bias))
            layers += [conv, nn.ReLU(inplace=True)]
        layers.append(nn.MaxPool2d(2, ceil_mode=True))
    return nn.Sequential(*(layers if last_pool else layers[:-1]))


class TwoScaleVGG(nn.Module):
    def __init__(self, config: Any, weights: Weights, shared: bool = True) -> None:
        super().__init__()
        self.fine = vgg16(weights, config.last_pool)
        self.coarse = self.fine if shared else vgg16(weights, config.last_pool)

    def forward(self, images: Tensor) -> Tensor:
        fine, coarse = self.fine(images), self.coarse(functional.avg_pool2d(images, 2))
        return torch.cat([fine, functional.interpolate(coarse, fine.shape[2:], mode="bilinear")], 1)


class DINOv2(nn.Module):
    """Transformers' model, run only as far as the last block that we read."""

    def __init__(self, config: Any, weights: Weights) -> None:
        from transformers import Dinov2Config, Dinov2Model

        super().__init__()
        self.config = config
        shape = Dinov2Config(
            hidden_size=config.width,
            num_attention_heads=config.heads,
            num_hidden_layers=config.depth,
            image_size=518,
        )
        tensors = {name: torch.from_numpy(array) for name, array in weights.items()}
        self.model = Dinov2Model.from_pretrained(
            None, config=shape, state_dict=tensors, attn_implementation="sdpa"
        )

    def forward(self, images: Tensor) -> Tensor:
        layers = self.config.layers
        outputs = [self.model.embeddings(images)]
        for block in self.model.encoder.layer[: max(layers)]:
            outputs.append(block(outputs[-1]))
        maps = torch.cat([self.model.layernorm(outputs[layer][:, 1:]) for layer in layers], -1)
        return maps.unflatten(1, (images.shape[2] // PATCH, -1)).permute(0, 3, 1, 2)


def pytorch_trunk(
    config: Any,
    weights: Weights,
    threads: int | None = None,
    precision: str = "float32",
    device: str = "cpu",
    compiler: str | None = None,
) -> Trunk:
    """The trunk that a `TrunkConfig` describes, channels last. `compiler` is torch.compile's."""
    dtype = getattr(torch, precision)
    network = (DINOv2 if config.name == "dinov2" else TwoScaleVGG)(config, weights)
    network.eval().to(device, dtype, memory_format=torch.channels_last)

    def features(images: Tensor) -> Tensor:
        return network(normalise(images).to(dtype)).permute(0, 2, 3, 1).float()

    # Freezing makes the weights constants, which Inductor then packs for the processor.
    options = {"freezing": True} if compiler == "inductor" else None
    run = torch.compile(features, backend=compiler, options=options) if compiler else features

    @torch.inference_mode()
    def trunk(images: np.ndarray | Tensor) -> Tensor:
        if threads:
            torch.set_num_threads(threads)
        return run(torch.as_tensor(images).to(device, non_blocking=True))

    return trunk


if __name__ == "__main__":
    _, weights_path, photograph, fields, precision = sys.argv
    config = SimpleNamespace(**json.loads(fields))
    image = Image.open(photograph).convert("RGB")
    image = image.resize(config.image_size[::-1], Image.Resampling.BILINEAR)
    pytorch_trunk(config, read_weights(weights_path), precision=precision)(np.array(image)[None])

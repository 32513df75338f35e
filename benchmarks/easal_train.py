"""The full fine-tuning step of the paper's network, beside PyTorch's, on the CPU.

    python benchmarks/easal_train.py [--batch=N] [--rounds=1] [--settings=first,last] [--bfloat16]

Both train the two VGG-16s and the linear readout of configs/paper_salicon.py, with its KL loss and
SGD, from the same random weights, on the same batch in memory. The first step compares their losses
and gradients, and drops PyTorch's uncompiled settings that are far behind its best. Ours has a JAX
device a core, as with JAX_NUM_CPU_DEVICES, and each takes one image at a time.
"""

import dataclasses
import functools
import runpy
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import easal_peers
import jax
import numpy as np
import optax
import torch
from absl import app, flags
from easal_timing import (
    check_equal,
    keep_compiled_programs,
    random_weights,
    sample_photograph,
    seconds,
    take_turns,
)
from ml_collections import ConfigDict
from torch import Tensor, nn

from easal_jax.base.parallel import default_workers
from easal_jax.model.config import ModelConfig
from easal_jax.model.readout import init_readout
from easal_jax.training.gaze.step import Batch, Totals, Trainer


@dataclasses.dataclass(frozen=True)
class Setting:
    """A way to run PyTorch. With `threads`, each of that many takes one image at a time."""

    title: str
    layout: torch.memory_format = torch.channels_last
    threads: int = 0
    device: str = "cpu"
    compiler: str | None = None


_FIRST, _CORES = torch.contiguous_format, default_workers()
SETTINGS = {
    "first": Setting("PyTorch, channels first", _FIRST),
    "last": Setting("PyTorch, channels last"),
    "first_cores": Setting("PyTorch, channels first, one image a core", _FIRST, _CORES),
    "last_cores": Setting("PyTorch, channels last, one image a core", threads=_CORES),
    "compiled": Setting("torch.compile", compiler="inductor"),
    "compiled_cores": Setting("torch.compile, one image a core", _FIRST, _CORES, "cpu", "inductor"),
}
_FAR_BEHIND = 1.3


def paper_config() -> ConfigDict:
    return runpy.run_path(str(Path(__file__).parents[1] / "configs/paper_salicon.py"))[
        "get_config"
    ]()


class Problem:
    """The starting weights and the batch that both sides get."""

    def __init__(self, config: ConfigDict) -> None:
        self.config, self.model = config, ModelConfig.from_dict(config.model.to_dict())
        self.trunk = random_weights(self.model.trunk)
        self.readout = jax.device_get(init_readout(self.model, jax.random.key(0)))
        photograph, count = sample_photograph(self.model.trunk.input_size()), config.batch_size
        images = np.stack([np.roll(photograph, 17 * row, axis=1) for row in range(count)])
        targets = np.random.default_rng(0).random((count, *self.model.output_grid()), "f") ** 8
        targets /= targets.sum(axis=(1, 2), keepdims=True)
        self.batch = Batch(images, None, targets, np.ones(count, np.float32))


class OurStep:
    def __init__(self, problem: Problem) -> None:
        self.trainer = Trainer(problem.model, problem.config, total_steps=1000)
        layout = self.trainer.layout
        if layout.rows != problem.config.batch_size:
            raise app.UsageError(f"the batch must be a multiple of {layout.mesh.size} devices")
        trunk = problem.model.trunk.convert_weights(problem.trunk)
        first = self.trainer.first_state({"trunk": trunk, "readout": problem.readout})
        self.state, self.batch = layout.replicate(first), layout.shard(problem.batch)

    def __call__(self, steps: int = 1) -> float:
        """Runs to the end of `steps` steps, and returns the last one's loss."""
        for _ in range(steps):
            self.state, totals = self.trainer.step(self.state, {}, self.batch)
        jax.block_until_ready(self.state)
        totals = Totals(*np.asarray(totals))
        return totals.loss / totals.images

    def momenta(self) -> list[np.ndarray]:
        """The trunk's, in PyTorch's order and layout. After one step they are its gradients."""
        trunk = jax.device_get(optax.tree_utils.tree_get(self.state.optimizer_state, "trace"))[
            "trunk"
        ]
        layers = [
            layer for scale in ("fine", "coarse") for _, layer in sorted(trunk[scale].items())
        ]
        return [
            x for layer in layers for x in (layer["kernel"].transpose(3, 2, 0, 1), layer["bias"])
        ]


class PyTorchStep:
    def __init__(self, problem: Problem, setting: Setting) -> None:
        self.setting, config = setting, problem.config
        self.bfloat16 = config.method == "direct_bfloat16"
        self.trunk = easal_peers.TwoScaleVGG(problem.model.trunk, problem.trunk, shared=False)
        self.readout = nn.Linear(problem.model.trunk.channels, 1)
        dense = problem.readout["fusion"]["semantic"]
        self.readout.load_state_dict(
            {"weight": torch.tensor(dense["kernel"].T), "bias": torch.tensor(dense["bias"])}
        )
        network = nn.ModuleList([self.trunk, self.readout])
        self.params = list(network.to(setting.device, memory_format=setting.layout).parameters())
        self.optimizer = torch.optim.SGD(
            self.params, config.learning_rate, config.sgd.momentum, fused=True
        )
        self.images = torch.tensor(problem.batch.inputs, device=setting.device)
        self.targets = torch.tensor(problem.batch.targets, device=setting.device)
        self.pool = ThreadPoolExecutor(setting.threads or 1)
        if setting.compiler:
            self.loss = torch.compile(self.loss, backend=setting.compiler)

    def loss(self, images: Tensor, targets: Tensor) -> Tensor:
        with torch.autocast(self.setting.device, torch.bfloat16, enabled=self.bfloat16):
            pixels = easal_peers.normalise(images).contiguous(memory_format=self.setting.layout)
            features = self.trunk(pixels)
        log_density = self.readout(features.float().permute(0, 2, 3, 1)).flatten(1).log_softmax(1)
        summed = nn.functional.kl_div(log_density, targets.flatten(1), reduction="sum")
        return summed / len(self.images)

    def gradients(self, images: Tensor, targets: Tensor) -> list[Tensor]:
        """The loss, then its gradients."""
        torch.set_num_threads(1 if self.setting.threads else default_workers())
        loss = self.loss(images, targets)
        return [loss.detach(), *torch.autograd.grad(loss, self.params)]

    def __call__(self, steps: int = 1) -> float:
        size = 1 if self.setting.threads else len(self.images)
        for _ in range(steps):
            parts = self.pool.map(self.gradients, self.images.split(size), self.targets.split(size))
            loss, *gradients = (functools.reduce(Tensor.add_, x) for x in zip(*parts, strict=True))
            for param, gradient in zip(self.params, gradients, strict=True):
                # The fused optimiser needs the parameter's own strides.
                same = gradient.stride() == param.stride()
                param.grad = gradient if same else torch.empty_like(param).copy_(gradient)
            self.optimizer.step()
        return loss.item()

    def momenta(self) -> list[np.ndarray]:
        states = (self.optimizer.state[param] for param in self.trunk.parameters())
        return [state["momentum_buffer"].cpu().numpy() for state in states]


def compare(config: ConfigDict, settings: list[Setting], rounds: int, steps: int = 1) -> float:
    """Prints the seconds an image, and returns how many times as fast as PyTorch's best we are."""
    problem = Problem(config)
    contenders: dict[str, Any] = {"easal_jax": OurStep(problem)}
    loss, momenta = contenders["easal_jax"](), _flat(contenders["easal_jax"].momenta())
    # Rounding flips a few ReLUs and poolings, and each flip changes a gradient outright.
    tolerance = 0.5 if config.method == "direct_bfloat16" else 0.01
    peers, first_steps = {}, {}
    for setting in settings:
        peer = peers[setting.title] = PyTorchStep(problem, setting)
        start = time.perf_counter()
        their_loss = peer()
        first_steps[setting.title] = time.perf_counter() - start
        print(f"{setting.title}: first step {first_steps[setting.title]:.1f} s")
        check_equal("its loss", loss, their_loss, tolerance / 10)
        check_equal("its gradients", momenta, _flat(peer.momenta()), tolerance)
    limit = _FAR_BEHIND * min(first_steps.values())
    for name, peer in peers.items():
        if peer.setting.compiler or first_steps[name] <= limit:  # Its first step compiles.
            contenders[name] = peer
    images = steps * config.batch_size
    timers = {
        f"{name}, an image": lambda step=step: seconds(lambda: step(steps)) / images
        for name, step in contenders.items()
    }
    ours, *theirs = take_turns(timers, rounds).values()
    return min(theirs) / ours


def _flat(arrays: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([array.ravel() for array in arrays])


def main(_: list[str]) -> None:
    options, config = flags.FLAGS, paper_config()
    jax.config.update("jax_platforms", "cpu")
    keep_compiled_programs()
    devices = options.devices or min(default_workers(), options.batch)
    jax.config.update("jax_num_cpu_devices", devices)
    config.update(batch_size=options.batch, accumulate=options.batch // devices)
    config.method = "direct_bfloat16" if options.bfloat16 else "tiled"
    print(
        f"{config.method}, batch {options.batch}, {default_workers()} cores, {devices} JAX devices"
    )
    ratio = compare(config, [SETTINGS[name] for name in options.settings], options.rounds)
    print(f"{ratio:.2f} times as fast as PyTorch's best setting")


if __name__ == "__main__":
    flags.DEFINE_integer("batch", _CORES, "Images a step.", lower_bound=1)
    flags.DEFINE_integer("devices", None, "Our CPU devices; by default, one a core.", lower_bound=1)
    flags.DEFINE_integer("rounds", 1, "Timed steps.", lower_bound=1)
    flags.DEFINE_list("settings", ["first_cores", "compiled_cores"], "PyTorch's.")
    flags.register_validator("settings", set(SETTINGS).issuperset, f"must be among {[*SETTINGS]}")
    flags.DEFINE_bool("bfloat16", False, "For processors that multiply in it; slow on others.")
    app.run(main)

"""What accelerator.py times side by side: a trunk or a training step, ours or PyTorch's.

All have the same random weights and images, and compute in bfloat16. PyTorch's have channels last
and cuDNN's own choice of algorithms. Its compiled ones also have CUDA graphs.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from easal_timing import random_weights, sample_photograph

from easal_jax.model.trunks import TrunkConfig

OURS, EAGER, COMPILED = "easal_jax", "PyTorch", "torch.compile"


class Contender(NamedTuple):
    """Ready to be timed. `run(n)` returns when n batches of `batch` images are done."""

    answer: np.ndarray
    batch: int
    run: Callable[[int], object]


@dataclasses.dataclass(frozen=True)
class Contest:
    """One problem. `task` is `predict` or `train`."""

    task: str
    trunk: TrunkConfig
    batch: int
    device: str = "cuda"

    def __str__(self) -> str:
        height, width = self.trunk.input_size()
        return f"{self.task}, {self.trunk.name} at {height}x{width}, batch {self.batch}"

    def prepare(self, side: str) -> Contender:
        if side == OURS:
            return self._our_trunk() if self.task == "predict" else self._our_step()
        import torch

        torch.backends.cudnn.benchmark = True
        if side == COMPILED and self.device == "cuda":
            import torch._inductor.config

            torch._inductor.config.triton.cudagraphs = True
        compiler = {"cuda": "inductor", "cpu": "eager"}[self.device] if side == COMPILED else None
        return self._their_trunk(compiler) if self.task == "predict" else self._their_step(compiler)

    def _images(self) -> np.ndarray:
        photograph = sample_photograph(self.trunk.input_size())
        return np.stack([np.roll(photograph, 17 * row, axis=1) for row in range(self.batch)])

    def _our_trunk(self) -> Contender:
        """From uint8 images on the device to features on the device."""
        import jax

        from easal_jax.model.frozen_trunk import FrozenTrunk
        from easal_jax.model.method import method_for

        params = self.trunk.convert_weights(random_weights(self.trunk))
        trunk = FrozenTrunk(self.trunk, params, method_for("bfloat16"))
        images = jax.device_put(self._images())

        def run(batches: int) -> None:
            for _ in range(batches):
                features = trunk(images)
            features.block_until_ready()

        return Contender(np.asarray(trunk(images)[0]), self.batch, run)

    def _their_trunk(self, compiler: str | None) -> Contender:
        import easal_peers
        import torch

        weights = random_weights(self.trunk)
        trunk = easal_peers.pytorch_trunk(
            self.trunk, weights, precision="bfloat16", device=self.device, compiler=compiler
        )
        images = torch.tensor(self._images(), device=self.device)

        def run(batches: int) -> None:
            for _ in range(batches):
                features = trunk(images)
            features[0, 0, 0, 0].item()

        return Contender(trunk(images)[0].cpu().numpy(), self.batch, run)

    def _problem(self) -> Any:
        """The whole trunk and a linear readout, with the paper's loss and optimiser."""
        import easal_train

        config = easal_train.paper_config()
        config.model.trunk.update(dataclasses.asdict(self.trunk))
        config.batch_size = self.batch
        return easal_train.Problem(config)

    def _our_step(self) -> Contender:
        import easal_train
        import optax

        from easal_jax.model.method import method_for

        problem = self._problem()
        problem.config.method = method_for("bfloat16")
        step = easal_train.OurStep(problem)
        loss = step()
        gradients = optax.tree.get(step.state.optimizer_state, "trace")
        return Contender(np.array([loss, optax.tree.norm(gradients)]), self.batch, step)

    def _their_step(self, compiler: str | None) -> Contender:
        import easal_peers
        import torch

        problem = self._problem()
        if self.trunk.name == "vgg16":
            trunk = easal_peers.TwoScaleVGG(self.trunk, problem.trunk, shared=False)
        else:
            trunk = easal_peers.DINOv2(self.trunk, problem.trunk)
        readout = torch.nn.Linear(self.trunk.channels, 1)
        dense = problem.readout["fusion"]["semantic"]
        readout.load_state_dict(
            {"weight": torch.tensor(dense["kernel"].T), "bias": torch.tensor(dense["bias"])}
        )
        network = torch.nn.ModuleList([trunk, readout])
        params = list(network.to(self.device, memory_format=torch.channels_last).parameters())
        config = problem.config
        optimizer = torch.optim.SGD(params, config.learning_rate, config.sgd.momentum, fused=True)
        images = torch.tensor(problem.batch.inputs, device=self.device)
        targets = torch.tensor(problem.batch.targets, device=self.device).flatten(1)

        def loss_of(images: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
            with torch.autocast(self.device, torch.bfloat16):
                features = trunk(easal_peers.normalise(images))
            log_density = readout(features.float().permute(0, 2, 3, 1)).flatten(1).log_softmax(1)
            return torch.nn.functional.kl_div(log_density, targets, reduction="batchmean")

        measure = torch.compile(loss_of, backend=compiler) if compiler else loss_of

        def run(steps: int) -> float:
            for _ in range(steps):
                optimizer.zero_grad()
                loss = measure(images, targets)
                loss.backward()
                optimizer.step()
            return loss.item()

        loss = run(1)
        norm = torch.nn.utils.get_total_norm([one.grad for one in params if one.grad is not None])
        return Contender(np.array([loss, norm.item()]), self.batch, run)

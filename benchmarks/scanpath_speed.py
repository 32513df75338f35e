"""A thousand scanpaths on one image whose density is known, beside the same network in PyTorch.

    python benchmarks/scanpath_speed.py [--observers=1000] [--rounds=5] [--nopeer]

The peer replaces only the network. It shares the drawing of pixels and durations, which is NumPy,
and the threads. The first line is what a new process pays once, with no compiled program on disk.
"""

import functools
import time
from typing import Any

import numpy as np
from absl import app, flags
from easal_timing import check_equal, sample_photograph, seconds, take_turns

import easal_jax
from easal_jax.base.parallel import default_workers
from easal_jax.model.scanpaths.inputs import MEMORY
from easal_jax.model.scanpaths.network import Outlook
from easal_jax.model.weights import flatten

_OBSERVERS = flags.DEFINE_integer("observers", 1000, "Of ten fixations each.")
_ROUNDS = flags.DEFINE_integer("rounds", 5, "How often each is timed.")
_PEER = flags.DEFINE_bool("peer", True, "Also time PyTorch.")
HISTORY = [(400, 300), (512, 288), (380, 200), (300, 420)]


class TorchViewer(easal_jax.Viewer):
    """The network in eager PyTorch, with `group` histories' nodes at a time."""

    def __init__(self, density: np.ndarray, group: int) -> None:
        import torch

        torch.set_num_threads(1)  # The batches have a thread each.
        self.torch, self.group = torch, group
        super().__init__(density)

    @functools.cached_property
    def weights(self) -> dict[str, Any]:
        return {name: self.torch.tensor(one) for name, one in flatten(self._model.params).items()}

    def _outlook(self, recent: np.ndarray, counts: np.ndarray) -> Outlook:
        torch = self.torch
        recent, counts, *rest = map(torch.from_numpy, self._grid.history(recent, counts))
        known = (torch.arange(MEMORY) < counts[:, None]).float()
        state = self._history_features(recent, counts, known, *rest)
        for name in ("history0", "history1"):
            state = torch.nn.functional.silu(self._dense(name, state))
        head = functools.partial(self._dense, state=state)
        rows = recent, known, head("node_bias0")[..., None], head("node_bias1")[..., None]
        groups = zip(*(one.split(self.group) for one in rows), strict=True)
        bump_scales = torch.tensor(np.geomspace(0.08, 0.6, 4, dtype=np.float32))[:, None]
        duration_scales = torch.tensor(np.geomspace(0.15, 0.4, 3, dtype=np.float32))
        outlook = (
            torch.cat([self._preference(*group) for group in groups]),
            head("bump_logit") - 3,
            head("bump_offset"),
            0.04 + bump_scales * head("bump_scale").exp(),
            head("duration_logit"),
            np.log(200) + head("duration_centre"),
            duration_scales * head("duration_scale").exp(),
        )
        return Outlook(*(one.numpy() for one in outlook))

    def _dense(self, name: str, state: Any) -> Any:
        kernel, bias = self.weights[f"{name}/kernel"], self.weights[f"{name}/bias"]
        return self.torch.addmm(bias.flatten(), state, kernel.flatten(1)).view(-1, *bias.shape)

    def _history_features(self, recent: Any, counts: Any, known: Any, *image: Any) -> Any:
        surroundings, concentration = image
        count, saccades = counts.clamp(max=12), recent[:, :-1] - recent[:, 1:]
        lengths = (saccades.square().sum(-1) + 0.1).sqrt()
        logs = lengths.clamp(max=40).log() * known[:, :-1]
        squares = (recent[:, 1:] - recent[:, :1]).square().sum(-1)
        features = [
            counts[:, None] == self.torch.arange(3),
            count / 12,
            concentration / 2,
            surroundings.flatten(1),
            (saccades / lengths[..., None])[:, :2].mT.flatten(1),
            logs[:, :2] / 2,
            logs.sum(1) / count.clamp(min=1) / 2,
            (_nearness(squares, 1) * known[:, 1:]).sum(1),
            (_nearness(squares, 3) * known[:, 1:]).sum(1) / 2,
        ]
        return self.torch.column_stack(features)

    def _preference(self, recent: Any, known: Any, bias0: Any, bias1: Any) -> Any:
        torch, weights = self.torch, self.weights
        (x, y), surroundings, _ = map(torch.from_numpy, self._grid.nodes)
        seen = max(2, int(known.sum(1).max()))  # Eager code can skip the fixations not yet made.
        across, down = x - recent[:, :seen, :1], y - recent[:, :seen, 1:]
        squares = torch.addcmul(across * across, down, down)
        length = (squares[:, 0] + 0.1).sqrt_()
        right, below = across[:, 0] / length, down[:, 0] / length
        last = recent[:, 0] - recent[:, 1]
        last_right, last_below = (last / (last.square().sum(1, True) + 0.1).sqrt()).T[..., None]
        near, around = (_nearness(squares[:, 1:], reach) for reach in (1, 3))
        older = (weights["by_age"][:, None] * known[:, 2:])[:, :, None, : seen - 2]
        length.clamp_(max=40)
        features = [
            *(length.log() - 1.5, length / 10 - 1, right, below, right.abs(), below.abs()),
            _nearness(down[:, 0].square(), 1),
            right * last_right + below * last_below,
            (right * last_below - below * last_right).abs_(),
            *(2 * known[:, 1:2] * one[:, 0] for one in (near, around)),
            2 * (older[0] @ near[:, 1:])[:, 0].abs_().log1p_(),
            (older[1] @ around[:, 1:])[:, 0].abs_().log1p_(),
            *surroundings.expand(-1, len(recent), -1),
        ]
        hidden = torch.stack(features, 1)
        for name, bias in (("node0", bias0), ("node1", bias1)):
            hidden = torch.baddbmm(bias, weights[name].expand(len(bias), -1, -1), hidden).relu_()
        return (weights["preference"].expand(len(hidden), -1, -1) @ hidden)[:, 0]


def _nearness(squares: Any, reach: float) -> Any:
    return (squares / (2 * reach**2)).add_(1).pow_(-2)


def main(_: list[str]) -> None:
    density = easal_jax.load().predict(sample_photograph())
    make_viewer = easal_jax.Viewer  # The import is not timed.
    start = time.perf_counter()
    viewer = make_viewer(density)
    print(f"{time.perf_counter() - start:9.3g} s  the first Viewer, which compiles the network")

    viewers = {"easal_jax": viewer}
    if _PEER.value:
        viewers |= {f"PyTorch, {group} at a time": TorchViewer(density, group) for group in (8, 32)}
        peer = viewers["PyTorch, 8 at a time"]
        check_equal("PyTorch", viewer.next_density(HISTORY), peer.next_density(HISTORY), 1e-4)
    calls = {
        f"{name}: {_OBSERVERS.value:,} scanpaths": functools.partial(one.sample, _OBSERVERS.value)
        for name, one in viewers.items()
    }
    calls["easal_jax: one next_density"] = functools.partial(viewer.next_density, HISTORY)
    calls["easal_jax: a Viewer of another image"] = functools.partial(make_viewer, density)
    print(f"On {default_workers()} cores:")
    take_turns(
        {name: functools.partial(seconds, one) for name, one in calls.items()}, _ROUNDS.value
    )


if __name__ == "__main__":
    app.run(main)

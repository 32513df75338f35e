"""Minimizes an objective for a batch of images, with Newton's method or any optax optimizer."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from bt_jax.core.linalg import centre, conjugate_gradient, stored, total
from bt_jax.core.objectives import Objective
from bt_jax.core.prior import Prior

MAX_STEPS = 500


class Solution(NamedTuple):
    """Scores [V, B], whether each image converged [B], and how many steps it took [B]."""

    scores: jax.Array
    converged: jax.Array
    steps: jax.Array


def newton(reduction: float = 0.03) -> optax.GradientTransformationExtraArgs:
    """A damped Newton step for each column of the parameters, found by conjugate gradients.

    `update` takes two functions as keywords: `curvature_times` and `precondition`.

    There is no line search. A logistic loss's curvature grows at most by `exp(d)` along a step
    that changes score differences by up to `d`, so shortening it to `log(1 + 2 d)` always descends.

    Args:
        reduction: How far conjugate gradients shrink the residual of Newton's equations.
    """

    def update(
        updates: Any,
        state: optax.OptState,
        params: Any = None,
        **extra: Any,
    ) -> tuple[jax.Array, optax.OptState]:
        times, precondition = extra["curvature_times"], extra["precondition"]
        step = conjugate_gradient(times, precondition, -updates, reduction)
        reach = jnp.maximum(step.max(0), 0) - jnp.minimum(step.min(0), 0)
        return step * jnp.where(reach > 1, jnp.log1p(2 * reach) / reach, 1).clip(max=1)[None], state

    return optax.GradientTransformationExtraArgs(optax.init_empty_state, update)


class _State(NamedTuple):
    solution: Solution
    optimizer: optax.OptState
    slope: jax.Array  # [B] the squared size of the last gradient.
    moved: jax.Array  # [B] the squared size of the last step.


def solve(
    objective: Objective,
    data: Any,
    start: jax.Array,
    prior: Prior | None = None,
    *,
    present: jax.Array | None = None,
    optimizer: optax.GradientTransformation | None = None,
    tolerance: float | jax.Array = 1e-6,
    max_steps: int = MAX_STEPS,
) -> Solution:
    """Finds the scores that minimize `objective` plus the prior, in the precision of `start`.

        >>> from bt_jax import BRADLEY_TERRY
        >>> wins = jnp.array([[0.0, 7.0], [3.0, 0.0]])[:, :, None]
        >>> scores = solve(BRADLEY_TERRY, wins, jnp.zeros((2, 1)), Prior(0.0)).scores
        >>> print(f"{scores[0, 0] - scores[1, 0]:.4f}")
        0.8473

    Args:
        objective: `BRADLEY_TERRY`, `PAPER`, `LUCE` or your own. Static under `jax.jit`.
        data: What the objective takes: wins or `Trials`.
        start: [V, B] the first guess.
        prior: By default, independent words with a standard deviation of 2.
        present: [V, B] 1 for an image's words and 0 for padding, which stays at its start.
        optimizer: `newton()` by default.
        tolerance: An image has converged when no word's gradient exceeds this, nor this times the
            word's curvature; or when rounding alone keeps its gradient from shrinking.
        max_steps: After this many, the remaining images are returned as not converged.
    """
    belief = Prior() if prior is None else prior
    mask = jnp.ones_like(start) if present is None else present
    stepper = optax.with_extra_args_support(optimizer or newton())
    rounding = float(jnp.finfo(start.dtype).eps)

    def project(x: jax.Array) -> jax.Array:
        return centre(x, mask) if objective.centred else x

    # optax's line searches hand on the keywords that are meant for `newton`.
    def loss(scores: jax.Array, curvature_times: Any = None, precondition: Any = None) -> jax.Array:
        return (objective.loss(scores, data) + belief.loss(scores)).sum()

    def advance(state: _State) -> _State:
        scores, done, steps = state.solution
        local = objective.derivatives(scores, data)
        gradient = stored(mask * (local.gradient + belief.gradient(scores)))
        diagonal = stored(local.diagonal + belief.diagonal())
        scale = jnp.where(diagonal > 0, mask / diagonal, 0)

        def precondition(residual: jax.Array) -> jax.Array:
            if not objective.centred:
                return residual * scale
            # Shifting all scores changes nothing, so one shift is picked: that which moves the
            # best-known words least. Centring here would drown the least-known in rounding.
            stiffness = jnp.maximum(total(mask * diagonal), jnp.finfo(start.dtype).tiny)
            return residual * scale - mask * (total(mask * residual) / stiffness)[None]

        slope = total(gradient**2)
        # Under a very wide prior, words can still have far to go on a tiny gradient.
        settled = (state.moved <= 1e-5)[None]
        within = settled & (jnp.abs(gradient) <= tolerance * jnp.minimum(diagonal, 1))
        at_rounding = jnp.abs(gradient) <= rounding ** (2 / 3) * diagonal
        stalled = (slope >= state.slope / 2) & (state.moved <= rounding**0.8)
        done |= jnp.all(within | (at_rounding & stalled[None]), 0)

        # The loss costs a logarithm a pair, so only optimizers that may read it get it.
        value = {} if optimizer is None else {"value": loss(scores), "value_fn": loss}
        step, optimizer_state = stepper.update(
            jnp.where(done[None], 0, gradient) if optimizer is None else gradient,
            state.optimizer,
            scores,
            curvature_times=lambda x: local.curvature_times(x) + belief.times(project(x)),
            precondition=precondition,
            grad=gradient,
            **value,
        )
        step = jnp.where(done[None], 0, project(step))
        solution = Solution(scores + step, done, jnp.where(done, steps, steps + 1))
        return _State(solution, optimizer_state, slope, total(step**2))

    def unfinished(state: _State) -> jax.Array:
        _, done, steps = state.solution
        return jnp.any(~done & (steps < max_steps) & ~jnp.isnan(state.slope))

    images = start.shape[1]
    unknown = jnp.full(images, jnp.inf, start.dtype)
    first = Solution(project(start), jnp.zeros(images, bool), jnp.zeros(images, jnp.int32))
    state = _State(first, stepper.init(start), unknown, jnp.zeros_like(unknown))
    return jax.lax.while_loop(unfinished, advance, state).solution

"""The damped Newton step, as an optax transformation."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from bt_jax.core.linalg import conjugate_gradient


def newton(reduction: float = 0.01) -> optax.GradientTransformationExtraArgs:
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

    return optax.GradientTransformationExtraArgs(lambda _: (), update)

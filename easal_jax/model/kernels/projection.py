"""A product of many feature maps with a narrow kernel, which is most of a readout's work."""

import jax
from jax import Array, lax

from easal_jax.model.method import in_full_float32


@jax.custom_jvp
@in_full_float32
def project(features: Array, kernel: Array) -> Array:
    """[..., channels] times [channels, outputs]."""
    return features @ kernel


@project.defjvp
@in_full_float32
def _project_jvp(
    factors: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    """The barriers make the kernel's gradient transpose the small factor.

    XLA would transpose the large one, at twice the time on a CPU.
    """
    features, kernel = factors
    of_features, of_kernel = tangents
    output = features @ kernel
    rows = lax.collapse(features, 0, -1)
    by_output = lax.dot_general(
        lax.optimization_barrier(of_kernel.T), rows, (((1,), (1,)), ((), ()))
    )
    through_kernel = lax.optimization_barrier(by_output).T.reshape(output.shape)
    return output, of_features @ kernel + through_kernel

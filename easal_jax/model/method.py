"""How a trunk computes, which changes its speed and, but for rounding, not its result."""

import functools
from collections.abc import Callable
from typing import Any, Literal, TypeVar, cast, get_args

import jax
import jax.numpy as jnp

from _affect_jax.errors import InputError
from easal_jax.base.defaults import PRECISIONS

# `tiled` is float32 in pieces that fit a CPU's cache: Winograd convolutions, blocked attention.
# `fused_bfloat16` is `direct_bfloat16` with cuDNN's attention, and tuned to NVIDIA's GPUs.
Method = Literal["tiled", "direct", "direct_bfloat16", "fused_bfloat16"]

_AMPERE = 8.0  # NVIDIA's compute capability.
Function = TypeVar("Function", bound=Callable[..., Any])


def fastest_method() -> Method:
    """Tiles on a CPU, which is short of arithmetic; bfloat16 on GPUs and TPUs."""
    if jax.default_backend() == "cpu":
        return "tiled"
    return "fused_bfloat16" if _has_fused_attention() else "direct_bfloat16"


def method_for(precision: str | None) -> Method:
    """The fastest method of that precision, or of any."""
    if precision not in (None, *PRECISIONS):
        raise InputError(f"the precision must be one of {PRECISIONS}, not {precision!r}")
    fastest = fastest_method()
    if precision in (None, precision_name(fastest)):
        return fastest
    return "direct_bfloat16" if precision == "bfloat16" else "direct"


def check_method(method: Method) -> None:
    """Refuses one that does not exist, or that this device cannot run."""
    if method not in get_args(Method):
        raise InputError(f"the method must be one of {get_args(Method)}, not {method!r}")
    if method == "fused_bfloat16" and not _has_fused_attention():
        raise InputError(
            "the method fused_bfloat16 needs an NVIDIA GPU of compute capability 8 or more"
        )


def portable_method(method: Method) -> Method:
    """The nearest one with only JAX's own operations, which all its transformations take."""
    return "direct_bfloat16" if method == "fused_bfloat16" else method


def precision_name(method: Method) -> str:
    """Its one among `PRECISIONS`."""
    return "bfloat16" if method in ("direct_bfloat16", "fused_bfloat16") else "float32"


def dtype_of(method: Method) -> jax.typing.DTypeLike:
    """The type of the activations and products."""
    return jnp.dtype(precision_name(method))


def precision_of(method: Method) -> str | None:
    """Accelerators would otherwise round the factors of float32 products."""
    return "highest" if method == "direct" else None


def compiler_options(method: Method) -> dict[str, Any]:
    """For `jax.jit`. cuBLAS adds a layer's bias as it multiplies, and needs no long search."""
    return {"xla_gpu_enable_triton_gemm": False} if method == "fused_bfloat16" else {}


def in_full_float32(function: Function) -> Function:
    """Decorates one whose factors a GPU would otherwise round to 11 bits, and a TPU to 8."""

    @functools.wraps(function)
    def exact(*arguments: Any, **keywords: Any) -> Any:
        with jax.default_matmul_precision("highest"):
            return function(*arguments, **keywords)

    return cast(Function, exact)


def _has_fused_attention() -> bool:
    device = jax.local_devices()[0]
    is_nvidia = "cuda" in device.client.platform_version
    return is_nvidia and float(device.compute_capability) >= _AMPERE

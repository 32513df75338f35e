"""How much may be simulated at once."""

import numbers

from _affect_jax.errors import InputError

DEFAULT_OBSERVERS = 20
DEFAULT_FIXATIONS = 10  # About what people make in three seconds.
MOST_FIXATIONS = 1000
MOST_FIXATIONS_AN_IMAGE = 10_000_000


def check_sample(observers: int, fixations: int, seed: int) -> None:
    """Fails unless these are sound arguments for `Viewer.sample`."""
    for name, value, least in [
        ("observers", observers, 1),
        ("fixations", fixations, 1),
        ("seed", seed, 0),
    ]:
        if isinstance(value, bool) or not isinstance(value, numbers.Integral) or value < least:
            raise InputError(f"{name}: {value!r} is not a whole number of at least {least}")
    if fixations > MOST_FIXATIONS or int(observers) * int(fixations) > MOST_FIXATIONS_AN_IMAGE:
        raise InputError(
            f"{observers:,} observers of {fixations:,} fixations are too many: the limits are "
            f"{MOST_FIXATIONS:,} fixations an observer, and {MOST_FIXATIONS_AN_IMAGE:,} an image"
        )

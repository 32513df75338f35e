"""Finds photographs, and reads them as a viewer would show them."""

from _affect_jax.images.colour import to_rgb
from _affect_jax.images.finding import IMAGE_SUFFIXES, find_images
from _affect_jax.images.reading import (
    MAX_PIXELS,
    MAX_SIDE,
    ImageHeader,
    ImageTooLargeError,
    check_size,
    count_pixels,
    image_header,
    image_size,
    is_plain,
    read_as_stored,
    read_reduced,
    read_upright,
    read_values,
    stored_size,
    to_upright,
    turn_to_stored,
)

__all__ = [
    "IMAGE_SUFFIXES",
    "MAX_PIXELS",
    "MAX_SIDE",
    "ImageHeader",
    "ImageTooLargeError",
    "check_size",
    "count_pixels",
    "find_images",
    "image_header",
    "image_size",
    "is_plain",
    "read_as_stored",
    "read_reduced",
    "read_upright",
    "read_values",
    "stored_size",
    "to_rgb",
    "to_upright",
    "turn_to_stored",
]

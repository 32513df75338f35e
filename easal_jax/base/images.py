"""Photographs as arrays."""

import contextlib
import os

import numpy as np
from PIL import Image

from _affect_jax.errors import InputError
from _affect_jax.images import check_size, image_header, read_upright, to_upright
from _affect_jax.storage.files import StrPath

Size = tuple[int, int]  # Height and width, or rows and columns.
ImageLike = np.ndarray | Image.Image | StrPath


def read_image(path: StrPath) -> np.ndarray:
    """The upright image as HxWx3 uint8 RGB, with anything transparent laid over white."""
    return np.asarray(read_upright(path))


def as_pixels(image: ImageLike) -> np.ndarray:
    """What `read_image` gives, from a path, a PIL image, or a uint8 array: grey, RGB or RGBA."""
    if isinstance(image, str | os.PathLike):
        return read_image(image)
    if isinstance(image, Image.Image):
        check_size(image.height, image.width, "the image")
        return _checked(np.asarray(to_upright(image)))
    pixels = _checked(np.asarray(image))
    if pixels.shape[2:] == (3,):
        return pixels
    grey_or_rgba = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    return np.asarray(to_upright(Image.fromarray(grey_or_rgba)))


def likely_size(image: ImageLike) -> Size | None:
    """The height and width, without decoding. None for what `as_pixels` is going to refuse."""
    if isinstance(image, str | os.PathLike):
        with contextlib.suppress(InputError):
            return image_header(image).size
        return None
    if isinstance(image, Image.Image):
        return (image.height, image.width) if all(image.size) else None
    shape: tuple[int, ...] = getattr(image, "shape", ())
    return (shape[0], shape[1]) if len(shape) >= 2 and all(shape) else None


def _checked(pixels: np.ndarray) -> np.ndarray:
    has_image_shape = pixels.ndim >= 2 and pixels.shape[2:] in ((), (1,), (3,), (4,))
    if pixels.dtype != np.uint8 or not has_image_shape or not pixels.size:
        raise InputError(
            "an image must be a path, a PIL image, or an HxWx3 uint8 array (or HxW, HxWx1 or "
            f"HxWx4), not {pixels.dtype} {pixels.shape}"
        )
    check_size(pixels.shape[0], pixels.shape[1], "the image")
    return pixels


def resize(array: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Antialiased bilinear resizing of HxWx3 uint8 or HxW float32, to (height, width)."""
    if array.shape[:2] == size:
        return array
    return np.asarray(Image.fromarray(array).resize(size[::-1], Image.Resampling.BILINEAR))

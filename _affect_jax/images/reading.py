"""Reads photographs as a viewer would show them."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageFile

from _affect_jax.errors import InputError
from _affect_jax.images import colour
from _affect_jax.images.finding import UNREADABLE_SUFFIXES
from _affect_jax.storage.files import StrPath

MAX_PIXELS = 150_000_000
MAX_SIDE = 65_000  # The most that a JPEG overlay can have.

# Pillow knows many more, among them PostScript, which it would run.
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "AVIF", "JPEG2000")
_TURN_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_QUARTER_TURNS = (5, 6, 7, 8)
_INVERSE_ORIENTATION = {6: 8, 8: 6}  # The others undo themselves.


class ImageTooLargeError(InputError):
    """An image is past `MAX_PIXELS` or `MAX_SIDE`."""

    def __init__(self, name: object) -> None:
        super().__init__(
            f"{name}: larger than the limit of {MAX_PIXELS // 10**6} million pixels, "
            f"or {MAX_SIDE:,} a side; reduce it first"
        )


class ImageHeader(NamedTuple):
    """What a file says before its pixels.

    Attributes:
        size: The upright height and width, unless a PNG keeps its rotation after the pixels.
        comment: That of a PNG or JPEG, if it has one.
    """

    size: tuple[int, int]
    comment: str


def stored_size(path: StrPath) -> tuple[int, int]:
    """An image's height and width, whatever its EXIF rotation."""
    with _open(path) as image:
        return image.height, image.width


def count_pixels(path: StrPath) -> int:
    """Reads only the header; raises `ImageTooLargeError` past the limits."""
    return math.prod(stored_size(path))


def image_size(path: StrPath) -> tuple[int, int]:
    """The height and width of the upright image."""
    with _open(path) as image:
        return _upright_size(image)


def read_upright(path: StrPath) -> Image.Image:
    """The upright RGB image, with anything transparent laid over white."""
    with _open(path) as image:
        return _read_rgb(path, image, profiled_modes=("CMYK",))


def to_upright(image: Image.Image) -> Image.Image:
    """Like `read_upright`, for an image that is already open."""
    image.load()
    return _turned(colour.to_rgb(image), _orientation(image))


def read_as_stored(path: StrPath) -> Image.Image:
    """Like `read_upright`, whatever the EXIF rotation."""
    with _open(path) as image:
        return _read_rgb(path, image, profiled_modes=("CMYK",), upright=False)


def turn_to_stored(path: StrPath) -> Image.Transpose | None:
    """What turns the result of `read_upright` into that of `read_as_stored`, if they differ."""
    with _open(path) as image:
        orientation = _orientation(image)
    return _TURN_BY_ORIENTATION.get(_INVERSE_ORIENTATION.get(orientation, orientation))


def read_values(path: StrPath) -> np.ndarray:
    """An image that holds data: grey at the file's own depth, or else RGB."""
    with _open(path) as image:
        is_grey = len(image.getbands()) == 1 and image.mode != "P"
        return np.asarray(image if is_grey else image.convert("RGB"))


def is_plain(path: StrPath) -> bool:
    """Whether it is an opaque, upright RGB JPEG or PNG, which every decoder reads alike."""
    with _open(path) as image:
        is_rgb = image.mode == "RGB" and not image.has_transparency_data
        return is_rgb and image.format in ("JPEG", "PNG") and _orientation(image) == 1


def read_reduced(path: StrPath, max_side: int) -> Image.Image:
    """Like `read_upright`, for showing to people: no larger than asked, sRGB, and no metadata."""
    with _open(path) as image:
        image.draft(None, (max_side, max_side))
        reduced = _read_rgb(path, image, profiled_modes=("CMYK", "RGB"))
        reduced.thumbnail((max_side, max_side), Image.Resampling.LANCZOS)
    reduced.info.clear()
    return reduced


def image_header(path: StrPath) -> ImageHeader:
    """Decodes no pixels; raises `ImageTooLargeError` past the limits."""
    with _open(path) as image:
        would_decode = image.format == "PNG" and "exif" not in image.info
        size = (image.height, image.width) if would_decode else _upright_size(image)
        comment = image.info.get("comment", "")
    text = comment.decode(errors="replace") if isinstance(comment, bytes) else str(comment)
    return ImageHeader(size, text)


def check_size(height: int, width: int, name: object) -> None:
    """Raises `ImageTooLargeError` past the limits."""
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise ImageTooLargeError(name)


@contextlib.contextmanager
def _open(path: StrPath) -> Iterator[ImageFile.ImageFile]:
    suffix = Path(path).suffix.lower()
    # Raw files are TIFF containers, of which Pillow would read the thumbnail.
    if suffix in UNREADABLE_SUFFIXES:
        raise InputError(f"{path}: {suffix} files cannot be read; save it as JPEG, PNG or TIFF")
    try:
        # Given a name, Pillow maps an uncompressed TIFF into memory, and scrambles a rotated one.
        with Path(path).open("rb") as file, _identify(file) as image:
            check_size(image.height, image.width, path)
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise ImageTooLargeError(path) from error
    except Image.UnidentifiedImageError as error:
        raise InputError(f"{path}: not an image in a known format") from error
    except Exception as error:  # Decoders raise many types for a damaged file.
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read: {cause}") from error


def _identify(file: BinaryIO) -> ImageFile.ImageFile:
    try:
        image = Image.open(file, formats=_FORMATS)
    except Image.UnidentifiedImageError:
        import pi_heif  # Slow to import. To register it would change Pillow for everyone.

        file.seek(0)
        if not pi_heif.is_supported(file):
            raise
        return pi_heif.HeifImageFile(file)
    colour.keep_ppm_deep(image)
    return image


def _upright_size(image: Image.Image) -> tuple[int, int]:
    turned = _orientation(image) in _QUARTER_TURNS
    return (image.width, image.height) if turned else (image.height, image.width)


def _orientation(image: Image.Image) -> int:
    """The EXIF orientation that is still to be applied. Viewers ignore EXIF that is damaged."""
    if image.format == "TIFF":  # Pillow turns these itself.
        return 1
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Its parser raises many types.
        return 1


def _read_rgb(
    path: StrPath, image: ImageFile.ImageFile, profiled_modes: tuple[str, ...], upright: bool = True
) -> Image.Image:
    """`ImageOps.exif_transpose` would also rewrite the other tags, and fail on an odd one."""
    pixels = _load(path, image)
    orientation = _orientation(image) if upright else 1
    return _turned(colour.to_rgb(pixels, profiled_modes), orientation)


def _turned(image: Image.Image, orientation: int) -> Image.Image:
    turn = _TURN_BY_ORIENTATION.get(orientation)
    return image if turn is None else image.transpose(turn)


def _load(path: StrPath, image: ImageFile.ImageFile) -> Image.Image:
    is_deep = colour.has_deep_colour(image)
    image.load()
    if is_deep and colour.is_nearly_black(image):
        with _open(path) as unloaded:
            return colour.stretch_deep_colour(image, unloaded)
    if is_deep and "transparency" in image.info:
        # Pillow keeps the pixels' high bytes, but would match them with this colour's low bytes.
        image.info["transparency"] = tuple(value >> 8 for value in image.info["transparency"])
    return image

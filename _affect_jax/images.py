"""Finds photographs, and reads them as a viewer would show them."""

import contextlib
import io
import math
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms

from _affect_jax.errors import InputError
from _affect_jax.files import StrPath

MAX_PIXELS = 150_000_000
MAX_SIDE = 65_000  # The most that a JPEG overlay can have.

# Pillow knows many more, among them PostScript, which it would run.
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "AVIF", "JPEG2000")
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif"}
    | {".ppm", ".pgm", ".pbm", ".avif", ".jp2"}
)
# Photographs that we cannot decode: found all the same, so that they are reported, not missed.
_CAMERA_SUFFIXES = frozenset({".heic", ".heif", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf"})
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

# MAX_PIXELS takes the place of this warning.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# Its remarks on damaged EXIF name no file, and the pixels are still right.
warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")


class ImageTooLargeError(InputError):
    """An image is past `MAX_PIXELS` or `MAX_SIDE`."""

    def __init__(self, name: object) -> None:
        super().__init__(
            f"{name}: larger than the limit of {MAX_PIXELS // 10**6} million pixels, "
            f"or {MAX_SIDE:,} a side; reduce it first"
        )


def find_images(folder: StrPath) -> list[Path]:
    """The images in `folder` and its subfolders, sorted. Hidden files and folders are skipped."""
    found = []
    for parent, subfolders, names in os.walk(folder, onerror=_raise, followlinks=True):
        here = Path(parent)
        subfolders[:] = [name for name in subfolders if _may_enter(here / name)]
        found += [
            here / name
            for name in names
            if name[0] != "." and Path(name).suffix.lower() in IMAGE_SUFFIXES | _CAMERA_SUFFIXES
        ]
    return sorted(found)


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
        turned = _orientation(image) in _QUARTER_TURNS
        return (image.width, image.height) if turned else (image.height, image.width)


def read_upright(path: StrPath) -> Image.Image:
    """The upright RGB image, with anything transparent laid over white."""
    with _open(path) as image:
        return _read_rgb(image, profiled_modes=("CMYK",))


def read_as_stored(path: StrPath) -> Image.Image:
    """Like `read_upright`, whatever the EXIF rotation."""
    with _open(path) as image:
        return _read_rgb(image, profiled_modes=("CMYK",), upright=False)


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
        reduced = _read_rgb(image, profiled_modes=("CMYK", "RGB"))
        reduced.thumbnail((max_side, max_side), Image.Resampling.LANCZOS)
    reduced.info.clear()
    return reduced


def image_comment(path: StrPath) -> str:
    """The comment in a PNG's or JPEG's header, if it has one."""
    with _open(path) as image:
        comment = image.info.get("comment", "")
    return comment.decode(errors="replace") if isinstance(comment, bytes) else str(comment)


def check_size(height: int, width: int, name: object) -> None:
    """Raises `ImageTooLargeError` past the limits."""
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise ImageTooLargeError(name)


def _raise(error: OSError) -> None:
    raise error


def _may_enter(folder: Path) -> bool:
    links_to_ancestor = folder.is_symlink() and any(map(folder.samefile, folder.parents))
    return folder.name[0] != "." and not links_to_ancestor


@contextlib.contextmanager
def _open(path: StrPath) -> Iterator[Image.Image]:
    suffix = Path(path).suffix.lower()
    # Raw files are TIFF containers, of which Pillow would read the thumbnail.
    if suffix in _CAMERA_SUFFIXES:
        raise InputError(f"{path}: {suffix} files cannot be read; save it as JPEG, PNG or TIFF")
    try:
        # Given a name, Pillow maps an uncompressed TIFF into memory, and scrambles a rotated one.
        with Path(path).open("rb") as file, Image.open(file, formats=_FORMATS) as image:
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


def _orientation(image: Image.Image) -> int:
    """The EXIF orientation that is still to be applied. Viewers ignore EXIF that is damaged."""
    if image.format == "TIFF":  # Pillow turns these itself.
        return 1
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Its parser raises many types.
        return 1


def _read_rgb(
    image: Image.Image, profiled_modes: tuple[str, ...], upright: bool = True
) -> Image.Image:
    """`ImageOps.exif_transpose` would also rewrite the other tags, and fail on an odd one."""
    tiles = getattr(image, "tile", [])
    if "transparency" in image.info and any(tile.args == "RGB;16B" for tile in tiles):
        # Pillow keeps the pixels' high bytes, but would match them with this colour's low bytes.
        image.info["transparency"] = tuple(value >> 8 for value in image.info["transparency"])
    image.load()
    turn = _TURN_BY_ORIENTATION.get(_orientation(image)) if upright else None
    rgb = _to_rgb(image, profiled_modes)
    return rgb if turn is None else rgb.transpose(turn)


def _to_rgb(image: Image.Image, profiled_modes: tuple[str, ...]) -> Image.Image:
    """Applies a colour profile in `profiled_modes`. CMYK values mean little without theirs."""
    profile = image.info.get("icc_profile")
    if image.mode[0] in "IF":
        image = _to_eight_bits(image)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    if profile and image.mode in profiled_modes:
        source, srgb = io.BytesIO(profile), ImageCms.createProfile("sRGB")
        with contextlib.suppress(ImageCms.PyCMSError):  # Viewers ignore a profile that misfits.
            image = ImageCms.profileToProfile(image, source, srgb, outputMode="RGB") or image
    return image if image.mode == "RGB" else image.convert("RGB")


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Scales deep grey images, which Pillow's own conversion would clip to white.

    White is 65,535, so that a dark photograph stays dark. But cameras and scanners also keep 8 to
    12 bits in 16-bit files, which would be all but black, and floating-point images run to 1 or to
    255. For those it is the top of the smallest range that holds the data.
    """
    values = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(min=0)
    peak = float(values.max())
    tops = (2**bits - 1 for bits in (8, 10, 12, 16, 24, 32))
    white = 1 if image.mode == "F" and peak < 2 else next((t for t in tops if t >= peak), peak)
    grey = np.rint(values.clip(max=white) * (255 / white)).astype(np.uint8)
    if getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == 0:
        grey = 255 - grey  # In this TIFF zero is white, which Pillow heeds only up to 8 bits.
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)

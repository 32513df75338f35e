"""Finds photographs, and reads them as a viewer would show them."""

import contextlib
import io
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps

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
_QUARTER_TURNS = (5, 6, 7, 8)

# MAX_PIXELS takes the place of this warning.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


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


def count_pixels(path: StrPath) -> int:
    """Reads only the header; raises `ImageTooLargeError` past the limits."""
    with _open(path) as image:
        return image.width * image.height


def image_size(path: StrPath) -> tuple[int, int]:
    """The height and width of the upright image."""
    with _open(path) as image:
        orientation = image.getexif().get(ExifTags.Base.Orientation)
        # Pillow already reports a TIFF's upright size.
        turned = orientation in _QUARTER_TURNS and image.format != "TIFF"
        return (image.width, image.height) if turned else (image.height, image.width)


def read_upright(path: StrPath) -> Image.Image:
    """The upright RGB image, with anything transparent laid over white."""
    with _open(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        return _to_rgb(image, profiled_modes=("CMYK",))


def read_reduced(path: StrPath, max_side: int) -> Image.Image:
    """Like `read_upright`, for showing to people: no larger than asked, sRGB, and no metadata."""
    with _open(path) as image:
        image.draft(None, (max_side, max_side))
        ImageOps.exif_transpose(image, in_place=True)
        reduced = _to_rgb(image, profiled_modes=("CMYK", "RGB"))
        reduced.thumbnail((max_side, max_side), Image.Resampling.LANCZOS)
    reduced.info.clear()
    return reduced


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
        with Image.open(path, formats=_FORMATS) as image:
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

    White is the top of the smallest range that holds the data, since cameras and scanners keep
    8 to 14 bits in 16-bit files, and floating-point images run to 1 or to 255.
    """
    values = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(min=0)
    peak = float(values.max())
    unit_range = image.mode == "F" and peak < 2
    white = 1 if unit_range else 2 ** max(8, 2 * -(-int(peak).bit_length() // 2)) - 1
    return Image.fromarray(np.rint(values.clip(max=white) * (255 / white)).astype(np.uint8))

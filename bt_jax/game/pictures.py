"""Makes the copies of a study's images that players get: upright, small, and without metadata."""

import io
import os
import sqlite3
import warnings
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import Image, ImageCms, ImageOps
from tqdm import tqdm

from _affect_jax.errors import InputError, name_some
from _affect_jax.files import StrPath, atomic_output
from _affect_jax.provenance import sha256

MAX_SIDE = 1280
MAX_IMAGES = 200_000
_QUALITY = 85
# Pillow knows many more, among them PostScript, which it would run.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF")
# A phone's HEIC files cannot be read. They are listed so that they are reported, and not missed.
_SUFFIXES = {".jpg", ".jfif", ".tif", ".heic", ".heif", *(f".{name.lower()}" for name in _FORMATS)}


def find(folder: StrPath) -> dict[str, Path]:
    """The images in a folder and its subfolders, by their relative names. Hidden ones stay out."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: is not a folder")
    found = {}
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if name[0] != "."]
        for path in (Path(parent, name) for name in names if name[0] != "."):
            if path.suffix.lower() in _SUFFIXES:
                found[path.relative_to(folder).as_posix()] = path
        if len(found) > MAX_IMAGES:
            raise InputError(f"{folder}: has more than {MAX_IMAGES:,} images")
    if not found:
        raise InputError(f"{folder}: has no images ({', '.join(_FORMATS)})")
    for name in found:
        if name.encode(errors="replace").decode() != name:
            raise InputError(f"{folder}: the name {name!r} is not UTF-8. Rename the file")
        if name != name.strip():  # A log's reader would trim it, and may then mix up two images.
            raise InputError(f"{folder}: the name {name!r} starts with a space. Rename the file")
    return dict(sorted(found.items()))


def prepare(
    originals: Mapping[str, Path], folder: Path, connection: sqlite3.Connection
) -> dict[str, Path]:
    """Copies into `folder` the images that are new since the last run. Returns all copies.

    Raises:
        InputError: If images cannot be read, or have changed since they were labelled.
    """
    rows = connection.execute("SELECT name, stamp, sha256 FROM images")
    known = {name: (stamp, digest) for name, stamp, digest in rows}
    labelled = {name for (name,) in connection.execute("SELECT DISTINCT image FROM trials")}

    def prepare_one(name: str) -> tuple[str, str, str] | InputError:
        path, (old_stamp, old_digest) = originals[name], known.get(name, (None, None))
        stamp = f"{path.stat().st_size} {path.stat().st_mtime_ns}"
        digest = str(old_digest) if stamp == old_stamp else sha256(path)
        if name in labelled and digest != old_digest:
            return InputError(f"{path}: has changed since it was labelled. Restore or rename it")
        try:
            if not (copy := folder / f"{digest}.jpg").exists():
                _write_copy(path, copy)
        except InputError as error:
            return error
        return name, stamp, digest

    pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
    try:
        with warnings.catch_warnings(action="ignore"):  # Of large images and damaged metadata.
            work = pool.map(prepare_one, originals)
            bar = tqdm(work, "Preparing images", len(originals), False, delay=2, disable=None)
            results = list(bar)
    finally:
        pool.shutdown(cancel_futures=True)
    if errors := [each for each in results if isinstance(each, InputError)]:
        raise InputError(name_some(errors))
    prepared = [each for each in results if not isinstance(each, InputError)]
    with connection:
        connection.execute("BEGIN")
        connection.executemany("INSERT OR REPLACE INTO images VALUES (?, ?, ?)", prepared)
    return {name: folder / f"{digest}.jpg" for name, _, digest in prepared}


def _write_copy(original: Path, copy: Path) -> None:
    try:
        with Image.open(original, formats=_FORMATS) as opened:
            opened.draft(None, (MAX_SIDE, MAX_SIDE))
            image = _to_srgb(ImageOps.exif_transpose(opened))
    except Image.UnidentifiedImageError as error:
        raise InputError(f"{original}: cannot be read. Save it as JPEG or PNG") from error
    except Exception as error:  # Decoders raise many types for a damaged file.
        raise InputError(f"{original}: cannot be read: {error}") from error
    image.thumbnail((MAX_SIDE, MAX_SIDE), Image.Resampling.LANCZOS)
    image.info.clear()
    with atomic_output(copy) as temporary:
        image.save(temporary, quality=_QUALITY)


def _to_srgb(image: Image.Image) -> Image.Image:
    """Colour matters to emotion, so a profile is applied before it is dropped."""
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I;16"):
        image = image.convert("I").point(lambda value: value / 257).convert("L")
    elif image.mode in ("I", "F"):
        raise ValueError("its 32-bit values have no fixed white. Save it with 8 or 16 bits")
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    if profile and image.mode in ("RGB", "CMYK"):
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if source.profile.xcolor_space.strip() == image.mode:
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, source, srgb, outputMode="RGB") or image
    return image.convert("RGB")

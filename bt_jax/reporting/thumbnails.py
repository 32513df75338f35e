"""Small copies of a study's images, to embed in the page."""

import base64
import io
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from _affect_jax.errors import InputError
from _affect_jax.files import StrPath
from _affect_jax.images import find_images, read_reduced


def thumbnails(folder: StrPath, images: Sequence[str]) -> dict[str, str]:
    """A `data:` address for each image that is a readable file in the folder.

    An image's id is its path within the folder, with or without the suffix. Ids are only ever
    looked up in the folder's listing, so a log cannot name a file outside it.
    """
    root = Path(folder)
    if not root.is_dir():
        raise InputError(f"{folder}: is not a folder")
    files = find_images(root)
    by_id = {path.relative_to(root).with_suffix("").as_posix(): path for path in files}
    by_id |= {path.relative_to(root).as_posix(): path for path in files}
    found = [image for image in images if image in by_id]
    if not found:
        raise InputError(f"{folder}: holds none of the log's images, such as {images[0]}")
    # The page stays under about 30 MB.
    side = 480 if len(found) <= 300 else 200 if len(found) <= 2500 else 96
    with ThreadPoolExecutor() as pool:
        addresses = pool.map(lambda image: _address(by_id[image], side), found)
    return {image: address for image, address in zip(found, addresses, strict=True) if address}


def _address(path: Path, side: int) -> str | None:
    encoded = io.BytesIO()
    try:
        read_reduced(path, side).save(encoded, "JPEG", quality=70)
    except InputError:
        return None
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()

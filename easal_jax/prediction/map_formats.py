"""A density as the bytes of a file."""

import io
import struct

import numpy as np
from isal import isal_zlib

_WHITE = 2**16 - 1
_BAND_PIXELS = 2**19  # Stays in the processor's cache.
_PNG_MAGIC = b"\x89PNG\r\n\x1a\n"
_MINUS_ROW_ABOVE = 2  # PNG's number for this filter.


def npy_bytes(density: np.ndarray) -> bytes:
    """The float32 values themselves."""
    file = io.BytesIO()
    np.save(file, density)
    return file.getvalue()


def png_bytes(density: np.ndarray, comment: str) -> bytes:
    """16-bit grey, in proportion to the density, with a white peak.

    No pixel is 0, which would score as a place where nobody can look. Pillow tries every filter on
    every row, and zlib takes four times as long as ISA-L to make a file of the same size.
    """
    height, width = density.shape
    scale = np.float32(_WHITE / density.max())
    rows = np.empty((height, 1 + 2 * width), np.uint8)
    rows[:, 0] = _MINUS_ROW_ABOVE
    above = np.zeros(2 * width, np.uint8)
    band_rows = max(1, _BAND_PIXELS // width)
    for top in range(0, height, band_rows):
        levels = _big_endian_levels(density[top : top + band_rows] * scale)
        np.subtract(levels[0], above, out=rows[top, 1:])
        np.subtract(levels[1:], levels[:-1], out=rows[top + 1 : top + band_rows, 1:])
        above = levels[-1]
    chunks = [
        *_chunk(b"IHDR", struct.pack(">IIB4x", width, height, 16)),
        *_chunk(b"tEXt", b"comment\0" + comment.encode("latin-1")),
        *_chunk(b"IDAT", isal_zlib.compress(rows.data, level=1)),
        *_chunk(b"IEND", b""),
    ]
    return b"".join([_PNG_MAGIC, *chunks])


def _big_endian_levels(scaled: np.ndarray) -> np.ndarray:
    """Two bytes a pixel. It overwrites `scaled`."""
    np.rint(scaled, out=scaled)
    np.maximum(scaled, 1, out=scaled)
    return scaled.astype(">u2", order="C").view(np.uint8)


def _chunk(kind: bytes, content: bytes) -> list[bytes]:
    checksum = isal_zlib.crc32(content, isal_zlib.crc32(kind))
    return [struct.pack(">I", len(content)), kind, content, struct.pack(">I", checksum)]

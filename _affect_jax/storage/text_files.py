"""Reads a text file of any size: UTF-8, or UTF-16 with its byte-order mark."""

import io
from collections.abc import Iterator
from pathlib import Path

import webencodings

from _affect_jax.errors import InputError
from _affect_jax.storage.files import StrPath

BLOCK_BYTES = 1 << 23


def read_text_blocks(
    path: StrPath, block_bytes: int | None = None, errors: str = "strict"
) -> Iterator[str]:
    """Yields whole lines, about `block_bytes` at a time. Every line end becomes a line feed."""
    decoder = webencodings.IncrementalDecoder("utf-8", errors=errors)
    newlines = io.IncrementalNewlineDecoder(decoder, translate=True)
    unfinished = ""
    try:
        with Path(path).open("rb") as file:
            while data := file.read(block_bytes or BLOCK_BYTES):
                text = unfinished + newlines.decode(data)
                end = text.rfind("\n") + 1
                unfinished = text[end:]
                if end:
                    yield text[:end]
        if last := unfinished + newlines.decode(b"", final=True):
            yield last
    except UnicodeDecodeError as error:
        raise InputError(f'{path}: is not UTF-8 or UTF-16 text. Save it as "CSV UTF-8"') from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from error


def read_text(path: StrPath) -> str:
    """The whole file."""
    return "".join(read_text_blocks(path))

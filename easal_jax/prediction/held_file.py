"""An output between its making and the commit that puts it in place."""

import hashlib
import os
from pathlib import Path

from _affect_jax.storage.files import discard_partial, naming_failure, partial_path
from _affect_jax.storage.windows import remove_patiently, replace_patiently


class HeldFile:
    """It waits in memory, and once it is staged, as a hidden file beside its place.

    Attributes:
        path: Its place.
        sha256: Of its content.
    """

    def __init__(self, path: Path, content: bytes) -> None:
        self.path = path
        self.sha256 = hashlib.sha256(content).hexdigest()
        self._content = content
        self._partial: Path | None = None

    @property
    def bytes_in_memory(self) -> int:
        return len(self._content)

    def stage(self) -> None:
        """Moves it from memory to disk, unless it is there."""
        if self._partial:
            return
        self._target = Path(os.path.realpath(self.path))
        self._partial = partial_path(self._target)
        with naming_failure(self.path):
            self._target.parent.mkdir(parents=True, exist_ok=True)
            self._partial.write_bytes(self._content)
        self._content = b""

    def remove_earlier(self) -> None:
        """Removes the file that it is to replace. It must be staged."""
        remove_patiently(self._target)

    def publish(self) -> None:
        """Puts it in its place. It must be staged."""
        assert self._partial
        with naming_failure(self.path):
            replace_patiently(self._partial, self._target)

    def discard(self) -> None:
        """Leaves no hidden file."""
        if self._partial:
            discard_partial(self._partial)

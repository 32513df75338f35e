"""Tunes the whole process for a command. The libraries never do, since they are guests in it."""

import atexit
import errno
import gc
import io
import os
import signal
import socket
import sys
import threading
import time
import warnings
from typing import Any, TextIO

from _affect_jax.running.cli import EXIT_INTERRUPTED
from _affect_jax.storage.files import discard_all_partials
from _affect_jax.storage.program_cache import program_folder

_SECONDS_TO_UNWIND = 1.2


def tune_process() -> None:
    """Call it before JAX is imported."""
    sys.stdout = _forgiving(sys.stdout)
    sys.stderr = _forgiving(sys.stderr)
    _keep_compiled_programs()
    _heed_interrupts_promptly()
    # Importing JAX makes many lasting objects. Searching them for garbage, on the way in and
    # again at exit, would be a quarter of the time that a small job takes.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Pillow remarks on large images, for which we have a limit of our own, and on damaged EXIF,
    # which leaves the pixels right. Neither remark names a file.
    warnings.filterwarnings("ignore", module=r"PIL\.")


def _keep_compiled_programs() -> None:
    """Turns on JAX's persistent cache, in the folder that the user gave JAX if there is one."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        try:
            folder = program_folder("compiled")
        except OSError:  # A read-only home, as on some compute nodes, only costs time.
            return
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def _heed_interrupts_promptly() -> None:
    """Python acts on Ctrl-C only between calls of compiled code, and one can last a minute."""
    signals, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    signal.set_wakeup_fd(wakeup.detach(), warn_on_full_buffer=False)
    threading.Thread(target=_end_after_interrupt, args=(signals,), daemon=True).start()


def _end_after_interrupt(signals: socket.socket) -> None:
    with signals:
        while numbers := signals.recv(16):
            # A command with a handler of its own, such as the game's server, takes its time.
            is_unhandled = signal.getsignal(signal.SIGINT) is signal.default_int_handler
            if signal.SIGINT in numbers and is_unhandled:
                time.sleep(_SECONDS_TO_UNWIND)
                discard_all_partials()
                sys.stderr.write("interrupted\n")
                os._exit(EXIT_INTERRUPTED)


class _Outlet(io.FileIO):
    """A pipe whose reader may leave, as `| head` does, without stopping the work."""

    _has_failed = False

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            has_left = error.errno in (errno.EPIPE, errno.EINVAL)  # The second is Windows' code.
            # A full disk is reported once, and not again when Python flushes at its exit.
            if has_left or self._has_failed:
                return len(data)
            self._has_failed = True
            raise


def _forgiving(stream: TextIO | Any) -> TextIO | Any:
    """The same stream, but neither a closed pipe nor a name outside its encoding is an error."""
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    if stream.isatty():
        stream.reconfigure(errors="backslashreplace")
        return stream
    outlet = io.BufferedWriter(_Outlet(stream.fileno(), "w", closefd=False))
    # Windows would save a printed table in its code page, which lacks most alphabets.
    in_code_page = sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ
    encoding = "utf-8" if in_code_page else stream.encoding
    return io.TextIOWrapper(outlet, encoding, "backslashreplace", line_buffering=True)

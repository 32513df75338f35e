"""Times a whole process, and takes its peak memory and its processor time."""

import subprocess
import sys
from typing import Any, NamedTuple

# A child's peak memory starts at its parent's, so a small process in between launches it.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[2:], stdout=subprocess.DEVNULL, timeout=float(sys.argv[1]))
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_maxrss, used.ru_utime + used.ru_stime)
sys.exit(status)
"""


class Usage(NamedTuple):
    seconds: float
    gigabytes: float
    cpu_seconds: float


def measure(*command: object, timeout: float = 3600, **options: Any) -> Usage:
    """Raises `RuntimeError`, with the end of its errors, if it fails. `options` are `Popen`'s."""
    launcher = [sys.executable, "-S", "-c", _LAUNCHER, str(timeout), *map(str, command)]
    done = subprocess.run(launcher, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:].strip() or f"exit status {done.returncode}")
    seconds, peak, cpu_seconds = map(float, done.stdout.split())
    return Usage(seconds, peak * (1e-9 if sys.platform == "darwin" else 1024e-9), cpu_seconds)

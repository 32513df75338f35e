"""The one exception for users' mistakes."""

from collections.abc import Sequence


class InputError(ValueError):
    """Bad input. The message names the file, the place and the cause; commands print only it."""


def name_some(names: Sequence[object], most: int = 5) -> str:
    """Lists the first few of `names` for a message, and counts the rest."""
    listed = ", ".join(str(name) for name in names[:most])
    return listed if len(names) <= most else f"{listed} and {len(names) - most:,} more"

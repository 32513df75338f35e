"""Limits on size and rate. Those on an address leave room for a lecture hall behind it."""

import functools
import time
from collections.abc import Callable

MAX_MESSAGE_BYTES = 16_384
MAX_CONNECTIONS = 5_000
MAX_CONNECTIONS_AN_ADDRESS = 2_000
HELLO_SECONDS = 30
# Each is a burst, and then so many a second.
MESSAGES_A_CONNECTION = (100, 20.0)
CONNECTIONS_AN_ADDRESS = (5_000, 100.0)
NEW_PLAYERS_AN_ADDRESS = (1_000, 0.5)
_ADDRESSES_REMEMBERED = 50_000


class Allowance:
    """A token bucket."""

    def __init__(self, burst: int, rate: float) -> None:
        self._burst, self._rate = burst, rate
        self._left, self._since = float(burst), time.monotonic()

    def spend(self) -> bool:
        """Takes one, if there is one to take."""
        now = time.monotonic()
        self._left = min(self._burst, self._left + (now - self._since) * self._rate)
        self._since = now
        if self._left < 1:
            return False
        self._left -= 1
        return True


def by_address(burst: int, rate: float) -> Callable[[str], Allowance]:
    """Finds each address's own allowance. Addresses are kept in memory only."""
    return functools.lru_cache(_ADDRESSES_REMEMBERED)(lambda _: Allowance(burst, rate))

"""The server's event loop. Python's own for Windows is upset by connections that are cut."""

import asyncio
import socket
import sys
from typing import Any

if sys.platform == "win32":
    _CLIENT_HAS_GONE = (59, 64, 1236, 10053, 10054, 10057)  # Windows' codes for a cut connection.
    _SECONDS_BEFORE_ACCEPTING_AGAIN = 0.05

    class _PatientProactor(asyncio.IocpProactor):
        """Python's stops listening for good if a client goes before it has been accepted."""

        def accept(self, listener: socket.socket) -> Any:
            return asyncio.ensure_future(self._next_client(listener))

        async def _next_client(self, listener: socket.socket) -> Any:
            while True:
                try:
                    return await super().accept(listener)
                except OSError:
                    if listener.fileno() == -1:  # The server is stopping.
                        raise
                await asyncio.sleep(_SECONDS_BEFORE_ACCEPTING_AGAIN)

    def _report(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        if getattr(context.get("exception"), "winerror", None) not in _CLIENT_HAS_GONE:
            loop.default_exception_handler(context)

    def new_event_loop() -> asyncio.AbstractEventLoop:
        """One that neither stops listening nor prints a traceback when a player drops out."""
        loop = asyncio.ProactorEventLoop(_PatientProactor())
        loop.set_exception_handler(_report)
        return loop

else:
    new_event_loop = asyncio.new_event_loop

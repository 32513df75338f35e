"""The event loop for Windows, with Python's classes for that system acted out."""

import asyncio
import runpy
import socket
import sys

import pytest

from bt_jax.game import event_loop


def test_a_client_that_goes_before_it_is_accepted_does_not_end_the_listening(monkeypatch):
    arrivals = [OSError(22, "gone"), OSError(22, "gone"), "a player", OSError(9, "closed")]

    class Proactor:
        async def accept(self, listener):
            if isinstance(arrival := arrivals.pop(0), OSError):
                raise arrival
            return arrival

    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        windows.setattr(asyncio, "IocpProactor", Proactor, raising=False)
        proactor = runpy.run_path(event_loop.__file__)["_PatientProactor"]()

    async def listen():
        with socket.socket() as listener:
            assert await proactor.accept(listener) == "a player"
        with pytest.raises(OSError, match="closed"):
            await proactor.accept(listener)

    asyncio.run(listen())

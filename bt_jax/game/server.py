"""The ASGI application, and `serve`, which runs it."""

import asyncio
import contextlib
import secrets
import signal
import socket
import sys
import threading
import urllib.parse
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import PurePath

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route, WebSocketRoute

from _affect_jax.errors import InputError
from _affect_jax.storage.files import StrPath
from bt_jax.game import limits, views
from bt_jax.game.chores import CHORES
from bt_jax.game.event_loop import new_event_loop
from bt_jax.game.game import Game
from bt_jax.game.opening import OpenStudy, open_study
from bt_jax.game.progress import progress
from bt_jax.game.sockets import SocketEndpoint
from bt_jax.game.study_file import StudySettings
from bt_jax.game.texts import STATIC

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",  # The address may hold a Prolific ID.
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
    "Cache-Control": "no-cache",
}
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".json": "application/json",
    ".svg": "image/svg+xml",
}
_PAGES = {"/": "index.html", "/live": "live.html"}


def create_app(opened: OpenStudy, public_host: str, on_start: Callable[[], object]) -> Starlette:
    """The game of an open study. Its links are relative, so it works under any path."""
    game = Game(opened)
    # Requests only ever look up a name in these two, and never make a path.
    files = {file.name: file.read_bytes() for file in STATIC.iterdir() if file.is_file()}
    pictures = {path.name: path for path in opened.pictures.values()}

    async def static(request: Request) -> Response:
        name = request.path_params.get("name") or _PAGES[request.scope["path"]]
        if name not in files:
            return Response(status_code=404)
        return Response(files[name], 200, _HEADERS, _MEDIA_TYPES.get(PurePath(name).suffix))

    async def picture(request: Request) -> Response:
        if not (path := pictures.get(request.path_params["name"])):
            return Response(status_code=404)
        headers = _HEADERS | {"Cache-Control": "private, max-age=86400, immutable"}
        return Response(await asyncio.to_thread(path.read_bytes), 200, headers, "image/jpeg")

    async def setup(request: Request) -> Response:
        """The texts, for a page that is turned away or cannot connect."""
        language = game.study.known_language(request.query_params.get("lang"))
        return JSONResponse(views.setup(game.study, language), headers=_HEADERS)

    async def live_data(request: Request) -> Response:
        given, query = request.headers.get("x-token", ""), request.query_params
        if not secrets.compare_digest(given.encode(), opened.token.encode()):
            return Response(status_code=403)
        page = int(text[:9]) if (text := query.get("page", "")).isdecimal() else 0
        data = progress(game, query.get("condition", ""), page, query.get("search", ""))
        return JSONResponse(data, headers=_HEADERS | {"Cache-Control": "no-store"})

    @contextlib.asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        chores = [asyncio.create_task(chore(game)) for chore in CHORES]
        on_start()
        yield
        for chore in chores:
            chore.cancel()
        await asyncio.wait(chores)
        await game.close()

    routes = [
        *(Route(path, static) for path in (*_PAGES, "/static/{name}")),
        Route("/pictures/{name}", picture),
        Route("/setup.json", setup),
        Route("/live/", RedirectResponse("../live")),
        Route("/live.json", live_data),
        WebSocketRoute("/socket", SocketEndpoint(game, public_host).serve),
    ]
    app = Starlette(routes=routes, lifespan=lifespan)
    app.router.redirect_slashes = False  # It knows nothing of a proxy's path.
    return app


def serve(
    image_dir: StrPath,
    db: StrPath,
    study: StudySettings | None = None,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    public_url: str | None = None,
    on_ready: Callable[[str, OpenStudy], None] | None = None,
) -> None:
    """Runs the game until the process is interrupted or terminated.

    Args:
        image_dir: A folder of images, with or without subfolders.
        db: The study's SQLite file. It is created, or else resumed.
        study: From `read_study`. By default, the settings that `db` was last served with.
        host, port: Where to listen. Port 0 is any free one.
        public_url: The address that players use, if a proxy does not pass on its host.
        on_ready: Called with the players' link and the study, just before play starts.
    """
    public = urllib.parse.urlsplit(public_url or "")
    if public_url and not (public.scheme in ("http", "https") and public.netloc):
        raise InputError(f"the public URL {public_url!r} must start with https:// or http://")
    with (
        _allowing_many_sockets(),
        _listen(host, port) as listener,
        open_study(image_dir, db, study) as opened,
    ):
        link = (public_url or _own_url(host, listener.getsockname()[1])).rstrip("/") + "/"
        with _returning_on_signals(), asyncio.Runner(loop_factory=new_event_loop) as runner:
            runner.run(
                _run(opened, listener, public.netloc, lambda: on_ready and on_ready(link, opened))
            )


async def _run(
    opened: OpenStudy, listener: socket.socket, public_host: str, on_start: Callable[[], object]
) -> None:
    config = uvicorn.Config(
        create_app(opened, public_host, on_start),
        ws="websockets-sansio",
        ws_max_size=limits.MAX_MESSAGE_BYTES,
        ws_ping_interval=5,
        ws_ping_timeout=15,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=5,
        log_config=None,  # Uvicorn's own would close the caller's logging handlers.
        log_level="warning",
        access_log=False,  # It would pair addresses with Prolific IDs.
        server_header=False,
    )
    await uvicorn.Server(config).serve([listener])


def _own_url(host: str, port: int) -> str:
    name = socket.gethostname() if host in ("0.0.0.0", "::") else host
    return f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}"


@contextlib.contextmanager
def _returning_on_signals() -> Iterator[None]:
    """Uvicorn raises a signal again once it has stopped, with the database yet to be closed."""
    with contextlib.ExitStack() as stack, contextlib.suppress(KeyboardInterrupt):
        if threading.current_thread() is threading.main_thread():
            usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, usual)
        yield


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from error
    # Connections inherit this. Without it, a second small message waits 40 ms for the first's ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextlib.contextmanager
def _allowing_many_sockets() -> Iterator[None]:
    """The usual limit of 256 or 1,024 open files is too few for a large study."""
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            import resource

            soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
            stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
            with contextlib.suppress(ValueError):
                wanted = 2 * limits.MAX_CONNECTIONS
                wanted = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
                resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
        yield

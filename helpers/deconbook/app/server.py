"""Serve the page on this machine, to this machine's own pages only."""

import logging
import signal
import socket
import tempfile
import webbrowser
from contextlib import suppress
from threading import Thread

import uvicorn
from shiny import App
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from deconbook.app.layout import layout
from deconbook.app.session import session
from deconbook.app.workspace import MOST_BYTES, TOO_LARGE
from deconbook.core.errors import InputError

log = logging.getLogger("deconbook")
_ADDRESS = "127.0.0.1"
_POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data:; frame-ancestors 'self'"


def serve(port: int) -> None:
    """Open the page in the browser, and serve it until interrupted. Port 0 stands for any free one."""
    try:
        listener = socket.create_server((_ADDRESS, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"The port {port} cannot be used ({error}). Choose another --port.") from None
    port = listener.getsockname()[1]
    app = guarded(App(layout(), session), port)
    address = f"http://{_ADDRESS}:{port}/"
    log.info("The app is at %s\nPress Ctrl+C to stop it.", address)
    Thread(target=webbrowser.open, args=[address], daemon=True).start()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="deconbook-app-") as folder, suppress(KeyboardInterrupt):
        # Shiny's uploads go here too, so they are removed with it.
        tempfile.tempdir = folder
        uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)).run([listener])


def guarded(app: ASGIApp, port: int) -> ASGIApp:
    """Refuse requests from other sites and uploads past the limit, and let the page load nothing from elsewhere."""
    hosts = {f"{name}:{port}".removesuffix(":80") for name in (_ADDRESS, "localhost")}

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = _POLICY
            await send(message)

        refusal = None if scope["type"] == "lifespan" else _refusal(Headers(scope=scope), hosts)
        if refusal is None:
            await app(scope, receive, send_with_policy)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await refusal(scope, receive, send)

    return guard


def _refusal(headers: Headers, hosts: set[str]) -> PlainTextResponse | None:
    host = headers.get("host")
    if host not in hosts or headers.get("origin") not in (None, f"http://{host}"):
        return PlainTextResponse("The app answers only its own page.", 403)
    if "transfer-encoding" in headers:
        return PlainTextResponse("An upload must state its length.", 411)
    if int(headers.get("content-length", 0)) > MOST_BYTES:
        return PlainTextResponse(TOO_LARGE, 413)
    return None

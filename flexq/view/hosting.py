"""Runs a Flask application for one person: on loopback, under a secret path, within bounds."""

import ipaddress
import logging
import mimetypes
import secrets
import socket
import sys
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flexq.errors import FileError, FlexqError

try:
    import flask
    import waitress
    from werkzeug.exceptions import HTTPException
except ImportError as error:
    raise FlexqError("this needs the serve extra: pip install 'flexq[serve]'") from error

LOOPBACK = "127.0.0.1"
RESPONSES = 64
"""How many are sent at once. A paused player keeps one; further requests wait their turn."""

_EXPOSED = "flexq: other machines can connect, and nothing is encrypted; share it behind TLS"
_COMMON = Path(__file__).parent / "static"
_BOUNDS = {
    "threads": RESPONSES,
    "connection_limit": 4 * RESPONSES,  # a browser keeps several idle ones
    "channel_timeout": 30,
    "max_request_header_size": 1 << 15,
    "max_request_body_size": 1 << 16,
    # A response waits here for a slow client, far below the size at which it would go to disk.
    "outbuf_high_watermark": 1 << 18,
    "outbuf_overflow": 1 << 40,
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; "
    "media-src 'self' blob:; object-src 'none'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",  # the address is the key
    "Cache-Control": "no-store",  # recordings stay out of the caches of browsers and proxies
}


class Running(NamedTuple):
    """A server at `url`, which runs on `thread`."""

    url: str
    server: Any
    thread: threading.Thread


def application(name: str, under: str = "") -> flask.Flask:
    """An application with `static/` beside the module `name`, and the shared files in `common/`.

    Both lie `under` a path. Errors are plain text.
    """
    app = flask.Flask(name, f"{under}/static")
    mimetypes.add_type("text/javascript", ".js")  # some systems say text/plain, which will not run
    app.url_map.merge_slashes = False
    app.register_blueprint(flask.Blueprint("common", __name__, _COMMON, f"{under}/common"))

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> flask.Response:
        response = _plain(error.description or error.name, error.code or 500)
        response.headers.update([h for h in error.get_headers() if h[0] != "Content-Type"])
        return response

    return app


def start(app: WSGIApplication, host: str = LOOPBACK, port: int = 0) -> Running:
    """Serve `app` in the background, under a new token. Port 0 takes a free one."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise FileError(f"cannot listen on {host}, port {port}: {error}") from error
    bound, port, *_ = listener.getsockname()
    token = secrets.token_hex(16)
    logging.getLogger("waitress").setLevel(logging.ERROR)  # it warns of every request that waits
    guarded = _guarded(app, token, _is_loopback(bound))
    server = waitress.create_server(
        guarded, sockets=[listener], ident="flexq", log_socket_errors=False, **_BOUNDS
    )
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    host = socket.gethostname() if ipaddress.ip_address(bound).is_unspecified else bound
    return Running(f"http://{f'[{host}]' if ':' in host else host}:{port}/{token}/", server, thread)


def serve(
    app: WSGIApplication,
    host: str = LOOPBACK,
    port: int = 0,
    ready: Callable[[str], object] | None = None,
) -> None:
    """Print the address on standard output, tell it to `ready`, and serve until Ctrl-C.

    It warns if the address is not loopback.
    """
    try:
        running = start(app, host, port)
        print(running.url, flush=True)
        if not _names_loopback(urlsplit(running.url).netloc):
            print(_EXPOSED, file=sys.stderr)
        if ready is not None:
            ready(running.url)
        while running.thread.is_alive():
            running.thread.join(1)  # on Windows, Ctrl-C cannot end a wait without a limit
    except KeyboardInterrupt:
        logging.disable()  # responses under way fail as the process ends


def _guarded(app: WSGIApplication, token: str, on_loopback: bool) -> WSGIApplication:
    """`app` under /TOKEN/, with the headers that every response must have."""

    def route(environ: WSGIEnvironment) -> WSGIApplication:
        first, slash, rest = environ["PATH_INFO"].removeprefix("/").partition("/")
        if not secrets.compare_digest(first.encode("latin-1"), token.encode()):
            return _plain("Not found. Use the whole address that flexq printed.", 404)
        # A site that points its own name at this machine would otherwise count as our page.
        if on_loopback and not _names_loopback(environ.get("HTTP_HOST", "localhost")):
            return _plain("Not this host. A proxy must send localhost as the Host header.", 421)
        if not slash:
            return flask.redirect(f"{token}/")
        environ["SCRIPT_NAME"], environ["PATH_INFO"] = f"/{token}", f"/{rest}"
        return app

    def guarded(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        def respond(status: str, headers: list[tuple[str, str]], error: Any = None) -> Any:
            kept = [(name, value) for name, value in headers if name not in _HEADERS]
            return start_response(status, [*kept, *_HEADERS.items()], error)

        return route(environ)(environ, respond)

    return guarded


def _plain(text: str, status: int) -> flask.Response:
    return flask.Response(f"{text}\n".encode(errors="replace"), status, mimetype="text/plain")


def _names_loopback(host: str) -> bool:
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    return name.lower() == "localhost" or _is_loopback(name)


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False

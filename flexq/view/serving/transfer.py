"""Sends a seekable file over HTTP, whole or by range."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any
from urllib.parse import quote

import flask

from flexq.errors import FlexqError

_FIRST_BYTES, _MOST_BYTES = 1 << 12, 1 << 18


def send(
    file: Any, stack: ExitStack, version: str, failed: Callable[[FlexqError], object]
) -> flask.Response:
    """The response to the present request, which takes over `stack` and closes it when it ends.

    `version` changes whenever the bytes do. An error in the first bytes is raised. A later one is
    told to `failed`, and breaks off the connection short of the length that was announced.

    Flask's `send_file` would read past the end of a range, and do so on the server's main thread.
    """
    size = file.seek(0, os.SEEK_END)
    response = flask.Response()
    response.content_length = size
    response.set_etag(version)
    response.make_conditional(flask.request, accept_ranges=True, complete_length=size)
    if flask.request.method != "HEAD" and response.status_code in (200, 206):
        start, stop = response.content_range.start or 0, response.content_range.stop or size
        file.seek(start)
        response.response = _pieces(file, file.read(min(stop - start, _FIRST_BYTES)), stop, failed)
    response.call_on_close(stack.pop_all().close)
    return response


def _pieces(
    file: Any, first: bytes, stop: int, failed: Callable[[FlexqError], object]
) -> Iterator[bytes]:
    """Pieces grow, for speed. They shrink again at damage, so that all before it is sent."""
    yield first
    size, most = _FIRST_BYTES, _MOST_BYTES
    while left := stop - file.tell():
        size = min(2 * size, most)
        try:
            piece = file.read(min(left, size))
        except FlexqError as error:
            if size <= _FIRST_BYTES:
                failed(error)
                return
            most = size // 2
            continue
        if not piece:  # the file has been cut short meanwhile
            return
        yield piece


def as_download(response: flask.Response, name: str) -> flask.Response:
    """Have browsers save `response` as `name`, and never show it."""
    plain = re.sub(r"[^\w .,()+-]", "_", name, flags=re.ASCII)
    exact = quote(name, safe="", errors="replace")
    response.headers["Content-Disposition"] = (
        f"attachment; filename=\"{plain}\"; filename*=UTF-8''{exact}"
    )
    response.content_type = "application/octet-stream"
    return response

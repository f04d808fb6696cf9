"""The addresses of `flexq serve`.

    FOLDER/?list        rows for the page: find, and page or the name that it is at
    NAME                a file, or a stream's WAV
    NAME?about          a stream's facts
    NAME?format=flac    a range to download: start, end, channel
    NAME?play           16-bit audio for the page: start, end, channel
    NAME?damage         how far that audio is intact: start
    NAME?spectrogram    levels: start, end, channel, columns

The page's own files lie under a hidden name, which nothing in a tree can have.
"""

import io
import math
import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote_to_bytes

import flask
from flask import abort, request
from werkzeug.routing import PathConverter

from flexq.errors import AudioError, FlexqError, UsageError
from flexq.files.audio.pcm import CODINGS
from flexq.files.convert import decode_file
from flexq.files.describe import StreamInfo, stream_info
from flexq.files.stream_file import StreamFile
from flexq.view import hosting
from flexq.view.serving import sound
from flexq.view.serving.catalogue import Catalogue, address, cause, readable, tags_of
from flexq.view.serving.transfer import as_download, send
from flexq.view.tree import Entry, Tree
from flexq.view.warming import warm_up
from flexq.view.wav_file import open_wav

DOWNLOAD_BYTES = 1 << 27
"""The most that a range to download may take as WAV, as it is made in memory."""

_FORMATS = ("wav", "flac", "mp3")
_AT_ONCE = 2  # of downloads, and of spectrograms
_PATIENCE_SECONDS = 30
_MOST_COLUMNS = 2048
_RELEASE = version("flexq")


class _AnyName(PathConverter):
    regex = "(?s:.+)"  # a name may hold a line break
    part_isolating = False


def site(path: Path, warn: Callable[[str], None]) -> flask.Flask:
    """The application that serves `path`. What goes wrong with a stream is told to `warn`."""
    app, answers = hosting.application(__name__, under="/.flexq"), _Answers(path, warn)
    app.url_map.converters["any_name"] = _AnyName
    app.add_url_rule("/", "top", answers.answer)
    app.add_url_rule("/<any_name:_>", "name", answers.answer)
    return app


class _Answers:
    def __init__(self, path: Path, warn: Callable[[str], None]) -> None:
        self._tree = Tree(path, confined=True)
        warm_up(self._tree)
        self._catalogue = Catalogue(self._tree)
        self._warn = lru_cache(1024)(warn)  # once, though players try again and again
        self._downloads, self._drawings = (threading.Semaphore(_AT_ONCE) for _ in range(2))
        self._sending: set[object] = set()

    def answer(self, _: str = "") -> Any:
        # Werkzeug's own form of the path has lost the bytes that are not UTF-8.
        name = os.fsdecode(request.environ["PATH_INFO"].encode("latin-1")).strip("/")
        try:
            entry = self._tree.find(name)
            if entry.kind == "folder":
                return self._folder(name and f"{name}/")
            with ExitStack() as stack:
                file = stack.enter_context(self._tree.open(entry))
                if entry.kind == "stream":
                    return self._stream(entry, file, stack)
                return as_download(self._send(file, file, stack), readable(entry.name))
        except PermissionError:
            abort(403, "The server may not read this.")
        except OSError:
            abort(404, "There is no such file or folder.")
        except (UsageError, AudioError) as error:
            abort(400, cause(error, entry).removeprefix("data: "))
        except FlexqError as error:
            self._warn(str(error))
            abort(500, cause(error, entry))

    def _folder(self, name: str) -> Any:
        if "list" in request.args:
            words, page = request.args.get("find", ""), int(_number("page", default=1))
            at = os.fsdecode(unquote_to_bytes(request.args.get("at", "")))
            return self._catalogue.part(name, words, page, at)
        if request.path != "/":
            return flask.redirect(f"./{'../' * (request.path.count('/') - 1)}#{address(name)}")
        return flask.current_app.send_static_file("index.html")

    def _stream(self, entry: Entry, file: BinaryIO, stack: ExitStack) -> Any:
        if not request.args.keys() & {"about", "damage", "format", "play", "spectrogram"}:
            jobs = 1 if self._sending else None  # threads take memory, so one reader has them
            self._sending.add(file)
            stack.callback(self._sending.remove, file)
            return self._send(stack.enter_context(open_wav(file, jobs=jobs)), file, stack)
        about = stream_info(file)
        if "about" in request.args:
            return _facts(entry, about)
        start, channel = _number("start", about.duration), int(_number("channel", about.channels))
        if "damage" in request.args:
            return sound.next_damage(file, start)
        end = min(_number("end", default=about.duration), about.duration)
        if end <= start:
            abort(400, "A range must end after it starts.")
        if "play" in request.args:
            playable = stack.enter_context(sound.Playable(file, start, end, channel))
            return self._send(playable, file, stack)
        if "format" in request.args:
            _require_short(end - start, _longest_download(about))
            _take_turn(self._downloads, stack)
            return self._download(entry, file, stack, start, end, channel)
        _require_short(end - start, sound.longest_view(about.rate, about.channels))
        _take_turn(self._drawings, stack)
        first, stop = round(start * about.rate), round(end * about.rate)
        columns = max(int(_number("columns", _MOST_COLUMNS)), 1)
        with StreamFile(file) as stream:
            levels = sound.spectrogram(stream, first, stop, channel, columns)
        return flask.Response(levels, mimetype="application/octet-stream")

    def _download(
        self, entry: Entry, file: BinaryIO, stack: ExitStack, start: float, end: float, channel: int
    ) -> flask.Response:
        format, made = request.args["format"], io.BytesIO()
        if format not in _FORMATS:
            abort(400, f"The format must be one of {', '.join(_FORMATS)}.")
        options = {"format": format, "start": start, "duration": end - start}
        decode_file(file, made, options | ({"channel": channel} if channel else {}))
        name = f"{readable(entry.name).removesuffix('.wav')} {start:.2f}-{end:.2f}.{format}"
        return as_download(self._send(made, file, stack), name)

    def _send(self, content: Any, source: BinaryIO, stack: ExitStack) -> flask.Response:
        status = os.fstat(source.fileno())
        state = f"{_RELEASE}-{status.st_size:x}-{status.st_mtime_ns:x}-{status.st_ctime_ns:x}"
        response = send(content, stack, state, lambda error: self._warn(str(error)))
        response.content_type = "audio/wav"
        response.last_modified = datetime.fromtimestamp(status.st_mtime, UTC)
        return response


def _facts(entry: Entry, about: StreamInfo) -> dict[str, Any]:
    names = "mode", "rate", "channels", "sample_format", "duration", "size", "bitrate"
    return {name: getattr(about, name) for name in names} | {
        "name": readable(entry.name),
        "tags": list(tags_of(about).items()),
        "longest_view": sound.longest_view(about.rate, about.channels),
        "longest_download": _longest_download(about),
    }


def _longest_download(about: StreamInfo) -> float:
    return DOWNLOAD_BYTES / (about.rate * about.channels * CODINGS[about.sample_format].width)


def _number(name: str, most: float = 2.0**53, default: float = 0) -> float:
    """A parameter of the request, from 0 to `most`."""
    try:
        value = float(request.args.get(name, default))
    except ValueError:
        value = math.nan
    if not 0 <= value <= most:
        abort(400, f"The parameter {name} must be a number from 0 to {most:g}.")
    return value


def _require_short(seconds: float, most: float) -> None:
    if seconds > most + 1e-3:
        abort(400, f"A range of this recording may last {math.floor(most)} s at most.")


def _take_turn(turns: threading.Semaphore, stack: ExitStack) -> None:
    if not turns.acquire(timeout=_PATIENCE_SECONDS):
        abort(503, "The server is busy. Try again in a moment.")
    stack.callback(turns.release)

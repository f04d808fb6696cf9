"""What the page lists: a folder or the results of a search, a part at a time."""

import os
import time
import unicodedata
from pathlib import Path
from typing import Any
from urllib.parse import quote

from flexq.errors import FlexqError
from flexq.files.describe import StreamInfo, stream_info
from flexq.view.tree import Entry, Tree

ROWS = 200
"""In one answer. Only these streams are opened for a listing."""

_PATIENCE_SECONDS = 1.0  # for reading tags, in one search
_SEARCHED_CHARACTERS = 10_000  # of one stream's tags
_ROW_TAGS, _ROW_CHARACTERS = 4, 120


class Catalogue:
    """It keeps the tags that searches have read, until their file changes."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._tags: dict[str, tuple[tuple[int, ...], str]] = {}

    def part(self, folder: str, words: str, page: int, at: str) -> dict[str, Any]:
        """A page of rows, from 1 on: of `folder`, or of all under it that has all the `words`.

        If one is named `at`, its page is given instead.
        `unread` counts the streams whose tags there was no time for. Asking again reads more.
        """
        if words.split():
            found, unread = self._search(folder, _folded(words).split())
        else:
            found, unread = [("", entry) for entry in self._tree.listing(folder)], 0
        page = next((n // ROWS + 1 for n, (_, entry) in enumerate(found) if entry.name == at), page)
        return {
            "page": page,
            "top": readable(self._tree.name),
            "rows": [self._row(folder, *match) for match in found[(page - 1) * ROWS : page * ROWS]],
            "total": len(found),
            "pages": -(-len(found) // ROWS),
            "unread": unread,
        }

    def _search(self, folder: str, words: list[str]) -> tuple[list[tuple[str, Entry]], int]:
        found, unread, patience = [], 0, _PATIENCE_SECONDS
        for way, entry in self._tree.walk(folder):
            name = _folded(way + entry.name)
            missing = [word for word in words if word not in name]
            if missing and entry.kind == "stream":
                known, tags = self._tags.get(entry.path, (None, ""))
                if known is None or known != _state(entry):
                    if patience <= 0:
                        unread += 1
                        continue
                    began, state, tags = time.monotonic(), _state(entry), self._read_tags(entry)
                    self._tags[entry.path] = state, tags
                    patience -= time.monotonic() - began
                missing = [word for word in missing if word not in tags]
            if not missing:
                found.append((way, entry))
        return found, unread

    def _read_tags(self, entry: Entry) -> str:
        try:
            with self._tree.open(entry) as file:
                tags = tags_of(stream_info(file))
        except OSError, FlexqError:  # it can still be found by name, and its row says what is wrong
            return ""
        short_first = sorted(tags.items(), key=lambda tag: len(tag[1]))
        text = "".join(f"\n{name}={value}" for name, value in short_first)
        return _folded(text[:_SEARCHED_CHARACTERS])

    def _row(self, folder: str, way: str, entry: Entry) -> dict[str, Any]:
        url = address(f"{folder}{way}{entry.name}{'/' if entry.kind == 'folder' else ''}")
        row: dict[str, Any] = {"name": readable(entry.name), "way": readable(way), "url": url}
        try:
            if entry.kind == "stream":
                with self._tree.open(entry) as file:
                    about = stream_info(file)
                tags = list(tags_of(about).items())[:_ROW_TAGS]
                row["tags"] = [[text[:_ROW_CHARACTERS] for text in tag] for tag in tags]
                row |= {"duration": about.duration, "size": about.size}
            elif entry.kind == "file":
                row["size"] = Path(entry.path).stat().st_size
        except (OSError, FlexqError) as error:
            row["error"] = cause(error, entry)
        return row | {"kind": entry.kind}


def tags_of(about: StreamInfo) -> dict[str, str]:
    """A stream's tags, and the fields in which its recorder wrote text."""
    fields = about.tags | (about.bext | about.guano | about.tags)
    return {
        readable(name): readable(text) for name, text in fields.items() if isinstance(text, str)
    }


def address(name: str) -> str:
    """A name as part of a URL. One that is not UTF-8 keeps its bytes."""
    return quote(os.fsencode(name))


def readable(text: str) -> str:
    """`text` with U+FFFD for each byte that is not UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def cause(error: Exception, entry: Entry) -> str:
    """An error's message, which must not tell a visitor where the folder lies."""
    message = error.strerror if isinstance(error, OSError) else str(error)
    return readable((message or "").removeprefix(f"{entry.path}: "))


def _state(entry: Entry) -> tuple[int, ...]:
    try:
        status = os.stat(entry.path)  # noqa: PTH116  # a Path would double the time of a search
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_ctime_ns


def _folded(text: str) -> str:
    """Without case and accents, so that "ete" finds "Été" however a disk spells it."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text).casefold()
    return "".join(letter for letter in letters if not "\u0300" <= letter <= "\u036f")

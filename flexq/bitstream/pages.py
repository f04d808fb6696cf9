"""Reads a file in few requests and few bytes, as each may cross a network."""

from typing import BinaryIO

PAGE = 1 << 12
_KEPT_PAGES = 64


class Pages:
    """The `size` bytes of `file` from `origin` on. It keeps the pages that were used last."""

    def __init__(self, file: BinaryIO, origin: int, size: int) -> None:
        self._file, self._origin, self._size = file, origin, size
        self._kept: dict[int, bytes] = {}

    def read(self, start: int, size: int) -> bytes:
        """Up to `size` bytes from `start` on. Those that are not kept come in one request."""
        stop = min(start + size, self._size)
        if stop <= start:
            return b""
        numbers, kept = range(start // PAGE, -(-stop // PAGE)), self._kept
        if missing := [number for number in numbers if number not in kept]:
            data = self._fetch(missing[0] * PAGE, min((missing[-1] + 1) * PAGE, self._size))
            for number in missing:
                at = (number - missing[0]) * PAGE
                kept[number] = data[at : at + PAGE]
        pages = [kept.pop(number) for number in numbers]
        kept.update(zip(numbers[-_KEPT_PAGES:], pages[-_KEPT_PAGES:], strict=True))
        while len(kept) > _KEPT_PAGES:
            del kept[next(iter(kept))]
        return b"".join(pages)[start % PAGE : start % PAGE + stop - start]

    def _fetch(self, start: int, stop: int) -> bytes:
        """A raw file may give less than it is asked for."""
        self._file.seek(self._origin + start)
        pieces = []
        while start < stop and (piece := self._file.read(stop - start)):
            pieces.append(piece)
            start += len(piece)
        return b"".join(pieces)

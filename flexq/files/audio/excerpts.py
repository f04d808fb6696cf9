"""The metadata of a part of a recording: its time stamps move, and its cue points go."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from flexq.bitstream.metadata import Metadata
from flexq.files.audio.recorder_fields import BEXT, BEXT_ORIGINATION, BEXT_TIME, GUANO, guano

_PLACES_IN_THE_WHOLE = (b"cue ", b"smpl", b"plst", b"r64m", b"LISTadtl")
_DATE_AND_TIME = re.compile(rb"(\d{4})\D(\d\d)\D(\d\d)\D?(\d\d)\D(\d\d)\D(\d\d)(\.\d+)?")
_IXML_ORIGINATION = (
    re.compile(rb"(?<=<BWF_ORIGINATION_DATE>)\d{4}\D\d\d\D\d\d"),
    re.compile(rb"(?<=<BWF_ORIGINATION_TIME>)\d\d\D\d\d\D\d\d"),
)
_IXML_COUNTS = (
    (b"TIMESTAMP_SAMPLES_SINCE_MIDNIGHT_HI", b"TIMESTAMP_SAMPLES_SINCE_MIDNIGHT_LO"),
    (b"BWF_TIME_REFERENCE_HIGH", b"BWF_TIME_REFERENCE_LOW"),
)


def excerpt(metadata: Metadata, rate: int, start: int, frames: int) -> Metadata:
    """Metadata for the `frames` samples from `start` on. What cannot be read stays as it is."""
    chunks = []
    for name, content in metadata.chunks:
        if name == BEXT and len(content) >= BEXT_TIME.stop:
            content = _moved_bext(content, rate, start)
        elif name == GUANO:
            content = _moved_guano(content, start / rate, frames / rate)
        elif name == b"iXML":
            content = _moved_ixml(content, rate, start)
        if not (name + content[:4]).startswith(_PLACES_IN_THE_WHOLE):
            chunks.append((name, content))
    return replace(metadata, chunks=tuple(chunks), wrapper=b"")


def _moved_bext(content: bytes, rate: int, start: int) -> bytes:
    moved = bytearray(content)
    time = _since_midnight(int.from_bytes(content[BEXT_TIME], "little"), rate, start)
    moved[BEXT_TIME] = time.to_bytes(8, "little")
    moved[BEXT_ORIGINATION] = _later(content[BEXT_ORIGINATION], start // rate)
    return bytes(moved)


def _moved_guano(content: bytes, start: float, duration: float) -> bytes:
    """A time-expanded file plays `TE` times slower than the clock ran."""
    expansion = guano(content).get("TE", "")
    slowing = float(expansion) if re.fullmatch(r"[1-9]\d{0,3}(\.\d*)?", expansion) else 1

    def changed(content: bytes, name: bytes, change: Callable[[bytes], bytes]) -> bytes:
        line = rb"(?m)^([ \t]*%b[ \t]*:[ \t]*)([^\0\r\n]+)" % name
        return re.sub(line, lambda found: found[1] + change(found[2]), content)

    content = changed(content, b"Timestamp", lambda stamp: _later(stamp, start / slowing))
    return changed(content, b"Length", lambda _: b"%.6f" % (duration / slowing))


def _moved_ixml(content: bytes, rate: int, start: int) -> bytes:
    """iXML repeats bext's date, time and count of samples. Sync points are its cues."""
    date, time = (element.search(content) for element in _IXML_ORIGINATION)
    if date and time:
        stamp = _later(date[0] + time[0], start // rate)
        for found, new in (date, stamp[:10]), (time, stamp[10:]):
            content = content[: found.start()] + new + content[found.end() :]
    for names in _IXML_COUNTS:
        elements = [re.compile(rb"<%b>\s*(\d{1,10})\s*<" % name) for name in names]
        high, low = (element.search(content) for element in elements)
        if high and low:
            halves = divmod(
                _since_midnight((int(high[1]) << 32) + int(low[1]), rate, start), 1 << 32
            )
            for element, name, half in zip(elements, names, halves, strict=True):
                content = element.sub(b"<%b>%d<" % (name, half), content)
    before, _, rest = content.partition(b"<SYNC_POINT_LIST>")
    _, closed, after = rest.partition(b"</SYNC_POINT_LIST>")
    return before + after if closed else content


def _since_midnight(count: int, rate: int, start: int) -> int:
    """A count of samples, `start` later. One of over a day is no time of day, and goes on."""
    day = 24 * 3600 * rate
    return (count + start) % (day if count < day else 2**64)


def _later(stamp: bytes, seconds: float) -> bytes:
    """A date and time so much later, with the same separators and time zone."""
    found = _DATE_AND_TIME.match(stamp)
    if found and seconds:
        with suppress(ValueError, OverflowError):
            year, month, day, hour, minute, second = map(int, found.groups()[:6])
            time = datetime(year, month, day, hour, minute, second)
            time += timedelta(seconds=seconds + float(found[7] or 0))
            moved = bytearray(stamp[: found.end(6)])
            for group, value in enumerate(time.timetuple()[:6], 1):
                start, end = found.span(group)
                moved[start:end] = b"%0*d" % (end - start, value)
            fraction = b".%06d" % time.microsecond if time.microsecond or found[7] else b""
            return bytes(moved) + fraction + stamp[found.end() :]
    return stamp

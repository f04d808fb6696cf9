"""The boxes of MP4 and QuickTime: where they end, and which part of a track they present."""

import re
import struct
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise

from flexq.bitstream.metadata import encode_text
from flexq.errors import AudioError
from flexq.files.audio.recording import SOME_TAKEN, Reading
from flexq.files.audio.region import Region
from flexq.files.audio.wav_metadata import chunk_name

_USUAL = b"ftyp moov mdat moof free skip wide mfra sidx styp ssix prft pdin"
_NO_NOTES = b"free skip wide loci chpl covr"  # FFmpeg rewords a place, and reads the last two
_NUMBERS = b"trkn disk gnre cpil pgap stik rtng hdvd pcst tves tvsn akID"  # that FFmpeg reads
_NOTE_BYTES, _MOST_NOTES = 256, 1024
_LONGEST_LEAD = 1  # seconds that an edit list hides for the sake of a decoder
_LONGEST_PADDING = 4096  # samples
_MOST_EDITS = 1 << 16


def end(region: Region, reading: Reading) -> int:
    """Step over the boxes of the first recording."""
    at, has_index = 0, False
    for name, _, stop in _boxes(region):
        is_cut = stop > len(region)
        if (name == b"ftyp" and has_index) or (is_cut and name not in (b"mdat", b"moof", b"moov")):
            break
        has_index |= name == b"moov"
        if is_cut and has_index:
            reading.doubt(f"cut short: it has {len(region)} of its {stop} bytes", SOME_TAKEN)
        if name not in _USUAL:
            reading.omit(f"its box {chunk_name(name)}")
        at = min(stop, len(region))
    if not has_index:
        raise AudioError("cut short or never finished: it lacks the index that MP4 audio needs")
    return at


def presented(
    region: Region, number: int, gapless: str, reading: Reading
) -> list[tuple[float, float]] | None:
    """The seconds of track `number` that are to be heard, or None to leave that to FFmpeg.

    FFmpeg is exact with one edit. It rounds further ones to whole frames, and takes off twice the
    padding that iTunes states in the tag `gapless`.
    """
    movie = _box(region, b"moov")
    tracks = (movie[start:stop] for name, start, stop in _boxes(movie) if name == b"trak")
    track = next((one for one in tracks if _fields(_box(one, b"tkhd"))[0] == number), movie[:0])
    movie_scale, _ = _fields(_box(movie, b"mvhd"))
    scale, length = _fields(_box(track, b"mdia", b"mdhd"))
    if not (movie_scale and scale):
        return None
    table = _box(track, b"edts", b"elst")
    entry = struct.Struct(">Qq4x" if table.read(0, 1) == b"\1" else ">Ii4x")
    count = min(int.from_bytes(table.read(4, 4)), (len(table) - 8) // entry.size, _MOST_EDITS)
    edits = [
        (start / scale, start / scale + duration / movie_scale)
        for duration, start in entry.iter_unpack(table.read(8, max(count, 0) * entry.size))
    ]
    if edits and edits[0][0] < 0:  # an empty edit, which only delays the start
        del edits[0]
    heard = sum(stop - start for start, stop in edits if start >= 0)
    if heard and length / scale - heard > _LONGEST_LEAD:
        reading.omit("the sound that its edit list hides")
        gapless = ""
    if len(edits) > 1:
        is_in_order = all(one[1] <= following[0] for one, following in pairwise(edits))
        return edits if is_in_order and all(0 <= start < stop for start, stop in edits) else None
    if counts := re.match(r" *\w+ +([0-9a-f]+) +[0-9a-f]+ +([0-9a-f]{1,16})", gapless.lower()):
        start, stop = int(counts[1], 16), int(counts[1], 16) + int(counts[2], 16)
        if start < stop and 0 <= length - stop < _LONGEST_PADDING:  # or it is another file's tag
            return [(start / scale, stop / scale)]
    return None


def name_unread_notes(region: Region, tags: Iterable[str], reading: Reading) -> None:
    """FFmpeg passes over notes that it does not know, such as a voice memo's transcript.

    A note counts as read if its first text is within the `tags` that FFmpeg found. One too short
    to tell from a number must be a whole tag.
    """
    values = {b"", *map(encode_text, tags)}
    known = b"\0".join(values)
    for name, note in islice(_notes(_box(region, b"moov"), b"moov"), _MOST_NOTES):
        content = note.read(0, _NOTE_BYTES).strip(b"\0")
        text = re.search(rb"[^\0-\x1f]{4,}", content)
        if not (name in _NUMBERS or (text[0] in known if text else content in values)):
            reading.omit(f"its box {chunk_name(name)}")


def _notes(region: Region, parent: bytes) -> Iterator[tuple[bytes, Region]]:
    """The name and content of each box of user data in the box `parent`, and of each tag."""
    for name, start, stop in _boxes(region):
        box = region[start:stop]
        if name in _NO_NOTES:
            continue
        if parent == b"ilst":
            yield from ((name, box[a + 8 : b]) for part, a, b in _boxes(box) if part == b"data")
        elif name == b"meta":  # which starts with a version, except in QuickTime
            yield from _notes(_box(box, b"ilst") or _box(box[4:], b"ilst"), b"ilst")
        elif parent == b"udta" or name == b"uuid":
            yield name, box[4:] if name.startswith(b"\xa9") else box
        elif name == b"udta" or (parent, name) == (b"moov", b"trak"):
            yield from _notes(box, name)


def _boxes(region: Region) -> Iterator[tuple[bytes, int, int]]:
    """Each box's name, and where its content starts and should stop."""
    at = 0
    while len(head := region.read(at, 16)) >= 8:
        stated, name = struct.unpack_from(">I4s", head)
        size = int.from_bytes(head[8:]) if stated == 1 else stated or len(region) - at
        if size < 8 or not re.fullmatch(rb"[ -~\xa9]{4}", name):
            return
        yield name, at + (16 if stated == 1 else 8), at + size
        at += size


def _box(region: Region, *path: bytes) -> Region:
    """The content of a box inside others, or else no bytes."""
    for wanted in path:
        found = (region[start:stop] for name, start, stop in _boxes(region) if name == wanted)
        region = next(found, region[:0])
    return region


def _fields(header: Region) -> tuple[int, int]:
    """The two numbers behind a header's dates: a time scale and a length, or a track's number."""
    fields = ">20xIQ" if header.read(0, 1) == b"\1" else ">12xII"
    return struct.unpack_from(fields, header.read(0, 32).ljust(32, b"\0"))

"""ID3 tags, as MP3, WAV and AIFF files hold them. Every version is read, and 2.4 is written."""

import re
from collections.abc import Callable, Iterable, Iterator

from flexq.bitstream.metadata import ForeignText, Metadata, Picture, decode_text, encode_text
from flexq.files.audio.formats import id3_size, seven_bit_number

CHUNK = b"id3 "
"""The WAV chunk that holds a tag. In a Metadata it has the frames that are no text or picture."""

V1_BYTES = 128

# The tag's name, its frame, and that frame's name in version 2.2.
_TABLE = """
    title TIT2 TT2   artist TPE1 TP1   album TALB TAL   albumartist TPE2 TP2   composer TCOM TCM
    genre TCON TCO   date TDRC TYE   tracknumber TRCK TRK   discnumber TPOS TPA   bpm TBPM TBP
    copyright TCOP TCR   software TSSE TSS   encodedby TENC TEN   publisher TPUB TPB
    conductor TPE3 TP3   remixer TPE4 TP4   lyricist TEXT TXT   grouping TIT1 TT1   key TKEY TKE
    subtitle TIT3 TT3   language TLAN TLA   isrc TSRC TRC   compilation TCMP TCP   media TMED TMT
    originaldate TDOR TOR   titlesort TSOT TST   artistsort TSOP TSP   albumsort TSOA TSA
    albumartistsort TSO2 TS2   composersort TSOC TSC   comment COMM COM   lyrics USLT ULT
"""
_ROWS = re.findall(r"(\w+) (\w+) (\w+)", _TABLE)
_FRAMES = {name: frame for name, frame, _ in _ROWS}
_NAMES = {frame: name for name, frame, _ in _ROWS}
_RENAMED = {old: frame for _, frame, old in _ROWS}
_RENAMED |= {"TXX": "TXXX", "TYER": "TDRC", "TORY": "TDOR", "TDA": "TDAT", "TLE": "TLEN"}
_WITH_LANGUAGE = ("COMM", "USLT")
_OF_THE_OLD_CODING = ("TLEN", "TSIZ", "TFLT", "MLLT", "SEEK", "ASPI", "iTunSMPB")
_LATIN_1, _UTF_16, _UTF_16_BE, _UTF_8 = range(4)
_UNREADABLE = "a part of its ID3 tag that is damaged, compressed or encrypted"


def read(tag: bytes, omit: Callable[[str], None]) -> Metadata:
    """What an ID3v2 tag holds. `omit` is told of what cannot be read."""
    entries, pictures, others, day = [], [], [], ""
    for frame, body in _frames(tag, omit):
        encoding, content = body[0], body[1:]
        if frame in ("APIC", "PIC"):
            pictures.append(_picture(frame, encoding, content))
            continue
        name, label = _NAMES.get(frame, ""), ""
        if frame == "TXXX":
            name, content = _split(encoding, content)
        elif frame in _WITH_LANGUAGE:
            label, content = _split(encoding, content[3:])
        if frame in _OF_THE_OLD_CODING or label in _OF_THE_OLD_CODING:
            continue
        if name and not label:
            entries += [(name.lower(), text) for text in _texts(encoding, content)]
        elif frame == "TDAT":
            day = _split(encoding, content)[0]
        elif len(frame) == 4:
            others.append(_frame(frame, body))
        else:
            omit(f"its ID3 frame {frame}")
    tags = gathered(entries)
    if re.fullmatch(r"\d{8}", tags.get("date", "") + day) and len(day) == 4:
        tags["date"] += f"-{day[2:]}-{day[:2]}"
    chunks = ((CHUNK, _tag(b"".join(others))),) if others else ()
    return Metadata(tags, chunks=chunks, pictures=tuple(pictures))


def read_v1(tag: bytes) -> Metadata:
    """The fixed fields of the 128 bytes that end many files."""
    places = {"title": 3, "artist": 33, "album": 63, "date": 93, "comment": 97}
    fields = {name: tag[at : at + (4 if name == "date" else 30)] for name, at in places.items()}
    tags = {name: decode_text(text.split(b"\0")[0].rstrip()) for name, text in fields.items()}
    if not tag[125] and tag[126]:
        tags["tracknumber"] = str(tag[126])
    if 0 < tag[127] < 0xFF:
        tags["genre"] = f"({tag[127]})"  # as version 2 refers to the numbered genres
    return Metadata({name: value for name, value in tags.items() if value})


def pack(tags: dict[str, str], pictures: tuple[Picture, ...], others: bytes = b"") -> bytes:
    """The inverse of `read`. `others` is the content of the chunk that it made."""
    frames = []
    for name, value in tags.items():
        frame = _FRAMES.get(name, "TXXX")
        label = encode_text(name) + b"\0" if frame == "TXXX" else b""
        label += b"XXX\0" if frame in _WITH_LANGUAGE else b""
        frames.append(_frame(frame, _encoding(value) + label + encode_text(value)))
    for kind, mime, description, data in pictures:
        labels = encode_text(mime) + bytes([0, kind]) + encode_text(description) + b"\0"
        frames.append(_frame("APIC", _encoding(description) + labels + data))
    return _tag(b"".join(frames) + others[10:])


def gathered(entries: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Tags from names and values. The different values of one name are joined."""
    values: dict[str, dict[str, None]] = {}
    for name, value in entries:
        values.setdefault(name, {})[value] = None
    return {name: _joined(list(texts)) for name, texts in values.items()}


def together(parts: Iterable[Metadata], omit: Callable[[str], None]) -> Metadata:
    """All in one, where later parts hold. `omit` is told of a value that the later one lacks."""
    whole = Metadata()
    for part in parts:
        for name in sorted(whole.tags.keys() & part.tags.keys() - {"software"}):
            # Version 1 cuts text short, has "?" for other scripts, and numbers its genres.
            old = re.sub(r"^\(\d+\)$", "", whole.tags[name]).strip("? ")
            if old.casefold() not in part.tags[name].casefold():
                omit(f"a second value of its tag {name}")
        whole |= part
    return whole


def _joined(texts: list[str]) -> str:
    if any(isinstance(text, ForeignText) for text in texts):
        return decode_text(b"; ".join(map(encode_text, texts)))
    return "; ".join(texts)


def _frames(tag: bytes, omit: Callable[[str], None]) -> Iterator[tuple[str, bytes]]:
    """The name of each frame in version 2.4, if it has one there, and its content."""
    if not id3_size(tag[:10]):
        omit(_UNREADABLE)
        return
    version, flags, data = tag[3], tag[5], tag[10 : 10 + seven_bit_number(tag[6:10])]
    if flags & 0x80 and version < 4:
        data = data.replace(b"\xff\0", b"\xff")
    at = 0
    if flags & 0x40:  # an extended header
        at = seven_bit_number(data[:4]) + (4 if version == 3 else 0)
    frames, is_whole = _stepped(data, at, version, is_plain=version < 4)
    if not is_whole and (plain := _stepped(data, at, version, is_plain=True))[1]:
        frames, is_whole = plain  # iTunes wrote the sizes of version 3 in version 4
    for name, form, body in frames:
        if version == 4 and (form & 0x02 or flags & 0x80):
            body = body.replace(b"\xff\0", b"\xff")
        # A group's number and the plain size may stand first.
        body = body[bool(form & 0x40) + 4 * (form & 1) if version == 4 else bool(form & 0x20) :]
        if form & (0x0C if version == 4 else 0xC0):
            omit(_UNREADABLE)
        elif body:
            yield _RENAMED.get(name.decode(), name.decode()), body
    if not is_whole:
        omit(_UNREADABLE)


def _stepped(
    data: bytes, at: int, version: int, is_plain: bool
) -> tuple[list[tuple[bytes, int, bytes]], bool]:
    """Each frame's name, flags and body, and whether they end where the tag or its padding does."""
    frames = []
    width, head = (3, 6) if version == 2 else (4, 10)
    while re.fullmatch(b"[A-Z0-9]{3,4}", name := data[at : at + width]) and at + head <= len(data):
        field, form = data[at + width : at + 2 * width], data[at + 9] if version > 2 else 0
        size = int.from_bytes(field) if is_plain or not field.isascii() else seven_bit_number(field)
        frames.append((name, form, data[at + head : at + head + size]))
        at += head + size
    return frames, at <= len(data) and not data[at:].strip(b"\0")


def _picture(frame: str, encoding: int, content: bytes) -> Picture:
    if frame == "PIC":
        mime, content = "image/png" if content[:3] == b"PNG" else "image/jpeg", content[3:]
    else:
        mime, content = _split(_LATIN_1, content)
    return Picture(int.from_bytes(content[:1]), mime, *_split(encoding, content[1:]))


def _split(encoding: int, content: bytes) -> tuple[str, bytes]:
    """The text up to a terminator, and the bytes after that."""
    if encoding not in (_UTF_16, _UTF_16_BE):  # "Latin-1" is in practice the writer's code page
        text, _, rest = content.partition(b"\0")
        return decode_text(text), rest
    end = content.find(b"\0\0")
    while end > 0 and end % 2:
        end = content.find(b"\0\0", end + 1)
    text, rest = (content, b"") if end < 0 else (content[:end], content[end + 2 :])
    return text.decode("utf-16" if encoding == _UTF_16 else "utf-16-be", "replace"), rest


def _texts(encoding: int, content: bytes) -> list[str]:
    if encoding in (_UTF_16, _UTF_16_BE):
        whole = content.decode("utf-16" if encoding == _UTF_16 else "utf-16-be", "ignore")
        return [text.lstrip("\ufeff") for text in whole.split("\0") if text]
    return [decode_text(text) for text in content.split(b"\0") if text]


def _encoding(text: str) -> bytes:
    return bytes([_LATIN_1 if isinstance(text, ForeignText) else _UTF_8])


def _frame(name: str, body: bytes) -> bytes:
    return name.encode() + _size(body) + b"\0\0" + body


def _tag(frames: bytes) -> bytes:
    return b"ID3\4\0\0" + _size(frames) + frames


def _size(data: bytes) -> bytes:
    return bytes(len(data) >> shift & 0x7F for shift in (21, 14, 7, 0))

"""Where the text of a removed or replaced tag still stands, in whatever encoding."""

import html
import re
import unicodedata
from collections.abc import Container, Iterator
from contextlib import suppress

from flexq.bitstream.metadata import ForeignText, Metadata, encode_text
from flexq.files.audio.wav_metadata import chunk_name

_CODE_PAGES = (
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp850", "mac_roman", "koi8_r", "gb18030", "big5", "cp932", "euc_jp", "cp949"),
)
_ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be", *_CODE_PAGES)
_SHORT = 4  # bytes; a shorter text counts only as a word of its own
_SHORTEST_IN_AN_IMAGE = 6  # bytes; a shorter one turns up in a large file by chance
_LONGEST = 256  # characters that are looked for, of a text


def of_old_tags(old: Metadata, new: Metadata, given: Container[str]) -> list[str]:
    """A warning for each such place in `new`, but for the tags that the user has just `given`."""
    gone = {name: value for name, value in old.tags.items() if new.tags.get(name) != value}
    texts = [(name, encode_text(value)) for name, value in new.tags.items() if name not in given]
    texts += [(chunk_name(name).lower(), content) for name, content in new.chunks]
    texts += [("picture", encode_text(picture.description)) for picture in new.pictures]
    found: dict[tuple[str, str], None] = {}
    for name, value in gone.items():
        forms = set(_forms(value, new.tags.get(name, "")))
        places = [place for place, content in texts if _holds(content, forms)]
        long = {form for form in forms if len(form) >= _SHORTEST_IN_AN_IMAGE}
        places += ["picture" for picture in new.pictures if _holds(picture.data, long)]
        found |= dict.fromkeys((name, place) for place in places)
    return [
        f"the old text of {name} also stands in {place}; "
        f"`flexq tag --remove {place}` takes that out"
        for name, place in found
    ]


def _forms(value: str, successor: str) -> Iterator[bytes]:
    """The bytes that other programs may have written for a tag's text, or for one of its values."""
    readings = {value}
    if isinstance(value, ForeignText):
        yield value.data.lower()
        readings |= {value.data.decode(page, "ignore") for page in _CODE_PAGES}
    parts = {part.strip() for text in readings for part in (text, *re.split("; |\0", text))}
    for part in (part[:_LONGEST] for part in parts if _is_telling(part) and part not in successor):
        cased = {part, part.lower(), part.upper(), part.title(), html.escape(part, quote=False)}
        for text in {unicodedata.normalize(form, t) for t in cased for form in ("NFC", "NFD")}:
            yield text.encode("ascii", "xmlcharrefreplace").lower()
            for encoding in _ENCODINGS:
                with suppress(UnicodeEncodeError):
                    yield text.encode(encoding).lower()


def _is_telling(text: str) -> bool:
    """A track's number stands in many places, and says nothing there."""
    return len(text) > 2 or (len(text) == 2 and text.isalpha())


def _holds(content: bytes, forms: set[bytes]) -> bool:
    content = content.lower()
    return any(
        len(form) >= _SHORT or re.search(rb"(?<![a-z0-9])%b(?![a-z0-9])" % re.escape(form), content)
        for form in forms
        if form in content
    )

"""The fields of the chunks in which recorders say when, where and by what a sound was recorded."""

import re

from flexq.bitstream.metadata import decode_text

BEXT, GUANO = b"bext", b"guan"
BEXT_ORIGINATION = slice(320, 338)  # the date and then the time, as text
BEXT_TIME = slice(338, 346)  # samples since midnight at the first sample

_BEXT_TEXTS = {
    "description": slice(0, 256),
    "originator": slice(256, 288),
    "originator_reference": slice(288, 320),
    "origination_date": slice(320, 330),
    "origination_time": slice(330, 338),
    "coding_history": slice(602, None),
}
_BEXT_UMID = slice(348, 412)


def bext(content: bytes) -> dict[str, str | int]:
    """The fields of a Broadcast WAV chunk (EBU Tech 3285) that are filled in."""
    texts = {name: content[at].split(b"\0")[0].strip() for name, at in _BEXT_TEXTS.items()}
    fields: dict[str, str | int] = {name: decode_text(text) for name, text in texts.items() if text}
    if len(content) >= BEXT_TIME.stop:
        fields["time_reference"] = int.from_bytes(content[BEXT_TIME], "little")
    if any(content[_BEXT_UMID]):
        fields["umid"] = content[_BEXT_UMID].hex()
    return fields


def guano(content: bytes) -> dict[str, str]:
    """The lines "Name: value" of the chunk that bat recorders write."""
    lines = (decode_text(line).partition(":") for line in re.split(rb"[\0\n]+", content))
    return {name.strip(): value.strip() for name, colon, value in lines if colon}

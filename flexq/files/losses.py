"""What deleting an original loses, besides the sound that its stream's mode gives up.

`encode` names these, `--copy-rest` copies a file for the `omissions`, and `verify --against` fails
for any.
"""

from dataclasses import replace
from typing import NamedTuple

from flexq.bitstream.metadata import Metadata
from flexq.files.audio.reader import AudioReader
from flexq.files.audio.wav_metadata import chunk_name
from flexq.files.remixing import Remix


class Losses(NamedTuple):
    """`omissions` are what no stream holds, and `changes` what this one was made without."""

    omissions: tuple[str, ...]
    changes: tuple[str, ...]


def losses(original: AudioReader, stored: Metadata, remix: Remix) -> Losses:
    """Of an original that has been read to its end, and a stream of it with `stored` metadata."""
    changes = remix.losses(original.rate) + remix.lost_chunks(original.metadata)
    changes += _lacking(remix.metadata(original.metadata, original.rate), stored)
    return Losses(tuple(dict.fromkeys(original.omissions)), tuple(dict.fromkeys(changes)))


def is_unchanged(original: AudioReader, stored: Metadata, remix: Remix) -> bool:
    """Whether a lossless stream with this metadata should give its WAV file back byte for byte."""
    bare = [replace(metadata, wrapper=b"") for metadata in (original.metadata, stored)]
    return remix == Remix() and bare[0] == bare[1]


def _lacking(original: Metadata, stored: Metadata) -> list[str]:
    tags = [name for name, value in original.tags.items() if stored.tags.get(name) != value]
    chunks = [chunk_name(chunk[0]) for chunk in original.chunks if chunk not in stored.chunks]
    lacking = [f"its tag {name}" for name in tags] + [f"its chunk {name}" for name in chunks]
    if original.channel_mask not in (0, stored.channel_mask):
        lacking.append("its speaker layout")
    return lacking + (["a picture"] if set(original.pictures) - set(stored.pictures) else [])

"""Setting and removing a stream's tags, without touching its audio."""

import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from flexq.bitstream.metadata import Metadata, decode_text, encode_text, pack_metadata
from flexq.bitstream.records import pack_start
from flexq.bitstream.stored import StoredStream
from flexq.errors import FileError, UsageError
from flexq.files.atomic import atomic_write
from flexq.files.audio import id3
from flexq.files.audio.wav_metadata import info_alias
from flexq.files.sources import naming, stamp

PICTURES = "picture"
_SHORTEST_TRACE = 4  # bytes; a shorter value turns up anywhere by chance


def parse(arguments: Iterable[str]) -> dict[str, str]:
    """Arguments NAME=VALUE, with the names in lower case."""
    tags: dict[str, str] = {}
    for argument in arguments:
        name, equals, value = os.fsencode(argument).partition(b"=")
        if not equals or not name.strip():
            raise UsageError(f"a tag is given as NAME=VALUE, not as {argument!r}")
        key, text = _key(decode_text(name)), decode_text(value)
        if tags.setdefault(key, text) != text:
            raise UsageError(f"the tag {key} is given two values")
    return tags


def changed(metadata: Metadata, tags: Mapping[str, str], removed: Sequence[str] = ()) -> Metadata:
    """`metadata` without the tags, chunks or pictures named in `removed`, and with `tags`.

    An empty value removes a tag, if it is there. No copy of an old value stays: neither one in a
    WAV file's second set of tags, nor the wrapper that restores that file byte for byte.
    """
    if not tags and not removed:
        return metadata
    old = _with_id3_unpacked(metadata)
    names = {*map(_key, old.tags), *(_chunk_key(name) for name, _ in old.chunks)}
    names |= {PICTURES} if old.pictures else set()
    gone = set(map(_key, removed))
    if unknown := gone - names:
        raise UsageError(f"it has no {min(unknown)!r} to remove, only: {', '.join(sorted(names))}")
    dropped = {alias for name in gone | tags.keys() for alias in (name, info_alias(name))}
    kept = {name: value for name, value in old.tags.items() if _key(name) not in dropped}
    new = Metadata(
        kept | {name: value for name, value in tags.items() if value},
        old.channel_mask,
        tuple(chunk for chunk in old.chunks if _chunk_key(chunk[0]) not in gone),
        () if PICTURES in gone else old.pictures,
    )
    return metadata if new == replace(old, wrapper=b"") else new


def retag(path: Path, tags: Mapping[str, str], removed: Sequence[str]) -> list[str]:
    """Rewrite a stream with `changed` metadata, atomically. The result is what to tell the user."""
    with naming(str(path)):
        before = stamp(path)
        if before and not path.is_file():
            raise FileError("tags are changed in one stream, which must be a plain file")
        with path.open("r+b") as file:  # which a file that is read-only refuses
            stream = StoredStream(file)
            stream.require_intact_ends()
        old = stream.header.metadata
        new = changed(old, tags, removed)
        if new == old:
            return []
        links = path.stat().st_nlink
        with atomic_write(path, force=True) as output, path.open("rb") as file:
            output.write(pack_start(stream.identity, pack_metadata(new)))
            file.seek(stream.blocks_start)
            shutil.copyfileobj(file, output)
            if stamp(path) != before:
                raise FileError("another program changed it meanwhile; try again")
    notes = _traces(_with_id3_unpacked(old), new)
    if old.wrapper:
        notes.append("it now decodes to the same samples, but no longer to the very same WAV file")
    return notes + (["its other hard links keep the old tags"] if links > 1 else [])


def _traces(old: Metadata, new: Metadata) -> list[str]:
    """Where the value of a removed tag also stands, in a field that the user did not name."""
    places = {name: encode_text(value) for name, value in new.tags.items()}
    places |= {_chunk_key(name): content for name, content in new.chunks}
    return [
        f"the text of {name} also stands in {place}; --remove {place} takes that out"
        for name, value in old.tags.items()
        if _key(name) not in map(_key, new.tags) and len(value) >= _SHORTEST_TRACE
        for place, content in places.items()
        if encode_text(value) in content
    ]


def _with_id3_unpacked(metadata: Metadata) -> Metadata:
    """Format 1 kept a WAV file's ID3 tags as a chunk."""
    chunks = [chunk for chunk in metadata.chunks if chunk[0].lower() != id3.CHUNK]
    unpacked = Metadata()
    for name, content in metadata.chunks:
        if name.lower() == id3.CHUNK:
            unpacked |= id3.read(content, lambda _: None)
    if not (unpacked.tags or unpacked.pictures):
        return metadata
    return unpacked | replace(metadata, chunks=tuple(chunks))


def _key(name: str) -> str:
    return name.strip().lower()


def _chunk_key(name: bytes) -> str:
    return _key(name.decode("latin-1"))

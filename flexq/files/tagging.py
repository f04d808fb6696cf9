"""Setting and removing a stream's tags, without touching its audio."""

import math
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from hashlib import file_digest
from pathlib import Path

from flexq.bitstream.metadata import Metadata, decode_text, pack_metadata
from flexq.bitstream.records import pack_start
from flexq.bitstream.stored import StoredStream
from flexq.errors import AudioError, FileError, StreamError, UsageError
from flexq.files import traces
from flexq.files.atomic import atomic_write, have_same_bytes
from flexq.files.audio import id3
from flexq.files.audio.wav_metadata import info_alias
from flexq.files.sources import naming, stamp

PICTURES = "picture"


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


def checked(tags: Mapping[str, str]) -> dict[str, str]:
    """Tags that a program gives, with the names in lower case."""
    if not isinstance(tags, Mapping) or not all(
        isinstance(text, str) for tag in tags.items() for text in tag
    ):
        raise UsageError("tags are a dictionary whose names and values are strings")
    return {_key(name): value for name, value in tags.items()}


def require_present(removed: Sequence[str], paths: Sequence[Path]) -> None:
    """Refuse to remove what none of the streams has, as a misspelt name would leave it in place."""
    names: set[str] = set()
    for path in filter(Path.is_file, paths):
        try:
            with path.open("rb") as file:
                metadata = _with_id3_unpacked(StoredStream(file).header.metadata)
        except OSError, StreamError:
            return  # it may have the name, and `retag` will fail on it
        names |= {*map(_key, metadata.tags), *(_chunk_key(name) for name, _ in metadata.chunks)}
        names |= {PICTURES} if metadata.pictures else set()
    unknown = set(map(_key, removed)) - names
    if unknown and any(map(Path.is_file, paths)):
        who = f"{paths[0]}: it has no" if len(paths) == 1 else "none of the streams has"
        raise UsageError(f"{who} {min(unknown)!r} to remove, only: {', '.join(sorted(names))}")


def changed(metadata: Metadata, tags: Mapping[str, str], removed: Sequence[str] = ()) -> Metadata:
    """`metadata` without the tags, chunks or pictures named in `removed`, and with `tags`.

    An empty value removes a tag, if it is there. No copy of an old value stays: neither one in a
    WAV file's second set of tags, nor the wrapper that restores that file byte for byte.
    """
    if not tags and not removed:
        return metadata
    old, gone = _with_id3_unpacked(metadata), set(map(_key, removed))
    dropped = {alias for name in gone | tags.keys() for alias in (name, info_alias(name))}
    kept = {name: value for name, value in old.tags.items() if _key(name) not in dropped}
    new = Metadata(
        kept | {name: value for name, value in tags.items() if value},
        old.channel_mask,
        tuple(chunk for chunk in old.chunks if _chunk_key(chunk[0]) not in gone),
        () if PICTURES in gone else old.pictures,
    )
    return metadata if new == replace(old, wrapper=b"") else new


def retag(path: Path, tags: Mapping[str, str], removed: Sequence[str], force: bool) -> list[str]:
    """Rewrite a stream with `changed` metadata, atomically. The result is what to tell the user.

    Only with `force` may that destroy something else.
    """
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
        if old.wrapper and not force and (held := _only_in_wrapper(path)):
            raise AudioError(
                f"new tags would drop the stored WAV header, and with it {'; '.join(held)}; "
                "decode it to keep that, and then give --force"
            )
        status = path.stat()  # its time is the recording's, which `encode` has handed on
        with atomic_write(path, force=True, like=status) as output, path.open("rb") as file:
            output.write(pack_start(stream.identity, pack_metadata(new)))
            file.seek(stream.blocks_start)
            shutil.copyfileobj(file, output)
            if stamp(path) != before:
                raise FileError("another program changed it meanwhile; try again")
    notes = traces.of_old_tags(_with_id3_unpacked(old), new, tags)
    if old.wrapper:
        notes.append("it now decodes to the same samples, but no longer to the very same WAV file")
    return notes + (["its other hard links keep the old tags"] if status.st_nlink > 1 else [])


def _only_in_wrapper(path: Path) -> list[str]:
    from flexq.files.audio.reader import AudioReader  # slow, and most streams have no wrapper

    with AudioReader(path, max_samples=math.inf) as audio:
        return audio.omissions


def is_retagged(
    tags: Mapping[str, str], source: os.stat_result | None, new: Path, old: Path
) -> bool:
    """Whether the stream `old` is `new`, but for what `retag` may have changed since.

    Other tags are not put down to that if they go against `tags`, or if the source is newer.
    """
    if have_same_bytes(new, old):
        return True
    if source is None or source.st_mtime_ns > old.stat().st_mtime_ns:
        return False
    with suppress(StreamError), new.open("rb") as ours, old.open("rb") as theirs:
        made, found = StoredStream(ours), StoredStream(theirs)
        metadata = found.header.metadata
        if found.faults or metadata.wrapper or changed(metadata, tags) != metadata:
            return False
        ours.seek(made.blocks_start)
        theirs.seek(found.blocks_start)
        return file_digest(ours, "sha256").digest() == file_digest(theirs, "sha256").digest()
    return False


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

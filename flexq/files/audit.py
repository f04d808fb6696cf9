"""Whether a stream is intact, and was made from exactly the samples of an original."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from flexq.bitstream.metadata import Metadata
from flexq.codec.source_hash import SourceHash
from flexq.errors import FlexqError
from flexq.files import describe
from flexq.files.audio.reader import NOT_EXACT, AudioReader
from flexq.files.stream_in import DecodedStream

# The other sample formats that hold every value of one.
_WIDER = {
    "int16": ("int24", "int32", "float32", "float64"),
    "int24": ("int32", "float32", "float64"),
    "int32": ("float64",),
    "float32": ("float64",),
}


class Samples(NamedTuple):
    """What tells one recording from another. `hash` is the source hash, in hexadecimal."""

    rate: int
    channels: int
    frames: int
    hash: str | None


@dataclass
class Evidence:
    """What an original and a stream hold. Either may be None, or unreadable.

    `has` are the original's samples, hashed in its own format and in any wider one of the stream.
    `omissions` name what else it holds that a stream does not.
    """

    original: Path | None
    stream: Path | None
    has: list[Samples] = field(default_factory=list)
    made_from: Samples | None = None
    format: int = 0
    faults: list[str] = field(default_factory=list)
    omissions: list[str] = field(default_factory=list)


def examine(
    options: Mapping[str, Any], salvage: bool, files: tuple[Path | None, Path | None], jobs: int
) -> Evidence:
    """Read an original and decode its stream. `options` are those of DecodedStream."""
    found, about, metadata = Evidence(*files), None, None
    if found.stream is not None:
        try:
            with DecodedStream(found.stream, salvage=True, jobs=jobs, **options) as stream:
                found.faults += [f"{found.stream}: {damage}" for damage in stream.verify()]
            if not found.faults:
                about, metadata = describe.stream_info(found.stream), stream.header.metadata
        except FlexqError as error:
            found.faults.append(str(error))
    if about is not None:
        found.made_from = Samples(about.rate, about.channels, about.frames, about.source_hash)
        found.format = about.format
    if found.original is not None:
        try:
            _read_original(
                found, found.original, about.sample_format if about else None, metadata, salvage
            )
        except FlexqError as error:
            found.faults.append(str(error).replace("encode --salvage", "--salvage"))
    return found


def verdicts(everything: list[Evidence]) -> Iterator[tuple[Evidence, list[str]]]:
    """Each with all that is wrong with it. A stream in the wrong place is named with its source."""
    originals = {samples: found.original for found in everything for samples in found.has}
    streams = {found.made_from: found.stream for found in everything if found.made_from}
    for found in everything:
        original, stream, made_from = found.original, found.stream, found.made_from
        problems = list(found.faults)
        elsewhere = next((streams[samples] for samples in found.has if samples in streams), None)
        hint = f"; {elsewhere} was made from it" if elsewhere else ""
        if stream is None:
            problems.append(f"{original}: missing: it has no stream of its name{hint}")
        elif made_from is None or not found.has or made_from in found.has:
            pass
        elif made_from.hash is None:
            cause = "is of format 1" if found.format == 1 else "was cut from another"
            problems.append(
                f"{stream}: unproven: it {cause}, and so has no source hash; "
                f"encode {original} again"
            )
        elif made_from in originals:
            source = originals[made_from]
            problems.append(f"{stream}: swapped: made from {source}, and not from {original}{hint}")
        else:
            difference = _difference(made_from, found.has[0])
            problems.append(f"{stream}: changed: not made from {original}: {difference}{hint}")
        yield found, problems


def _read_original(
    found: Evidence, path: Path, sample_format: str | None, metadata: Metadata | None, salvage: bool
) -> None:
    """`sample_format` and `metadata` are the stream's, if it is intact."""
    with AudioReader(path, salvage) as audio:
        formats, frames = [audio.sample_format], 0
        formats += [wider for wider in _WIDER.get(formats[0], ()) if wider == sample_format]
        if metadata and metadata.wrapper and audio.exact_metadata().wrapper != metadata.wrapper:
            audio.omissions.append(NOT_EXACT)
        hashes = list(map(SourceHash, formats))
        for block in audio.blocks(audio.float_type):
            frames += len(block)
            block = block + 0.0 if audio.coding == "ulaw" else block  # its two zeros are one value
            for source_hash in hashes:
                source_hash.update(block)
    found.has = [Samples(audio.rate, audio.channels, frames, h.digest().hex()) for h in hashes]
    if metadata and found.made_from in found.has:
        found.omissions = [*dict.fromkeys(audio.omissions), *_lacking(audio.metadata, metadata)]


def _lacking(original: Metadata, stored: Metadata) -> list[str]:
    """What an original has gained since it was coded, or a stream has lost by a change of tags."""
    tags = [name for name, value in original.tags.items() if stored.tags.get(name) != value]
    chunks = [chunk[0].decode("latin-1") for chunk in original.chunks if chunk not in stored.chunks]
    lacking = [f"its tag {name}" for name in tags] + [f"its chunk {name}" for name in chunks]
    return lacking + (["a picture"] if set(original.pictures) - set(stored.pictures) else [])


def _difference(made_from: Samples, has: Samples) -> str:
    for unit, coded, original in zip(("Hz", "channel(s)", "frames"), made_from, has, strict=False):
        if coded != original:
            return f"it has {coded} {unit}, and the original {original}"
    return "the samples differ"

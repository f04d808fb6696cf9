"""Whether an original can be deleted: what is wrong with its stream, and what else it holds."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from flexq.bitstream.header import Header
from flexq.errors import AudioError, FlexqError
from flexq.files import describe, endings, losses
from flexq.files.atomic import have_same_bytes
from flexq.files.audio.reader import NOT_EXACT, AudioReader
from flexq.files.describe import StreamInfo
from flexq.files.proof import Samples, samples_of
from flexq.files.remixing import Remix
from flexq.files.stream_in import DecodedStream


class Files(NamedTuple):
    """An original, its stream and the place for a copy of it. Any of them may be None."""

    original: Path | None
    stream: Path | None
    copy: Path | None


@dataclass
class Evidence:
    """What an original and a stream hold.

    `has` are the samples that the original gives, its own first. `losses` are what else it holds
    that the stream does not. They do not count if the archive has a copy of the whole file.
    """

    original: Path | None
    stream: Path | None
    is_copied: bool = False
    is_lossy: bool = False
    has: list[Samples] = field(default_factory=list)
    made_from: Samples | None = None
    format: int = 0
    history: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)

    @property
    def is_proven(self) -> bool:
        """Whether the stream is intact, and is the original or was made from its samples."""
        return not self.faults and self.made_from in self.has


def is_copy(original: Path, copy: Path | None) -> bool:
    """Whether there is a `copy`, and it has the original's bytes."""
    return copy is not None and have_same_bytes(original, copy)


def is_made_from(stream: Path, original: Path) -> bool:
    """Whether the source hash of a stream is that of a recording."""
    with suppress(FlexqError), AudioReader(original, salvage=True) as audio:
        about = describe.stream_info(stream)
        return Samples.of(about) in samples_of(audio, about)
    return False


def examine(options: Mapping[str, Any], salvage: bool, files: Files, jobs: int) -> Evidence:
    """Read an original and decode its stream. `options` are those of DecodedStream."""
    original, found = files.original, Evidence(files.original, files.stream)
    found.is_copied = original is not None and is_copy(original, files.copy)
    coded = None if files.stream is None else _read_stream(found, files.stream, options, jobs)
    if found.is_copied and files.stream == files.copy:  # a stream, and its backup
        found.has += filter(None, [found.made_from])
        return found
    if original is None or (found.is_copied and files.stream is None):
        return found
    try:
        limit = options.get("max_samples")
        with AudioReader(original, salvage, jobs=jobs, max_samples=limit) as audio:
            _read_original(found, original, audio, coded)
    except FlexqError as error:
        if found.is_copied:
            return found
        if isinstance(error, AudioError) and endings.is_headerless(original):
            found.losses.append("its samples, which have no header")
        else:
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
            if not (found.is_copied or found.losses):
                problems.append(f"{original}: missing: it has no stream of its name{hint}")
        elif made_from is None or not found.has or made_from in found.has:
            pass
        elif found.history:
            problems.append(f"{stream}: not all of {original}: {'; '.join(found.history)}")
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


def _read_stream(
    found: Evidence, path: Path, options: Mapping[str, Any], jobs: int
) -> tuple[StreamInfo, Header] | None:
    """What an intact stream says of itself."""
    try:
        with DecodedStream(path, salvage=True, jobs=jobs, **options) as stream:
            found.faults += [f"{path}: {damage}" for damage in stream.verify()]
        if found.faults:
            return None
        about = describe.stream_info(path)
    except FlexqError as error:
        found.faults.append(str(error))
        return None
    found.made_from, found.format = Samples.of(about), about.format
    found.is_lossy, found.history = about.mode != "lossless", stream.header.history
    return about, stream.header


def _read_original(
    found: Evidence, path: Path, audio: AudioReader, coded: tuple[StreamInfo, Header] | None
) -> None:
    about, header = coded or (None, None)
    if about and header and header.mode == "lossless":
        is_same_shape = (about.rate, about.channels) == (audio.rate, audio.channels)
        if is_same_shape and losses.is_unchanged(audio, header.metadata, Remix()):
            _expect_exact_bytes(audio, header)
    remixes = samples_of(audio, about)
    if audio.header and not audio.repairs:  # a stream of the same source is as good as one of this
        source = Samples.of(describe.stream_info(path))
        remixes |= {source: Remix()} if source.hash else {}
    found.has = list(remixes)
    if header and found.made_from in remixes and not found.is_copied:
        omissions, changes = losses.losses(audio, header.metadata, remixes[found.made_from])
        history = audio.header.history if audio.header and not header.history else []
        found.losses = [*omissions, *changes, *(f"its mark ({told})" for told in history)]


def _expect_exact_bytes(audio: AudioReader, header: Header) -> None:
    """Leave among the omissions what a lossless stream does not restore of its WAV file."""
    omissions, stored = list(audio.omissions), header.metadata.wrapper
    if audio.exact_metadata().wrapper != stored:
        # A stream without a wrapper promises no bytes, but then it lacks what only that holds.
        audio.omissions.extend([*omissions, NOT_EXACT] if stored else omissions)


def _difference(made_from: Samples, has: Samples) -> str:
    for unit, coded, original in zip(("Hz", "channel(s)", "frames"), made_from, has, strict=False):
        if coded != original:
            return f"it has {coded} {unit}, and the original {original}"
    return "the samples differ"

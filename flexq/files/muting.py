"""One stream to another, or to itself, without the sound of some ranges."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from flexq.bitstream.metadata import Metadata
from flexq.bitstream.stored import StoredStream
from flexq.codec.limits import PASSED_PER_BYTE, require_within
from flexq.codec.model.file import ModelLike
from flexq.codec.muting import Muting
from flexq.errors import FileError, UsageError
from flexq.files import model_copies
from flexq.files.atomic import remove_leftovers
from flexq.files.audio.recorder_fields import BEXT, GUANO
from flexq.files.audio.wav_metadata import chunk_name
from flexq.files.convert import guarantee, status_of, write_stream
from flexq.files.sources import Source, Stamp, name_of, naming, path_of, seekable, stamp

# Editors store a waveform's outline in chunks of their own, so only those known as text or
# positions are kept.
_KEPT_CHUNKS = {
    *(BEXT, GUANO, b"iXML", b"axml", b"chna", b"cart", b"_PMX", b"LIST", b"id3 ", b"ID3 "),
    *(b"cue ", b"plst", b"r64m", b"smpl", b"inst", b"acid"),
}
_NAMED_RANGES = 8
_BEXT_VERSION, _BEXT_LOUDNESS = slice(346, 348), slice(412, 422)
_NOT_MEASURED = b"\xff\x7f" * 5  # five figures of loudness and peak, by EBU Tech 3285


def mute_file(
    source: Source,
    target: Source | None,
    times: Sequence[tuple[float, float]],
    channel: int | None = None,
    model: ModelLike | None = None,
    force: bool = False,
) -> list[str]:
    """Silence the `times`, each a start and an end in seconds. The result is what to tell the user.

    Without a `target`, the path `source` is replaced. `channel` counts from 1.
    """
    path, name = path_of(source), name_of(source)
    with ExitStack() as reading:
        with naming(name):
            before = _require_replaceable(path) if target is None else None
            stream = StoredStream(reading.enter_context(seekable(source)))
            header = stream.header
            length = stream.require_intact_ends().length - header.trim
            require_within(length * header.channels, stream.size, PASSED_PER_BYTE, None)
            if channel is not None and channel > header.channels:
                raise UsageError(f"there is no channel {channel}; it has {header.channels}")
            ranges = [_samples(start, end, header.rate, length) for start, end in times]
            found = model_copies.find(header, model, path)
            muting = Muting(stream, found, ranges, channel and channel - 1, guarantee(header))
        metadata, notes = _without_traces(header.metadata)
        if shared := muting.shared.joined(_NAMED_RANGES):
            notes.append(f"also muted a channel that was coded with it, {shared.text(header.rate)}")

        def data() -> Iterator[bytes]:
            with naming(name):
                yield from muting.stream(metadata)
                reading.close()  # Windows replaces no open file
                if path and before and stamp(path) != before:
                    raise FileError("another program changed it meanwhile; try again")

        if target is not None:
            write_stream(found, data(), target, like=status_of(source), force=force)
        elif path is not None:
            real = path.resolve()
            remove_leftovers(real.parent, [real.name])  # a killed `tag` may leave a whole copy
            notes += ["its other hard links keep the sound"] if real.stat().st_nlink > 1 else []
            write_stream(found, data(), path, force=True)
    return notes


def _require_replaceable(path: Path | None) -> Stamp | None:
    if path is None or (path.exists() and not path.is_file()):
        raise UsageError("only a plain file can be muted in place")
    path.open("r+b").close()  # which a file that is read-only refuses
    return stamp(path)


def _samples(start: float, end: float, rate: int, length: int) -> range:
    """A range that would mute nothing is a slip, and must not pass for done."""
    samples = range(*(round(min(time * rate, length)) for time in (start, end)))
    if samples.start >= length:
        raise UsageError(f"{start:g} s is past the end, which is at {length / rate:.3f} s")
    if not samples:
        raise UsageError(f"the range from {start:g} s to {end:g} s holds no samples")
    return samples


def _without_traces(metadata: Metadata) -> tuple[Metadata, list[str]]:
    """The metadata without what was, or may have been, measured on the samples, and what went."""
    chunks, gone = [], []
    for name, content in metadata.chunks:
        is_measured = len(content) >= _BEXT_LOUDNESS.stop and content[_BEXT_VERSION] >= b"\2"
        if name == BEXT and is_measured:
            before, after = content[: _BEXT_LOUDNESS.start], content[_BEXT_LOUDNESS.stop :]
            content = before + _NOT_MEASURED + after
        if name in _KEPT_CHUNKS:
            chunks.append((name, content))
        else:
            gone.append(chunk_name(name))
    notes = [f"left out the chunks {', '.join(gone)}, which may outline the sound"] if gone else []
    return replace(metadata, chunks=tuple(chunks), wrapper=b""), notes

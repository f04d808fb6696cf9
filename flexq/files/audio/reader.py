"""Audio from a file or a pipe, block by block: all of it, or an error that names the cause."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.typing import DTypeLike

from flexq.bitstream.header import LAWS
from flexq.bitstream.metadata import MAX_METADATA_BYTES, Metadata, plain_metadata
from flexq.codec.samples import check_layout
from flexq.errors import AudioError
from flexq.files.audio import flexq_in, formats, pcm, sndfile_in, wrapper
from flexq.files.audio.containers import apple, framed, legacy, plain, wav, wav_pipe
from flexq.files.audio.containers.trailers import TOO_LARGE, without_first_tags
from flexq.files.audio.recording import Block, Reading, Recording, Shape
from flexq.files.audio.region import Region
from flexq.files.audio.wav_out import is_plain
from flexq.files.sources import Source, can_seek, name_of, naming, opened, path_of, spooled

NOT_EXACT = "the exact bytes of the WAV file, though every sample is"

_OWN_READERS = {
    "fxq": flexq_in.read,
    "wav": wav.read,
    "w64": wav.read,
    "aiff": apple.read_aiff,
    "caf": apple.read_caf,
    "sphere": plain.read_sphere,
    "au": plain.read_au,
    "sox": plain.read_sox,
    "svx": legacy.read_svx,
    "voc": legacy.read_voc,
    "wve": legacy.read_wve,
    "unsized": legacy.read_unsized,
}
_ROOM_FOR_TAGS = 1 << 20


class AudioReader:
    """A context manager that reads a path, or a binary file from where it stands.

    `coding` is how the file holds its samples, or the decoder of a compressed one gives them: a
    key of `pcm.CODINGS`. `sample_format` is the format that they decode to, and `float_type` holds
    them exactly. `frames` is the length if it is known. Recordings that were joined into one file
    are read one after another. `is_lossy` says whether the file is itself of a lossy coding, and
    `law` is the telephone coding that the samples have or came from.

    A flexq stream is read like any other file, and `header` is then its header. `stream_options`
    are DecodedStream's `model`, `jobs` and `max_samples`.

    Where audio may be missing or uncounted, only `salvage` reads on. After the last block,
    `repairs` says what it did, and `omissions` names what else the file holds that is not read.

    Plain WAV streams from a pipe; other formats are first copied to a temporary file.
    """

    def __init__(self, source: Source, salvage: bool = False, **stream_options: Any) -> None:
        self.name = name_of(source)
        self._reading = Reading(salvage, path_of(source), stream_options)
        self.repairs, self.omissions = self._reading.repairs, self._reading.omissions
        with naming(self.name), ExitStack() as self._stack:
            self._first = self._open(source, self._stack.enter_context(opened(source)))
            check_layout(*self._first.shape[:2])
            self._stack = self._stack.pop_all()
        self.rate, self.channels, self.coding = self._first.shape
        self.sample_format = pcm.CODINGS[self.coding].sample_format
        self.float_type = np.float64 if self.sample_format in ("int32", "float64") else np.float32
        self.is_lossy, self.header = self._first.is_lossy, self._first.header
        self.law = self.coding if self.coding in LAWS else self.header and self.header.law
        self.frames = None if self._first.rest else self._first.frames
        self.metadata = _within_limit(self._first.metadata, self._reading)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def blocks(self, dtype: DTypeLike = np.float32) -> Iterator[np.ndarray]:
        """The samples, once: floats (n, channels) at full scale 1."""
        with naming(self.name):
            for shape, run in groupby(self._all_blocks(), itemgetter(0)):
                if shape == self._first.shape:
                    blocks: Iterator[np.ndarray] = map(itemgetter(1), run)
                else:
                    self._reading.doubt(self._change(shape), "it was converted to how it starts")
                    blocks = self._converted(shape, run)
                yield from (pcm.to_float(samples, self.coding, dtype) for samples in blocks)

    def exact_metadata(self) -> Metadata:
        """`metadata`, with all that it takes to restore a whole, intact WAV file byte for byte."""
        if self._first.wrapper is None:
            return self.metadata
        around = None if self._first.rest or self.repairs else self._first.wrapper()
        if around is not None:
            if self.metadata == Metadata() and is_plain(around, *self._first.shape):
                return self.metadata
            whole = wrapper.attach(self.metadata, around, *self._first.shape)
            with suppress(AudioError):
                plain_metadata(whole)
                self.omissions.clear()
                return whole
        self._reading.omit(NOT_EXACT)
        return self.metadata

    def _open(self, source: Source, file: BinaryIO) -> Recording:
        if file is source or not can_seek(file):
            pipe = wav_pipe.Pipe(file)
            if recording := pipe.stream(self._reading):
                return recording
            file = self._stack.enter_context(spooled(file, bytes(pipe.held)))
            self._reading.path = None
        self._stack.callback(self._reading.resources.close)
        path = path_of(source)
        return _read(Region(file), path.suffix.lower() if path else "", self._reading)

    def _all_blocks(self) -> Iterator[Block]:
        recording, frames = self._first, 0
        while True:
            for block in recording.blocks:
                frames += len(block[1])
                yield block
            self._reading.resources.close()
            if not recording.rest:
                break
            recording = _read(recording.rest, "", self._reading)
            if not _is_part_of(recording.metadata, self.metadata):
                self._reading.omit(
                    "the metadata of the recordings that are joined on behind the first"
                )
        if self.repairs and not frames:
            raise AudioError("none of its audio can be recovered")

    def _change(self, shape: Shape) -> str:
        names = ("sample rate", "number of channels", "sample format")
        changes = zip(names, self._first.shape, shape, strict=True)
        name, old, new = next(change for change in changes if change[1] != change[2])
        return f"its {name} changes part-way, from {old} to {new}"

    def _converted(self, shape: Shape, run: Iterator[Block]) -> Iterator[np.ndarray]:
        """In the first recording's shape. More channels are mixed in, and fewer are repeated."""
        check_layout(shape.rate, shape.channels)
        own, other = np.ogrid[: self.channels, : shape.channels]
        fewer = min(self.channels, shape.channels)
        feeds = (own % fewer == other % fewer).astype(np.float32)
        mix = (feeds / feeds.sum(axis=1, keepdims=True)).T
        floats = (pcm.to_float(samples, shape.coding) @ mix for _, samples in run)
        for block in pcm.resampled(floats, shape.rate, self.rate, self.channels):
            yield pcm.from_float(block, self.coding)


def _read(region: Region, ending: str, reading: Reading) -> Recording:
    """The first recording in `region`, by the reader that the table of formats names."""
    if not region:
        raise AudioError("it is empty")
    if ending == formats.CORRECTION:
        raise AudioError("it only corrects a WavPack file; wvunpack makes a WAV file of the two")
    format, start = formats.identify(region, ending)
    if format is None and ending in formats.HEADERLESS:
        coding = formats.HEADERLESS[ending]
        raise AudioError(
            "it has no header, so its sample rate and number of channels are unknown; state them "
            f"with: ffmpeg -f {coding} -ar RATE -ac CHANNELS -i IN -c copy OUT.wav"
        )
    _, first_tags = without_first_tags(region[:start], reading)
    if format is None:
        recording = sndfile_in.read(region[start:], reading, {})
    elif format.reader in _OWN_READERS:
        recording = _OWN_READERS[format.reader](region[start:], reading)
    elif format.reader:
        recording = framed.read(region[start:], format.reader, reading)
    else:
        raise AudioError("flexq has no decoder for its format")
    if not start:
        return recording
    parts = [first_tags, recording.metadata]  # of bare frames, that is only a short tag at the end
    return recording._replace(
        metadata=reading.together(*(parts[::-1] if format and format.weak else parts)),
        wrapper=recording.wrapper and (lambda: None),
    )


def _is_part_of(part: Metadata, whole: Metadata) -> bool:
    return (
        part.tags.items() <= whole.tags.items()
        and {*part.chunks, *part.pictures} <= {*whole.chunks, *whole.pictures}
        and part.channel_mask in (0, whole.channel_mask)
    )


def _within_limit(metadata: Metadata, reading: Reading) -> Metadata:
    """Without the pictures that a stream has no room for."""
    room = MAX_METADATA_BYTES - _ROOM_FOR_TAGS - sum(len(content) for _, content in metadata.chunks)
    kept = []
    for picture in metadata.pictures:
        if len(picture.data) <= room:
            kept.append(picture)
            room -= len(picture.data)
        else:
            reading.omit(TOO_LARGE)
    return replace(metadata, pictures=tuple(kept))

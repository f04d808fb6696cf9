"""Reads a flexq stream as an audio file, so that it can be coded again, measured or trained on."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from flexq.errors import AudioError
from flexq.files.audio import pcm, wrapper
from flexq.files.audio.containers import wav
from flexq.files.audio.recording import SOME_TAKEN, Block, Reading, Recording, Shape
from flexq.files.audio.region import Region


def read(region: Region, reading: Reading) -> Recording:
    """The samples that `flexq decode` would write. A user's model is looked for beside the file."""
    from flexq.files.stream_in import DecodedStream  # no other format needs the decoder

    path = None if region.start else reading.path
    source = path or reading.resources.enter_context(region.as_file({}))
    stream = DecodedStream(source, salvage=reading.salvage, **reading.stream_options)
    header = reading.resources.enter_context(stream).header
    shape, around = Shape(header.rate, header.channels, header.coding), wrapper.find(header)
    if around:
        with suppress(AudioError):  # only to name what the wrapper alone holds
            head, tail = Region(io.BytesIO(around.head)), Region(io.BytesIO(around.tail))
            wav.metadata_around(head, tail, reading)

    def blocks() -> Iterator[Block]:
        for block in stream.blocks():
            yield shape, pcm.from_float(block, shape.coding)
        for damage in stream.damage:
            reading.doubt(str(damage), SOME_TAKEN)

    return Recording(
        shape,
        blocks(),
        stream.frames,
        replace(header.metadata, wrapper=b""),
        wrapper=around and (lambda: around),
        is_lossy=header.mode != "lossless",
        header=header,
    )

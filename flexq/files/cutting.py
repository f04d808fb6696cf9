"""One stream to another that holds a part of it."""

from collections.abc import Iterator, Mapping
from typing import Any

from flexq.codec.excerpting import Excerpt
from flexq.files.convert import Progress, guarantee, status_of, write_stream
from flexq.files.report import Report
from flexq.files.sources import Source, naming
from flexq.files.stream_in import DecodedStream


def cut_file(
    source: Source,
    target: Source,
    options: Mapping[str, Any],
    progress: Progress | None = None,
    **overwrite: bool,
) -> Report:
    """`options` are those of DecodedStream, and `overwrite` those of atomic_write."""
    with DecodedStream(source, **{**options, "start": options.get("start") or 0}) as part:

        def data() -> Iterator[bytes]:
            with naming(part.name):
                snr, frames = guarantee(part.header), part.frames or 0
                excerpt = Excerpt(part.stored, part.model, part.begin, frames, snr)
                yield from excerpt.stream(part.header.metadata)

        write_stream(part.model, data(), target, like=status_of(source), **overwrite)
    return Report()

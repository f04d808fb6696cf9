"""Wrappers for the four places where lhotse handles audio without asking its backend."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, partial, wraps
from typing import Any

from lhotse import AudioSource, Recording
from lhotse.shar.writers import AudioTarWriter, shar
from lhotse.utils import fastcopy

from flexq.bitstream.header import ARCHIVE_MODES
from flexq.files.describe import stream_info

LOSSY, LOSSLESS = FORMATS = "fxq", "fxq-lossless"

manifest_rate = ContextVar[int | None]("manifest_rate", default=None)
"""While a recording loads, the sample rate that its manifest gives its sources."""


@cache
def install(stream_of: Callable[[Any], Any]) -> None:
    """Wrap them, once. `stream_of` gives the stream behind a path or bytes, or None."""
    load_audio, move_to_memory = Recording.load_audio, Recording.move_to_memory
    format_of, resolve_writer = AudioSource.format.fget, shar.resolve_writer

    def stream_behind(source: Any) -> Any:
        return stream_of(source.source) if source.type in ("file", "memory") else None

    @wraps(load_audio)
    def load_at_the_manifests_rate(recording: Any, *arguments: Any, **options: Any) -> Any:
        """lhotse tells a backend only the rate after its own resampling."""
        steps = (x if isinstance(x, dict) else x.to_dict() for x in recording.transforms or [])
        rates = filter(None, (step["kwargs"].get("source_sampling_rate") for step in steps))
        with manifest_rate.set(next(rates, recording.sampling_rate)):
            return load_audio(recording, *arguments, **options)

    @wraps(move_to_memory)
    def move_streams_to_memory(recording: Any, *arguments: Any, **options: Any) -> Any:
        """lhotse opens the file that a manifest names, which may be gone."""
        sources = [
            fastcopy(x, source=str(path)) if x.type == "file" and (path := stream_behind(x)) else x
            for x in recording.sources
        ]
        return move_to_memory(fastcopy(recording, sources=sources), *arguments, **options)

    def format_of_streams(source: Any) -> str:
        """lhotse asks soundfile. An archive must not turn lossy when it is saved as "original"."""
        if (stream := stream_behind(source)) is None:
            return format_of(source)
        return LOSSLESS if stream_info(stream).mode in ARCHIVE_MODES else LOSSY

    def resolve_stream_writer(name: str, *arguments: Any, **options: Any) -> Any:
        """Shar has a fixed list of formats."""
        if name in FORMATS:
            return partial(AudioTarWriter, format=name), ".tar"
        return resolve_writer(name, *arguments, **options)

    Recording.load_audio = load_at_the_manifests_rate
    Recording.move_to_memory = move_streams_to_memory
    AudioSource.format = property(format_of_streams)
    shar.resolve_writer = resolve_stream_writer

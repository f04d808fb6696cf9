"""What a stream or a model is, without decoding it. Streams need no numpy."""

from contextlib import ExitStack
from dataclasses import dataclass

from flexq.bitstream.header import ARCHIVE_MODES, LAWS
from flexq.bitstream.stored import StoredStream
from flexq.codec.model.table import built_in_name
from flexq.errors import StreamError
from flexq.files.audio import recorder_fields
from flexq.files.sources import Input, name_of, naming, seekable


@dataclass(frozen=True)
class StreamInfo:
    """A stream. `bitrate` is kb/s of the whole file, and None if it has no samples.

    `muted` and `lost` are the seconds that `mute` and `repair` have made silent, `end_lost` says
    that `repair` found no end, and `history` tells all three in words.
    """

    format: int
    mode: str
    rate: int
    channels: int
    channel_mask: int
    sample_format: str
    frames: int
    duration: float
    size: int
    bitrate: float | None
    band_snr: float | None
    model: str | None
    built_in: str | None
    second_model: str | None
    tags: dict[str, str]
    chunks: list[str]
    source_hash: str | None
    pictures: list[str]
    snr: float | None
    law: str | None
    bext: dict[str, str | int]
    guano: dict[str, str]
    muted: list[tuple[float, float]]
    lost: list[tuple[float, float]]
    end_lost: bool
    history: list[str]


@dataclass(frozen=True)
class ModelInfo:
    """A model. `parts` counts the numbers in each part, and `settings` lists single ones."""

    format: int
    model: str
    built_in: str | None
    rate: int
    size: int
    parts: dict[str, int]
    settings: dict[str, float]
    generation: int
    stages: dict[str, list[str]]


def info(source: Input) -> StreamInfo | ModelInfo:
    """Describe the stream or model in a path, file or bytes, reading only a stream's two ends.

    A file that can seek is left where it was found.
    """
    name = name_of(source)
    with naming(name), seekable(source) as file, ExitStack() as stack:
        origin = file.tell()
        stack.callback(file.seek, origin)
        is_model = file.read(10)[4:] == b'\0\0\0\0{"'  # a size of 64 bits, and then JSON
        file.seek(origin)
        if not is_model:
            return _stream_info(StoredStream(file))
        from flexq.codec.model.file import MAX_MODEL_BYTES

        return _model_info(file.read(MAX_MODEL_BYTES + 1), name)


def stream_info(source: Input) -> StreamInfo:
    """`info`, where a model is an error."""
    about = info(source)
    if not isinstance(about, StreamInfo):
        raise StreamError(f"{name_of(source)}: it is a model, and not a stream")
    return about


def _stream_info(stream: StoredStream) -> StreamInfo:
    header, end = stream.header, stream.require_intact_ends()
    frames, chunks = end.length - header.trim, dict(header.metadata.chunks)
    return StreamInfo(
        format=header.version,
        mode=header.mode,
        rate=header.rate,
        channels=header.channels,
        channel_mask=header.metadata.channel_mask,
        sample_format=header.coding,
        frames=frames,
        duration=frames / header.rate,
        size=stream.size,
        bitrate=8 * stream.size * header.rate / frames / 1000 if frames else None,
        band_snr=header.band_snr,
        model=None if header.mode in ARCHIVE_MODES else header.model_hash.hex(),
        built_in=built_in_name(header.model_hash),
        second_model=second.hex() if (second := header.second_model_hash) else None,
        tags=header.metadata.tags,
        chunks=[name.decode("latin-1") for name, _ in header.metadata.chunks],
        source_hash=None if end.source_hash is None else end.source_hash.hex(),
        pictures=[f"{p.mime}, {len(p.data)} bytes" for p in header.metadata.pictures],
        snr=header.snr,
        law=header.coding if header.coding in LAWS else header.law,
        bext=recorder_fields.bext(chunks.get(recorder_fields.BEXT, b"")),
        guano=recorder_fields.guano(chunks.get(recorder_fields.GUANO, b"")),
        muted=header.muted.seconds(header.rate),
        lost=header.lost.seconds(header.rate),
        end_lost=header.is_end_lost,
        history=header.history,
    )


def _model_info(data: bytes, name: str) -> ModelInfo:
    from flexq.codec.model.file import Model

    model = Model(data, name)
    arrays = {name: array for name, array in sorted(model.arrays.items()) if "." in name}
    parts: dict[str, int] = {}
    for array_name, array in arrays.items():
        part = array_name.partition(".")[0]
        parts[part] = parts.get(part, 0) + array.size
    return ModelInfo(
        format=int(model.arrays["version"]),
        model=model.hash.hex(),
        built_in=built_in_name(model.hash),
        rate=model.rate,
        size=len(data),
        parts=parts,
        settings={name: array.item() for name, array in arrays.items() if array.ndim == 0},
        generation=model.generation,
        stages={part: list(model.stages(part)) for part in parts if model.stages(part)},
    )

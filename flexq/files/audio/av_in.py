"""Opens compressed audio through PyAV, which is imported only then, and reads its metadata."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

from flexq.bitstream.metadata import SPEAKERS, Metadata, Picture, decode_text
from flexq.errors import AudioError
from flexq.files.audio import pcm
from flexq.files.audio.av_track import Track
from flexq.files.audio.recording import Block, Reading, Recording
from flexq.files.audio.span import Span

_COUNTED = ("mov", "wv", "ape", "tta", "tak")  # the duration of the others may be a guess
_TAG_NAMES = {
    "album_artist": "albumartist",
    "track": "tracknumber",
    "disc": "discnumber",
    "encoder": "software",
    "encoded_by": "encodedby",
}
_OF_THE_CONTAINER = re.compile(
    "major_brand|minor_version|compatible_brands|handler_name|vendor_id|duration|itunsmpb"
    "|waveformatextensible_channel_mask|(bps|number_of_|_statistics_).*"
)
_OPUS_RATES = (8000, 12000, 16000, 24000)
_FRONT_COVER = 3


def read(
    span: Span,
    demuxer: str,
    reading: Reading,
    patches: Mapping[int, bytes],
    frames: int = 0,
    with_metadata: bool = True,
) -> Recording:
    """The recording in `span`, once `patches` have put its header right.

    `frames` is its stated length, if the caller knows one. FFmpeg never chooses the demuxer, as
    those of playlists would open other files and addresses.
    """
    import av

    file = reading.resources.enter_context(span.as_file(patches))
    try:
        container = av.open(file, "r", demuxer)
    except (av.FFmpegError, OSError, ValueError) as error:  # the last two from a wild seek
        cause = getattr(error, "strerror", error)
        raise AudioError(f"its header is damaged, or of a kind unknown ({cause})") from error
    reading.resources.enter_context(container)
    stream = _only_track(container)
    if demuxer in _COUNTED and stream.duration:
        frames = round(stream.duration * stream.time_base * stream.cctx.rate)
    elif demuxer == "avi":
        frames = round(stream.frames * stream.time_base * stream.cctx.rate)
    track = Track(stream, demuxer, span, frames, reading)
    blocks = track.blocks()
    setup = stream.codec_context.extradata or b""
    source_rate = int.from_bytes(setup[12:16], "little") if setup.startswith(b"OpusHead") else 0
    if demuxer == "ogg" and source_rate in _OPUS_RATES:
        blocks = _at_rate(blocks, source_rate)
    first = next(blocks, None)  # only a decoded frame is sure to tell the rate
    if first is None:
        raise AudioError("it has no audio that can be decoded")
    metadata = _metadata(container, stream, track.images, reading) if with_metadata else Metadata()
    metadata |= Metadata(channel_mask=_mask(track.speakers))
    blocks = chain([first], blocks)
    return Recording(first[0], blocks, frames or None, metadata, is_lossy=not track.is_lossless)


def tag_name(key: str) -> str:
    """flexq's name, which is that of Vorbis comments, for FFmpeg's name of a tag."""
    return _TAG_NAMES.get(key.lower(), key.lower())


def _only_track(container: Any) -> Any:
    tracks = container.streams.audio
    if not tracks:
        raise AudioError("it has no audio track")
    if len(tracks) > 1:
        raise AudioError(
            f"it has {len(tracks)} audio tracks, and a stream holds one; copy out each track N, "
            "from 0, with: ffmpeg -i IN -map 0:a:N -c copy OUT.mka"
        )
    if tracks[0].codec_context is None:
        raise AudioError("flexq has no decoder for its coding")
    return tracks[0]


def _at_rate(blocks: Iterator[Block], rate: int) -> Iterator[Block]:
    """Opus decodes at 48 kHz, whatever the rate of the audio that it was made from."""
    for shape, run in groupby(blocks, itemgetter(0)):
        floats = (pcm.to_float(samples, shape.coding) for _, samples in run)
        for samples in pcm.resampled(floats, shape.rate, rate, shape.channels):
            yield shape._replace(rate=rate, coding="float32"), samples


def _mask(speakers: list[str]) -> int:
    """None is needed for mono and stereo, and none fits speakers that WAV would order otherwise."""
    if len(speakers) <= 2 or speakers != [name for name in SPEAKERS if name in speakers]:
        return 0
    return sum(1 << SPEAKERS.index(name) for name in speakers)


def _metadata(container: Any, track: Any, images: dict[int, bytes], reading: Reading) -> Metadata:
    def text(value: str) -> str:
        return decode_text(value.encode(errors="surrogateescape"))

    tags = {
        tag_name(text(key)): text(value)
        for key, value in chain(track.metadata.items(), container.metadata.items())
        if not _OF_THE_CONTAINER.fullmatch(key.lower()) and (key, value) != ("language", "und")
    }
    pictures = []
    for stream in container.streams:
        if stream.index in images:
            codec = stream.codec_context.name if stream.codec_context else "unknown"
            is_back = stream.metadata.get("comment") == "Cover (back)"
            kind, mime = _FRONT_COVER + is_back, f"image/{codec.replace('mjpeg', 'jpeg')}"
            title = text(stream.metadata.get("title", ""))
            pictures.append(Picture(kind, mime, title, images[stream.index]))
        elif stream.type != "audio":
            reading.omit(f"its {stream.type} track")
    if container.chapters():
        reading.omit("its chapters")
    return Metadata(tags, pictures=tuple(pictures))

"""Opens compressed audio through PyAV, which is imported only then, and reads its metadata."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from flexq.bitstream.metadata import SPEAKERS, Metadata, Picture, decode_text, encode_text
from flexq.errors import AudioError
from flexq.files.audio import flac_metadata, id3, timing
from flexq.files.audio.av_track import Track
from flexq.files.audio.containers import mp4
from flexq.files.audio.recording import Block, Reading, Recording
from flexq.files.audio.region import Region, file_errors_as_they_are

_COUNTED = ("mov", "wv", "ape", "tta", "tak")  # the duration of the others may be a guess
_TAG_NAMES = {
    "album_artist": "albumartist",
    "track": "tracknumber",
    "disc": "discnumber",
    "encoder": "software",
    "encoded_by": "encodedby",
}
_OF_THE_CONTAINER = re.compile(
    "(major_brand|minor_version|compatible_brands|handler_name|vendor_id|itunsmpb"
    "|waveformatextensible_channel_mask|metadata_block_picture|(bps|number_of_|_statistics_).*)=.*"
    "|duration=[0-9:.]*|language=und|creation_time=1970-01-01t00:00:00.*",
    re.DOTALL,
)
_FRONT_COVER = 3


def read(
    region: Region,
    demuxer: str,
    reading: Reading,
    patches: Mapping[int, bytes],
    frames: int = 0,
    tags: dict[str, str] | None = None,
) -> Recording:
    """The recording in `region`, once `patches` have put its header right.

    `frames` is its stated length and `tags` are its tags, if the caller knows them.
    """
    stream = _open(region, demuxer, reading, patches, {})
    gapless = stream.container.metadata.get("iTunSMPB", "")
    edits = None
    if demuxer == "mov":
        holders = stream.container, *stream.container.streams
        mp4.name_unread_notes(region, chain(*(one.metadata.values() for one in holders)), reading)
        edits = mp4.presented(region, stream.id, gapless, reading)
    if edits:
        stream = _open(region, demuxer, reading, patches, {"ignore_editlist": "1"})
    if demuxer in _COUNTED and stream.duration:
        frames = round(stream.duration * stream.time_base * stream.cctx.rate)
    elif demuxer == "avi":
        frames = round(stream.frames * stream.time_base * stream.cctx.rate)
    track = Track(stream, demuxer, region, frames, reading, is_trimmed=not edits)
    blocks = track.blocks()
    first = next(blocks, None)  # only a decoded frame is sure to tell the rate
    if first is None:
        raise AudioError("it has no audio that can be decoded")
    shape, blocks = first[0], chain([first], blocks)
    # FFmpeg 9 writes a wrong MD5 sum into Ogg.
    has_wrong_sum = demuxer == "ogg" and re.search(b"Lavf|ffmpeg", region.read(0, 256))
    if stream.cctx.name == "flac" and not has_wrong_sum:
        blocks = flac_metadata.checked(blocks, stream.cctx.extradata or b"", reading)
    if edits:
        ranges = [
            range(round(start * shape.rate), round(stop * shape.rate)) for start, stop in edits
        ]
        blocks, frames = timing.within(blocks, ranges), sum(r.stop - r.start for r in ranges)
    blocks, mask = _in_wav_order(blocks, track.speakers, reading)
    metadata = _metadata(stream, track.images, reading, tags) | Metadata(channel_mask=mask)
    return Recording(shape, blocks, frames or None, metadata, is_lossy=not track.is_lossless)


def tag_name(key: str) -> str:
    """flexq's name, which is that of Vorbis comments, for FFmpeg's name of a tag."""
    return _TAG_NAMES.get(key.lower(), key.lower())


def as_tags(entries: Iterable[tuple[str, str]]) -> dict[str, str]:
    """By flexq's names, and without those that only describe a container."""
    return id3.gathered(
        (tag_name(key), value)
        for key, value in entries
        if not _OF_THE_CONTAINER.fullmatch(f"{key}={value[:32]}".lower())
    )


def _open(
    region: Region,
    demuxer: str,
    reading: Reading,
    patches: Mapping[int, bytes],
    options: dict[str, str],
) -> Any:
    """The one audio track that can be decoded.

    FFmpeg never chooses the demuxer, as those of playlists would open other files and addresses.
    """
    import av

    file = reading.resources.enter_context(region.as_file(patches))
    try:
        with file_errors_as_they_are():
            container = av.open(file, "r", demuxer, container_options=options)
    except (av.FFmpegError, OSError, ValueError) as error:  # the last two from a wild seek
        cause = getattr(error, "strerror", error)
        raise AudioError(f"its header is damaged, or of a kind unknown ({cause})") from error
    tracks = reading.resources.enter_context(container).streams.audio
    known = [track for track in tracks if track.cctx is not None]
    if not known:
        raise AudioError(
            "flexq has no decoder for its coding" if tracks else "it has no audio track"
        )
    if len(known) > 1:
        raise AudioError(
            f"it has {len(tracks)} audio tracks, and a stream holds one; copy out each track N, "
            "from 0, with: ffmpeg -i IN -map 0:a:N -c copy OUT.mka"
        )
    if len(tracks) > 1:
        reading.omit("its other audio track, for which flexq has no decoder")
    return known[0]


def _in_wav_order(
    blocks: Iterator[Block], speakers: list[str], reading: Reading
) -> tuple[Iterator[Block], int]:
    """The blocks, and the mask of their speakers. None is needed for mono and stereo."""
    order = [speakers.index(name) for name in SPEAKERS if name in speakers]
    if len(order) < len(speakers):
        if len(speakers) > 2 and set(speakers) - {"NONE", "UNK", "UNSD"}:
            reading.omit("its speaker layout")
        return blocks, 0
    if order != sorted(order):
        blocks = ((s, x[:, order] if s.channels == len(order) else x) for s, x in blocks)
    mask = sum(1 << SPEAKERS.index(name) for name in speakers)
    return blocks, mask if len(speakers) > 1 and mask != 0b11 else 0


def _metadata(
    track: Any, images: dict[int, bytes], reading: Reading, tags: dict[str, str] | None
) -> Metadata:
    def text(value: str) -> str:
        return decode_text(encode_text(value))

    def of(holder: Any) -> Metadata:
        return Metadata(as_tags((text(key), text(value)) for key, value in holder.metadata.items()))

    pictures = []
    for stream in track.container.streams:
        if stream.index in images:
            codec = stream.cctx.name if stream.cctx else "unknown"
            is_back = stream.metadata.get("comment") == "Cover (back)"
            kind, mime = _FRONT_COVER + is_back, f"image/{codec.replace('mjpeg', 'jpeg')}"
            title = text(stream.metadata.get("title", ""))
            pictures.append(Picture(kind, mime, title, images[stream.index]))
        elif stream.type != "audio":
            reading.omit(f"its {stream.type} track")
    if track.container.chapters() and tags is None:  # or they are among the comments
        reading.omit("its chapters")
    found = reading.together(of(track), of(track.container)).tags if tags is None else tags
    return Metadata(found, pictures=tuple(pictures))

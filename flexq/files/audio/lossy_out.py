"""Writes decoded audio as Opus, MP3 or M4A, for people who have a player and no flexq."""

from collections.abc import Iterable
from itertools import chain
from typing import BinaryIO, NamedTuple

import numpy as np

from flexq.bitstream.header import Header
from flexq.codec.samples import as_float
from flexq.errors import AudioError
from flexq.files.audio import pcm


class _Format(NamedTuple):
    muxer: str
    codec: str
    most_channels: int
    bits_per_sample: int  # enough to add little to what the stream has already lost


_FORMATS = {
    "opus": _Format("ogg", "libopus", 8, 2),
    "mp3": _Format("mp3", "libmp3lame", 2, 3),
    "m4a": _Format("ipod", "aac", 8, 3),
}
_LAYOUTS = ("mono", "stereo", "3.0", "quad", "5.0", "5.1", "6.1", "7.1")
_HIGHEST_RATE = 48000
_LEAST_BITS = 32000  # a second, for each channel
_FFMPEG_NAMES = {"tracknumber": "track", "albumartist": "album_artist", "discnumber": "disc"}
_M4A_TAGS = {*_FFMPEG_NAMES, "title", "artist", "album", "comment", "composer", "copyright"}
_M4A_TAGS |= {"date", "description", "genre", "lyrics"}


def write_lossy(
    file: BinaryIO, header: Header, blocks: Iterable[np.ndarray], name: str, rewind: bool
) -> list[str]:
    """Write blocks (n, channels), and return what the format `name` could not take.

    The rate is the lowest one of the format that holds the audio, up to 48 kHz.
    """
    import av

    format, channels, metadata = _FORMATS[name], header.channels, header.metadata
    if channels > format.most_channels:
        raise AudioError(f"{name} holds {format.most_channels} channels at most; decode to WAV")
    rates = av.Codec(format.codec, "w").audio_rates or []
    rate = min(rate for rate in rates if rate >= min(header.rate, _HIGHEST_RATE))
    floats = filter(len, pcm.resampled(map(as_float, blocks), header.rate, rate, channels))
    if (first := next(floats, None)) is None:
        raise AudioError(f"{name} cannot hold a recording without samples; decode to WAV")
    tags = {tag: text for tag, text in metadata.tags.items() if name != "m4a" or tag in _M4A_TAGS}
    options = {"fflags": "+bitexact"}  # or each run gives other bytes, and a job cannot resume
    if name == "m4a" and not rewind:
        options["movflags"] = "+empty_moov+delay_moov"
        options["frag_duration"] = "1000000"
    try:
        with av.open(_Sink(file, rewind), "w", format.muxer, container_options=options) as muxer:
            muxer.metadata.update({_FFMPEG_NAMES.get(tag, tag): text for tag, text in tags.items()})
            track = muxer.add_stream(format.codec, rate, layout=_LAYOUTS[channels - 1])
            assert isinstance(track, av.AudioStream)
            track.bit_rate = channels * max(format.bits_per_sample * rate, _LEAST_BITS)
            written = 0
            for block in chain([first], floats):
                values = np.ascontiguousarray(block).reshape(1, -1)
                frame = av.AudioFrame.from_ndarray(values, "flt", track.layout.name)
                frame.sample_rate, frame.pts = rate, written
                muxer.mux(track.encode(frame))
                written += len(block)
            muxer.mux(track.encode(None))
    except av.FFmpegError as error:
        raise AudioError(f"FFmpeg could not write it as {name}: {error.strerror}") from error
    lost = [f"its tag {tag}" for tag in metadata.tags if tag not in tags]
    lost += [f"its chunk {chunk.decode('latin-1').strip()}" for chunk, _ in metadata.chunks]
    lost += ["its pictures"] if metadata.pictures else []
    return lost + (["its sound above 24 kHz"] if header.rate > rate else [])


class _Sink:
    """Hides that a file can seek, where it must be written in order."""

    def __init__(self, file: BinaryIO, rewind: bool) -> None:
        self.write = file.write
        if rewind:
            self.seek, self.tell = file.seek, file.tell

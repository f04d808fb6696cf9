"""Writes decoded audio as Opus, MP3 or M4A, for people who have a player and no flexq."""

import io
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import BinaryIO, NamedTuple

import numpy as np

from flexq.bitstream.header import Header
from flexq.bitstream.metadata import SPEAKERS, Metadata
from flexq.codec.samples import as_float
from flexq.errors import AudioError
from flexq.files.audio import id3, pcm
from flexq.files.audio.containers import ogg
from flexq.files.audio.region import file_errors_as_they_are
from flexq.files.audio.wav_metadata import chunk_name


class _Format(NamedTuple):
    codec: str
    most_channels: int


_FORMATS = {
    "opus": _Format("libopus", 8),
    "mp3": _Format("libmp3lame", 2),
    "m4a": _Format("aac", 8),
}
_HIGHEST_RATE = 48000
_LEAST_BITS = 32000  # a second, for each channel
_OPUS_BITS, _AAC_BITS = 2, 3  # a sample: enough to add little to what the stream has already lost
_SPARE_BYTES = 1 << 14  # more than the last write of an MP3
_MP3_LEVEL = 0.1  # LAME's -V1

# The layouts that every format can state, by WAV's mask. Side and back speakers count as the same.
_LAYOUTS = {0x4: "mono", 0x3: "stereo", 0x7: "3.0", 0x33: "quad", 0x603: "quad", 0x37: "5.0"}
_LAYOUTS |= {0x607: "5.0", 0x3F: "5.1", 0x60F: "5.1", 0x63F: "7.1"}
_SIX_POINT_ONE = 0x70F
# AAC must name speakers. These keep the order, and have no LFE, of which AAC keeps only the bass.
_FULL_RANGE = ("mono", "stereo", "3.0", "quad", "5.0", "hexagonal", "7.0", "octagonal")
# For so many channels, which of WAV's stands in each place of Ogg's order.
_VORBIS_ORDERS = {3: "021", 4: "0123", 5: "02134", 6: "021453", 7: "0215643", 8: "02167453"}
_LFE, _LFE_HERTZ = SPEAKERS.index("LFE"), 240
_FAINT, _SMALL_SHARE = 1e-6, 0.01  # powers: 60 dB under full scale, and 20 dB under the whole

_FFMPEG_NAMES = {"tracknumber": "track", "albumartist": "album_artist", "discnumber": "disc"}
_M4A_TAGS = {*_FFMPEG_NAMES, "title", "artist", "album", "comment", "composer", "copyright"}
_M4A_TAGS |= {"date", "description", "genre", "lyrics"}
_R128_UNDER_REPLAYGAIN = 5  # dB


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
    mask = metadata.channel_mask
    layout = _LAYOUTS.get(mask) if mask.bit_count() == channels else None
    audio = _Audio(chain([first], floats), rate, channels, layout)
    tags = []  # that are left out
    if name == "mp3":
        _write_mp3(file, audio, metadata)
    elif name == "opus":
        tags = _write_opus(file, audio, metadata.tags)
    else:
        tags = _write_m4a(file, audio, metadata.tags, rewind)
    lost = [f"its tag {tag}" for tag in tags]
    lost += ["its pictures"] if metadata.pictures and name != "mp3" else []
    lost += [f"its chunk {chunk_name(chunk)}" for chunk, _ in metadata.chunks]
    is_stated = layout or channels == 1 or (name, channels, mask) == ("opus", 7, _SIX_POINT_ONE)
    lost += ["its speaker layout"] if mask and not is_stated else []
    return lost + (["its sound above 24 kHz"] if header.rate > rate else [])


class _Audio(NamedTuple):
    """`layout` is FFmpeg's name for the stream's own speakers, if it has some of `_LAYOUTS`."""

    blocks: Iterator[np.ndarray]
    rate: int
    channels: int
    layout: str | None


class _Sink:
    """A file for PyAV. One that must be written in order cannot seek, and is written by `drain`.

    A write to a pipe may wait, and PyAV would swallow a Ctrl-C that came meanwhile. `mend`
    changes the first bytes that are drained.
    """

    def __init__(
        self, file: BinaryIO, rewind: bool, mend: Callable[[bytes], bytes] = bytes
    ) -> None:
        self._file, self._held, self._mend = file, io.BytesIO(), mend
        self.write = file.write if rewind else self._held.write
        if rewind:
            self.seek, self.tell = file.seek, file.tell

    def drain(self) -> None:
        if data := self._held.getvalue():
            self._file.write(self._mend(data))
            self._held.truncate(self._held.seek(0))
            self._mend = bytes


def _write_mp3(file: BinaryIO, audio: _Audio, metadata: Metadata) -> None:
    """By way of a temporary file, as the first frame states the exact length.

    libsndfile writes it, since FFmpeg states a wrong delay below 32 kHz.
    """
    import soundfile

    with tempfile.TemporaryFile() as frames:
        try:
            with soundfile.SoundFile(
                frames.fileno(), "w", audio.rate, audio.channels, format="MP3", closefd=False,
                compression_level=_MP3_LEVEL, bitrate_mode="VARIABLE",
            ) as sound:  # fmt: skip
                for block in audio.blocks:
                    sound.write(block)
        except soundfile.LibsndfileError as error:
            raise AudioError(f"libsndfile could not write it as mp3: {error}") from error
        finally:  # of a full disk, libsndfile does not tell the cause, or at the end anything
            size = frames.seek(0, io.SEEK_END)
            frames.write(bytes(_SPARE_BYTES))
            frames.truncate(size)
        if metadata.tags or metadata.pictures:
            file.write(id3.pack(metadata.tags, metadata.pictures))
        frames.seek(0)
        shutil.copyfileobj(frames, file)


def _write_opus(file: BinaryIO, audio: _Audio, tags: dict[str, str]) -> list[str]:
    """Returns the tags that are left out. Gains take the form of RFC 7845, section 5.2.1."""
    kept, lost = {}, []
    for tag, text in tags.items():
        kind = re.fullmatch("replaygain_(track|album)_gain", tag)
        if kind and (gain := re.match(r" *[-+]?\d\d?(\.\d+)?", text)):
            kept[f"r128_{kind[1]}_gain"] = str(
                round(256 * (float(gain[0]) - _R128_UNDER_REPLAYGAIN))
            )
        elif tag.startswith("replaygain_"):
            lost.append(tag)
        else:
            kept[tag] = text
    if audio.channels <= 2:
        layout, coder, sink = _FULL_RANGE[audio.channels - 1], {}, _Sink(file, False)
    else:
        layout, coder = f"{audio.channels} channels", {"mapping_family": "255"}
        sink = _Sink(file, False, _as_surround)
    _mux(sink, audio._replace(layout=layout), kept, "ogg", {}, "libopus", coder, _OPUS_BITS)
    return lost


def _as_surround(data: bytes) -> bytes:
    """The start of an Opus file whose channels were coded each for itself, now stating speakers.

    Few players open the first kind, family 255. But a coder that is told of speakers keeps only the
    bass of the LFE channel. RFC 7845, section 5.1.1, has the fields.
    """
    at = data.index(b"OpusHead")
    order = bytes(map(int, _VORBIS_ORDERS[data[at + 9]]))
    page = data[: at + 18] + b"\1" + data[at + 19 : at + 21] + order
    return ogg.sealed(page) + data[len(page) :]


def _write_m4a(file: BinaryIO, audio: _Audio, tags: dict[str, str], rewind: bool) -> list[str]:
    """Returns the tags that are left out."""
    if audio.layout in ("5.1", "7.1"):
        audio = audio._replace(blocks=_with_only_bass_in_lfe(audio.blocks, audio.rate))
    audio = audio._replace(layout=audio.layout or _FULL_RANGE[audio.channels - 1])
    kept = {tag: text for tag, text in tags.items() if tag in _M4A_TAGS}
    in_order = {"movflags": "+empty_moov+delay_moov", "frag_duration": "1000000"}
    _mux(_Sink(file, rewind), audio, kept, "ipod", {} if rewind else in_order, "aac", {}, _AAC_BITS)
    return [tag for tag in tags if tag not in kept]


def _with_only_bass_in_lfe(blocks: Iterator[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    """`blocks`, and then an error if AAC has taken a real part of the LFE channel away."""
    whole = high = count = 0.0
    for block in blocks:
        yield block
        (above,), (energy,) = pcm.energy_above(block[:, [_LFE]], _LFE_HERTZ / rate)
        high, whole, count = high + above, whole + energy, count + len(block)
    if high > max(_SMALL_SHARE * whole, _FAINT * count):
        raise AudioError("m4a keeps only the bass of its LFE channel; decode to Opus, FLAC or WAV")


def _mux(
    sink: _Sink,
    audio: _Audio,
    tags: dict[str, str],
    muxer: str,
    muxer_options: dict[str, str],
    codec: str,
    codec_options: dict[str, str],
    bits_per_sample: int,
) -> None:
    import av

    options = {"fflags": "+bitexact"}  # or each run gives other bytes, and a job cannot resume
    try:
        with (
            file_errors_as_they_are(),
            av.open(sink, "w", muxer, container_options=options | muxer_options) as container,
        ):
            container.metadata.update({_FFMPEG_NAMES.get(tag, tag): tags[tag] for tag in tags})
            track = container.add_stream(codec, audio.rate, codec_options, layout=audio.layout)
            assert isinstance(track, av.AudioStream)
            track.cctx.bit_rate = audio.channels * max(bits_per_sample * audio.rate, _LEAST_BITS)
            written = 0
            for block in audio.blocks:
                values = np.ascontiguousarray(block).reshape(1, -1)
                frame = av.AudioFrame.from_ndarray(values, "flt", track.cctx.layout.name)
                frame.sample_rate, frame.pts = audio.rate, written
                container.mux(track.encode(frame))
                written += len(block)
                sink.drain()
            container.mux(track.encode(None))
        sink.drain()
    except av.FFmpegError as error:
        raise AudioError(f"FFmpeg could not write it: {error.strerror}") from error

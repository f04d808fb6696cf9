"""Decodes one track of a PyAV container, and accounts for every packet and second of it."""

import errno
from collections.abc import Iterator
from typing import Any

import numpy as np

from flexq.errors import AudioError
from flexq.files.audio import timing
from flexq.files.audio.containers import ogg
from flexq.files.audio.containers.trailers import TRIVIAL_BYTES
from flexq.files.audio.recording import ALL_TAKEN, SOME_TAKEN, Block, Reading, Shape
from flexq.files.audio.region import Region, file_errors_as_they_are

LARGEST_FRAME = 4096
"""Bytes. A recording of lossy frames may begin or end inside one, and then lacks only that one."""

_BLOCK_SAMPLES = 1 << 17
_CODINGS = {"u8": "uint8", "s16": "int16", "s32": "int32", "flt": "float32", "dbl": "float64"}
_LOSSLESS = ("flac", "wavpack", "tta", "ape", "tak")
_CHECKSUMMED = (*_LOSSLESS, "ac3", "eac3")
_BARE_FRAMES = ("mp3", "aac", "gsm", "flac", "voc")  # demuxers that skip junk without a word
_PACKETS_SIZED = ("mov", "avi", "asf", "flv", "mpegts")  # those that know a packet to be incomplete
_UNBROKEN = ("asf", "mpeg")  # where a gap in time is the only sign of damage
_TIMED = ("matroska", "mov", "ogg", "flv", "mpegts", "avi", *_UNBROKEN)  # the others count frames
_AMR_PAUSE_BYTES = 6
_MOST_RETRIES = 100
_SHORTEST_LOSS, _MOST_SILENCE = 0.1, 6 * 3600  # seconds
_LOSSLESS_SLACK, _LOSSY_SLACK = 64, 4096  # samples; a lossy count may include delay and padding


class Track:
    """`stated` is the length that the file's header gives, or 0.

    FFmpeg takes off the coder's delay and padding if the track `is_trimmed`.

    Once a block is out, `speakers` names its channels, and `images` has the container's pictures
    by the number of their stream.
    """

    def __init__(
        self,
        stream: Any,
        demuxer: str,
        region: Region,
        stated: int,
        reading: Reading,
        is_trimmed: bool,
    ) -> None:
        self._stream, self._demuxer, self._region, self._reading = stream, demuxer, region, reading
        self._context, self._stated = stream.cctx, stated
        self._rate = self._context.sample_rate
        self.is_lossless = not self._context.codec.lossy or self._context.name in _LOSSLESS
        options = {"err_detect": "crccheck+explode"} if self._context.name in _CHECKSUMMED else {}
        if (demuxer, self._context.name) == ("caf", "alac"):  # its padding would come off twice
            is_trimmed = False
        self._context.options = options | ({} if is_trimmed else {"flags2": "+skip_manual"})
        # FFmpeg takes too little or too much padding off Vorbis that is short enough for one page.
        is_vorbis = (demuxer, self._context.name) == ("ogg", "vorbis")
        self._end = (stream.duration or 0) if is_vorbis and stream.start_time == 0 else 0
        self._is_24_bit = _is_24_bit(self._context, region)
        self._seconds = self._silence = self._packets_end = 0.0
        self.speakers: list[str] = []
        self.images: dict[int, bytes] = {}

    def blocks(self) -> Iterator[Block]:
        """The first frame at once, and the others in longer blocks, with silence in their pauses.

        Python's work on each frame would take as long as decoding it, so a FIFO gathers them.
        """
        import av

        held, room, end = av.AudioFifo(), 0, self._end
        tick = float(self._stream.time_base)
        for frame, gap in timing.with_gaps(self._frames(), tick, self._rate):
            count = frame.samples
            if gap and self._is_silence(gap):
                yield from self._taken(held)
                yield from self._pause(gap, self._exact(frame))
                end -= round(gap * frame.sample_rate)
            frame.pts = None  # or the FIFO would refuse every gap
            try:
                held.write(frame)
            except ValueError:  # the rate, channels or sample format have changed
                yield from self._taken(held)
                held, room = av.AudioFifo(), 0
                held.write(frame)
            padding = max(count - end, 0) if end > 0 else 0
            seconds = (count - padding) / frame.sample_rate
            self._seconds, end = self._seconds + seconds, end - count
            if padding or held.samples >= room:
                yield from self._taken(held, padding)
                room = _BLOCK_SAMPLES // frame.layout.nb_channels
        yield from self._taken(held)
        self._check_length()

    def _taken(self, held: Any, padding: int = 0) -> Iterator[Block]:
        """All that a FIFO holds, if anything, but for the last `padding` samples."""
        if (frame := held.read()) is not None:
            shape, samples = self._exact(frame)
            yield shape, samples[: len(samples) - padding]

    def _is_silence(self, gap: float) -> bool:
        """Whether to fill a gap of so many seconds. One that shows a loss is reported."""
        if (self._demuxer in _UNBROKEN and gap > _SHORTEST_LOSS) or (
            self._demuxer == "flac" and (self._reading.salvage or not self._stated)
        ):
            self._lose([], at_an_end=False)
        return self._demuxer in _TIMED or bool(self._reading.repairs)

    def _pause(self, seconds: float, like: Block) -> Iterator[Block]:
        shape, samples = like
        if self._silence + seconds > _MOST_SILENCE:
            cause = f"its timestamps leave over {_MOST_SILENCE // 3600} hours empty"
            self._reading.doubt(cause, "such gaps were closed")
            return
        self._silence += seconds
        self._seconds += seconds
        frames, level = round(seconds * shape.rate), 128 if shape.coding == "uint8" else 0
        for at in range(0, frames, _BLOCK_SAMPLES):
            size = min(frames - at, _BLOCK_SAMPLES)
            yield shape, np.full((size, shape.channels), level, samples.dtype)

    def _frames(self) -> Iterator[Any]:
        import av

        lost: list[int] = []  # the sizes of the packets that have failed since the last good one
        is_first = True
        for packet in self._packets():
            try:
                frames = self._context.decode(packet)
            except av.FFmpegError:
                if packet is None:
                    break
                if not (self._context.name.startswith("amr") and packet.size <= _AMR_PAUSE_BYTES):
                    lost.append(packet.size)
                    continue
                # FFmpeg refuses the frames that a telephone sends while nobody speaks.
                silence = np.zeros((1, self._context.sample_rate // 50), np.float32)
                frames = [av.AudioFrame.from_ndarray(silence, "fltp", "mono")]
                frames[0].sample_rate = self._context.sample_rate
            if frames and lost:
                self._lose(lost, at_an_end=is_first)
                lost = []
            is_first &= not frames
            yield from frames
        if lost and not is_first:
            self._lose(lost, at_an_end=True)

    def _lose(self, sizes: list[int], at_an_end: bool) -> None:
        """A stated length tells whether the last bytes of a lossless file were audio."""
        is_one_frame = len(sizes) <= 2 and sum(sizes) <= LARGEST_FRAME
        if at_an_end and is_one_frame and (self._stated or not self.is_lossless):
            return
        self._reading.doubt(f"cut short or damaged at {self._seconds:.2f} s", SOME_TAKEN)

    def _packets(self) -> Iterator[Any]:
        """The track's packets, and then None, which flushes the decoder."""
        is_bare, is_flac = self._demuxer in _BARE_FRAMES, self._demuxer == "flac"
        own, read_to, last = self._stream.index, 0, 0
        packets = self._demuxed(is_bare)
        if self._demuxer == "ogg":
            setup = self._context.extradata or b""
            delay = int.from_bytes(setup[10:12], "little") if setup.startswith(b"OpusHead") else 0
            packets = ogg.timed(packets, self._region, delay)
            packets = ogg.untrimmed(packets) if self._end else packets
        for packet in packets:
            if packet.stream_index != own:
                self.images[packet.stream_index] = bytes(packet)
                continue
            if not is_bare and packet.is_corrupt and self._demuxer in _PACKETS_SIZED:
                self._lose([], at_an_end=False)
            if self._demuxer == "mov" and packet.pts is not None:
                self._packets_end = float((packet.pts + (packet.duration or 0)) * packet.time_base)
            yield packet  # first, as a change of rate costs a frame and is the better cause to name
            if is_bare and (place := packet.pos) is not None:
                if place > read_to and (read_to or not is_flac):  # whose metadata comes first
                    self._check_skipped(read_to, place)
                last, read_to = place, place + packet.size
        if is_flac and (largest := int.from_bytes(self._context.extradata[7:10])):
            read_to = min(read_to, last + largest)  # the last packet has whatever follows it too
        if is_bare:
            self._check_skipped(read_to, len(self._region))
        yield None

    def _demuxed(self, is_bare: bool) -> Iterator[Any]:
        """The packets of the track and of pictures. After an error, a demuxer may find its way."""
        import av

        container = self._stream.container
        covers = [s for s in container.streams if s.disposition & s.disposition.attached_pic]
        for _ in range(_MOST_RETRIES):
            try:
                with file_errors_as_they_are():
                    yield from (p for p in container.demux([self._stream, *covers]) if p.size)
                return
            except av.FFmpegError, ValueError, IndexError:  # a wild seek, a stray new stream
                pass
            except OSError as error:
                if error.errno != errno.EINVAL:  # which is a wild seek too
                    raise
            if not is_bare:
                self._lose([], at_an_end=False)

    def _check_skipped(self, start: int, stop: int) -> None:
        """Account for bytes that the demuxer gave to no packet."""
        allowed = TRIVIAL_BYTES if start and stop < len(self._region) else LARGEST_FRAME
        if stop - start > allowed and self._region.read(start, 3) != b"ID3":
            skipped = self._region[start:stop]
            if skipped.find(rb"[^\0]") < len(skipped) or stop < len(self._region):
                cause = f"damaged near {self._seconds:.2f} s, where some bytes are no frame"
                self._reading.doubt(cause, "they were left out")

    def _check_length(self) -> None:
        frames = round(max(self._seconds, self._packets_end) * self._rate)
        if frames < self._stated - (_LOSSLESS_SLACK if self.is_lossless else _LOSSY_SLACK):
            cause = f"cut short: it has {frames} of its {self._stated} samples"
            self._reading.doubt(cause, ALL_TAKEN)

    def _exact(self, frame: Any) -> Block:
        kind, layout = frame.format.name, frame.layout
        coding, channels = _CODINGS.get(kind.removesuffix("p")), layout.nb_channels
        if coding is None:
            raise AudioError(f"its samples are of type {kind}, which flexq does not read")
        self.speakers = self.speakers or [channel.name for channel in layout.channels]
        if kind.endswith("p") and channels > 1:
            planes = [np.frombuffer(plane, coding, frame.samples) for plane in frame.planes]
            samples = np.stack(planes, axis=1)
        else:
            values = np.frombuffer(frame.planes[0], coding, frame.samples * channels)
            samples = values.reshape(-1, channels)
        if coding == "int32" and self._is_24_bit:
            samples, coding = samples >> 8, "int24"
        return Shape(frame.sample_rate, channels, coding), samples


def _is_24_bit(context: Any, region: Region) -> bool:
    """Whether 32-bit frames have their lowest byte empty, which PyAV does not tell."""
    setup = context.extradata or b""
    if context.name == "flac":
        return (int.from_bytes(setup[12:14]) >> 4 & 31) < 24
    if context.name == "alac":
        return int.from_bytes(setup[17:18]) <= 24
    if context.name == "wavpack":
        return region.read(0, 4) == b"wvpk" and int.from_bytes(region.read(24, 1)) & 3 == 2
    return "24" in context.name or context.name in ("ape", "tta", "tak", "dca", "mlp", "truehd")

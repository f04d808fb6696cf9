"""The one rule for a header that states the size of its samples.

A size that is missing or trivially wrong gives way to what the file holds. Where audio may be
missing or uncounted, the file is refused, and salvage takes all that is there.
"""

from typing import NamedTuple

from flexq.bitstream.metadata import Metadata
from flexq.errors import AudioError
from flexq.files.audio import pcm
from flexq.files.audio.containers import chunks
from flexq.files.audio.containers.trailers import TRIVIAL_BYTES, read_trailer, without_last_tags
from flexq.files.audio.recording import ALL_TAKEN, Reading, Recording, Shape
from flexq.files.audio.region import Region
from flexq.files.audio.wav_metadata import Chunk

STRAY_BYTES = "a few stray bytes at its end"
_LIMITS = (0x7F000000, 2**31, 2**32, 2**63, 2**64)


class Extent(NamedTuple):
    """The samples, the chunks and tags behind them, and any recording behind those.

    `whole` is the file up to the end of its last chunk.
    """

    whole: Region
    samples: Region
    chunks: list[Chunk]
    metadata: Metadata
    rest: Region | None = None


def is_placeholder(size: int) -> bool:
    """Whether a writer that did not know the size may have put this: 0, or about its largest."""
    return size <= 0 or any(abs(size - limit) <= 1 << 16 for limit in _LIMITS)


def is_no_audio(unknown: int, header_bytes: int, reading: Reading) -> bool:
    """Whether so many unknown bytes behind the samples are stray ones.

    As many as the header has are samples, whose writer took the header's size off twice.
    """
    if unknown > TRIVIAL_BYTES or unknown in (header_bytes, header_bytes - 8):
        return False
    if unknown:
        reading.omit(STRAY_BYTES)
    return True


def settle(
    region: Region,
    start: int,
    stated: int,
    reading: Reading,
    dialect: chunks.Dialect | None = None,
    counted: int = 0,
) -> Extent:
    """Find the samples that begin at `start` of a file, whose header gives them `stated` bytes.

    A file of chunks has a `dialect`, and a header that counts `counted` bytes in all.
    """
    if start > len(region):
        raise AudioError("its header is damaged or cut short")
    heads: list[chunks.Head] = []
    stop = start + max(stated, 0)
    if stop <= len(region):
        heads, end = chunks.after_samples(region, stop, counted, dialect) if dialect else ([], stop)
        if heads or not is_placeholder(stated):
            trailer = read_trailer(region[end:], reading)
            is_counted = trailer.unknown and not heads and counted >= len(region)
            if not is_counted and is_no_audio(trailer.unknown, start, reading):
                behind = chunks.contents(region.read, heads, reading)
                return Extent(
                    region[:end], region[start:stop], behind, trailer.metadata, trailer.rest
                )

    body, metadata = without_last_tags(region, reading)
    heads, end = chunks.at_the_end(body, start, dialect) if dialect else ([], len(body))
    present = max(end - start, 0)
    if not is_placeholder(stated) and present - stated > TRIVIAL_BYTES:
        reading.doubt(
            f"its header counts {stated} bytes of samples, but {present} follow", ALL_TAKEN
        )
    require_all(stated, present, len(region), reading)
    return Extent(body, region[start:end], chunks.contents(region.read, heads, reading), metadata)


def require_all(stated: int, present: int, file_size: int, reading: Reading) -> None:
    """Doubt a file with fewer bytes of samples than it states, unless it states its own size."""
    is_file_size = file_size - 8 <= stated <= file_size
    if stated - present > TRIVIAL_BYTES and not (is_placeholder(stated) or is_file_size):
        reading.doubt(f"cut short: it has {present} of its {stated} bytes of samples", ALL_TAKEN)


def uncompressed(extent: Extent, shape: Shape, order: str, metadata: Metadata) -> Recording:
    """The recording whose plain samples, in the byte order "<" or ">", lie in `extent`."""
    if shape.channels <= 0 or shape.rate <= 0:
        raise AudioError("its header states no channels or no sample rate")
    frames = len(extent.samples) // pcm.frame_bytes(shape)
    blocks = pcm.blocks(extent.samples.pieces(), shape, order)
    return Recording(shape, blocks, frames, extent.metadata | metadata, extent.rest)


def compressed(recording: Recording, extent: Extent, metadata: Metadata) -> Recording:
    """A library's reading of the samples in `extent`, with all that the container holds."""
    return recording._replace(metadata=extent.metadata | metadata, rest=extent.rest)

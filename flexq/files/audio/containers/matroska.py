"""The elements of Matroska and WebM: where they end, and whether they are whole."""

import zlib
from functools import reduce

from flexq.files.audio.av_track import LARGEST_FRAME
from flexq.files.audio.containers.trailers import TRIVIAL_BYTES
from flexq.files.audio.recording import SOME_TAKEN, Reading
from flexq.files.audio.region import Region

_EBML, _SEGMENT, _CLUSTER = "1a45dfa3", "18538067", "1f43b675"
# The other elements that a segment or a cluster holds.
_ELEMENTS = {"114d9b74", "1549a966", "1654ae6b", "1c53bb6b", "1941a469", "1043a770", "1254c367"}
_ELEMENTS |= {_EBML, "e7", "5854", "a7", "ab", "a3", "a0", "af", "ec", "bf"}


def end(region: Region, reading: Reading) -> int:
    """Step over the elements. A live recorder states no sizes, and may stop inside a block."""
    at = stated_end = 0
    while at < len(region):
        head = region.read(at, 16).ljust(16, b"\0")
        name_bytes = 9 - head[0].bit_length()
        name, size_bytes = head[:name_bytes].hex(), 9 - head[name_bytes].bit_length()
        all_ones = (1 << 7 * size_bytes) - 1
        size = int.from_bytes(head[name_bytes : name_bytes + size_bytes]) & all_ones
        start = at + name_bytes + size_bytes
        if name == _EBML and at:
            break
        if name in (_SEGMENT, _CLUSTER):
            stated_end = start + size if name == _SEGMENT and size < all_ones else stated_end
            if name == _CLUSTER and start + size <= len(region):
                _check_cluster(region[start : start + size], reading)
            at = start
        elif name in _ELEMENTS and size_bytes <= 8 and start + size <= len(region):
            at = start + size
        elif (
            at < stated_end <= len(region) or region[region.find(bytes.fromhex(_CLUSTER), at + 1) :]
        ):
            reading.doubt(f"damaged at byte {region.start + at}", SOME_TAKEN)
            return region.find(bytes.fromhex(_EBML), at + 1)
        elif name in _ELEMENTS and len(region) - at <= LARGEST_FRAME:
            at = len(region)
        else:
            break
    if stated_end > len(region) + TRIVIAL_BYTES:
        reading.doubt(f"cut short: it has {len(region)} of its {stated_end} bytes", SOME_TAKEN)
        return len(region)
    return min(at, len(region))


def _check_cluster(cluster: Region, reading: Reading) -> None:
    """Its first element may be the CRC-32 of all the others."""
    if cluster.read(0, 2) == b"\xbf\x84":
        found = reduce(lambda crc, piece: zlib.crc32(piece, crc), cluster[6:].pieces(), 0)
        if found != int.from_bytes(cluster.read(2, 4), "little"):
            reading.doubt(f"damaged behind byte {cluster.start}, by its checksum", SOME_TAKEN)

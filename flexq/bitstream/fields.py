"""The field types of the container: integers of varying length, byte strings and checksums."""

from zlib import crc32

from flexq.errors import StreamError

CRC_BYTES = 4
_LONGEST_VARINT = 7


class CutShort(StreamError):
    """The bytes end inside a record. More of them may complete it."""


def varint(value: int) -> bytes:
    """Seven bits a byte, the lowest first. The top bit says that another byte follows."""
    data = bytearray()
    while value > 0x7F:
        data.append(value & 0x7F | 0x80)
        value >>= 7
    data.append(value)
    return bytes(data)


def sized(data: bytes) -> bytes:
    """`data` behind its size."""
    return varint(len(data)) + data


def sealed(record: bytes, seed: int = 0, size: int = CRC_BYTES) -> bytes:
    """`record` followed by the low `size` bytes of its CRC-32, continued from `seed`."""
    return record + crc32(record, seed).to_bytes(CRC_BYTES, "little")[:size]


class Cursor:
    """Reads the fields of the record that starts at `data[at]`."""

    def __init__(self, data: bytes | bytearray, at: int = 0) -> None:
        self.data = data
        self.start = self.at = at

    def take(self, size: int) -> bytes:
        """The next `size` bytes."""
        end = self.at + size
        if end > len(self.data):
            raise CutShort("the stream is cut short")
        taken = bytes(self.data[self.at : end])
        self.at = end
        return taken

    def varint(self, low: int, high: int) -> int:
        """The inverse of `varint`, refused outside [low, high]."""
        value = 0
        for shift in range(0, 7 * _LONGEST_VARINT, 7):
            if self.at >= len(self.data):
                raise CutShort("the stream is cut short")
            byte = self.data[self.at]
            self.at += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        if byte >= 0x80 or not low <= value <= high:
            raise StreamError("a field is out of range")
        return value

    def sized(self, limit: int) -> bytes:
        """The inverse of `sized`, refused past `limit` bytes."""
        return self.take(self.varint(0, limit))

    def seal(self, seed: int = 0, size: int = CRC_BYTES) -> bytes:
        """Check what `sealed` appended to the fields read so far, and return it."""
        wanted = crc32(self.data[self.start : self.at], seed).to_bytes(CRC_BYTES, "little")[:size]
        if self.take(size) != wanted:
            raise StreamError("wrong checksum")
        return wanted

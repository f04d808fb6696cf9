"""An intact stream from the sound blocks of one or more copies. No block is decoded."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import combinations

from flexq.bitstream import records
from flexq.bitstream.fields import CRC_BYTES
from flexq.bitstream.header import pack_settings
from flexq.bitstream.marks import Mark, merged
from flexq.bitstream.metadata import Metadata, pack_metadata, unpack_metadata
from flexq.bitstream.records import Identity, Tally
from flexq.bitstream.salvage import Assessment
from flexq.bitstream.stored import StoredStream
from flexq.errors import StreamError


def surveyed(stream: StoredStream) -> Assessment:
    """A survey that also finds an end mark with much after it, as when a tape pads a file."""
    survey = Assessment(stream)
    if not survey.ends and survey.count and (last := survey.find(survey.count - 1)):
        stop = last.stop + records.index_size(stream.header, survey.length) + records.LONGEST_FIELDS
        if stop < survey.stream.size and (shorter := stream.before(stop)).end is not None:
            return Assessment(shorter)
    return survey


class Repair:
    """Chooses each block among `copies` of one stream, by name. The earlier ones are preferred.

    Attributes:
        header: The stream's, with its metadata if a copy has that.
        lost: The numbers of the blocks that no copy has.
        doubtful: Those of blocks that were kept though no index knows them.
        length: The samples per channel in all blocks.
        has_end_mark: Whether a copy has an end mark.
        has_end: Whether the stream is known to end with its last block.
        metadata_from: The copy that has the metadata, or None.
    """

    def __init__(self, copies: Mapping[str, Assessment]) -> None:
        self._copies, surveys = copies, list(copies.values())
        self._identity = surveys[0].stream.identity
        self._end = next((survey.stream.end for survey in surveys if survey.ends), None)
        for (earlier, one), (name, other) in combinations(copies.items(), 2):
            if not _are_copies(one, other):
                raise StreamError(
                    f"{name} is not a copy of {earlier}, but another stream, "
                    "or one that was cut, muted or repaired with a loss"
                )
        self.length = self._end.length if self._end else max(each.length for each in surveys)
        self._count = -(-self.length // self._identity.header.block_length)
        self._source_hash = self._end.source_hash if self._end else None
        self.has_end_mark = self._end is not None

        self._sources: list[str | None] = []
        self.doubtful: list[int] = []
        for number in range(self._count):
            self._choose(number)
        self._drop_foreign_blocks()
        self.lost = [number for number, name in enumerate(self._sources) if name is None]
        if len(self.lost) == self._count and (self._count or not self._end):
            raise StreamError("nothing can be repaired: no block of the stream is intact")
        self.has_end = self.has_end_mark or any(map(self._shows_end, surveys))
        self.metadata_from, self._metadata = self._find_metadata()
        metadata = unpack_metadata(self._metadata) if self._metadata else Metadata()
        self.header = replace(self._identity.header, metadata=metadata)

    def taken(self) -> Counter[str]:
        """How many blocks each copy gives."""
        return Counter(name for name in self._sources if name is not None)

    def mark(self, overlap: int) -> Mark:
        """The samples that the lost blocks spoil, each with `overlap` more on both sides."""
        size, trim = self.header.block_length, self.header.trim
        spoilt = merged(range(n * size - overlap, (n + 1) * size + overlap) for n in self.lost)
        return Mark(spoilt).within(range(trim, self.length))

    def stream(self, mark: Mark, silence: Callable[[int, int], bytes]) -> Iterator[bytes]:
        """The bytes. `silence` gives the payload for a lost block, from its number and length.

        If nothing is lost they are the stream's own. Otherwise its header gets the `mark`.
        """
        identity, metadata, source_hash = self._identity, self._metadata, self._source_hash
        if self.lost or not self.has_end:
            identity, source_hash = self._marked(mark), None
        if not self.has_end and self.header.metadata.wrapper:  # it states the whole length
            metadata = pack_metadata(replace(self.header.metadata, wrapper=b""))
        yield records.pack_start(identity, metadata)
        tally = Tally()
        for number, name in enumerate(self._sources):
            length = self._length_of(number)
            if name is None:
                payload = silence(number, length)
            elif found := self._copies[name].find(number):
                payload = found.block.payload
            else:
                raise StreamError(f"{name}: another program changed it meanwhile; try again")
            record = records.pack_block(identity, number, length, payload)
            tally.add(length, record[-CRC_BYTES:])
            yield record
        index = tally.index() if identity.header.version > 1 else b""
        yield index + records.pack_end_mark(tally.end_mark(identity, source_hash))

    def _choose(self, number: int) -> None:
        indexed = [each.stream for each in self._copies.values() if each.stream.has_index]
        offers = [
            (name, checksum)
            for name, survey in self._copies.items()
            if (checksum := survey.checksum(number))
            and survey.length_of(number) == self._length_of(number)
        ]
        known = [
            name
            for name, checksum in offers
            if not indexed or any(each.index_allows(number, checksum) for each in indexed)
        ]
        self.doubtful += [number] if offers and not known else []
        self._sources.append(known[0] if known else offers[0][0] if offers else None)

    def _drop_foreign_blocks(self) -> None:
        """With every block at hand, the end mark tells a damaged index from a foreign block."""
        if self._end is None or None in self._sources:
            return
        tally = Tally()
        for number, name in enumerate(filter(None, self._sources)):
            tally.add(self._length_of(number), self._copies[name].checksum(number) or b"")
        if tally.end_mark(self._identity, self._source_hash) != self._end:
            if not self.doubtful:
                raise StreamError("some block is from another stream that starts the same")
            for number in self.doubtful:
                self._sources[number] = None
        self.doubtful = []

    def _shows_end(self, survey: Assessment) -> bool:
        """Without an end mark, a last block is still known by being short or by what follows it."""
        last = survey.find(self._count - 1) if self._count else None
        is_short = self.length % self._identity.header.block_length > 0
        return last is not None and (is_short or survey.stream.ends_at(last.stop))

    def _find_metadata(self) -> tuple[str | None, bytes]:
        for name, survey in self._copies.items():
            first = survey.find(0)
            start = first.start if first else None if survey.count else survey.stream.blocks_stop
            if (packed := survey.stream.packed_metadata(start)) is not None:
                return name, packed
        return None, b""

    def _marked(self, mark: Mark) -> Identity:
        old = self._identity.header
        header = replace(
            old.in_newest_format(self._count),
            lost=old.lost | mark,
            is_end_lost=old.is_end_lost or not self.has_end,
        )
        stream_id = self._identity.packed[-records.ID_BYTES :]
        return Identity.of(header, pack_settings(header) + stream_id)

    def _length_of(self, number: int) -> int:
        size = self._identity.header.block_length
        return min(size, self.length - number * size)


def _are_copies(one: Assessment, other: Assessment) -> bool:
    """Recordings that start alike share an identity. Their end marks or blocks tell them apart."""
    if one.stream.identity != other.stream.identity:
        return False
    if one.ends and other.ends:
        return one.stream.end == other.stream.end
    for number in range(min(one.count, other.count)):
        ours, theirs = one.checksum(number), other.checksum(number)
        if ours and theirs and ours != theirs:
            return False
    return not any(a.ends and b.length > a.length for a, b in ((one, other), (other, one)))

import io
import random
import zlib
from dataclasses import asdict, replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flexq import AudioError, LimitError, Metadata, StreamError
from flexq.bitstream import records
from flexq.bitstream.fields import sealed, sized, varint
from flexq.bitstream.header import MODES, SAMPLE_FORMATS, Header, pack_settings
from flexq.bitstream.metadata import MAX_METADATA_BYTES, unpack_metadata
from flexq.bitstream.reader import StreamReader
from flexq.bitstream.salvage import Assessment, Gap
from flexq.bitstream.stored import StoredStream
from flexq.bitstream.writer import BLOCK_OVERHEAD, StreamWriter
from reference.container import read_stream

PLAIN = Header("ce", 16000, 1, "int16", b"abcdef", 32000, 0)
TAGGED = replace(PLAIN, metadata=Metadata({"title": "Été"}, 4, ((b"bext", bytes(602)),)))
HASH = b"12345678"

headers = st.builds(
    Header,
    st.sampled_from(MODES),
    st.integers(1000, 768_000) | st.sampled_from([8000, 44100, 768_000]),
    st.integers(1, 64),
    st.sampled_from(SAMPLE_FORMATS),
    st.binary(min_size=6, max_size=6),
    st.integers(1, 2**17),
    st.integers(0, 2**24 - 1),
    st.builds(
        Metadata,
        st.dictionaries(st.text(max_size=5), st.text(max_size=9), max_size=2),
        st.sampled_from([0, 3, 2**32 - 1]),
        st.lists(st.tuples(st.binary(min_size=4, max_size=4), st.binary()), max_size=2).map(tuple),
        st.lists(st.tuples(st.integers(0, 255), st.text(), st.text(), st.binary()), max_size=2).map(
            tuple
        ),
    ),
)


def parts_of(header, payloads, last=None):
    writer = StreamWriter(header)
    lengths = [header.block_length] * (len(payloads) - 1) + [last or header.block_length]
    return [
        writer.start(payloads[:2]),
        *map(writer.block, payloads, lengths, strict=False),
        writer.end(HASH),
    ]


def random_payloads(seed, count, size=40):
    rng = random.Random(seed)
    return [rng.randbytes(rng.randrange(size)) + records.BLOCK_SYNC for _ in range(count)]


def read_all(data, step=None):
    reader, step = StreamReader(), step or max(len(data), 1)
    blocks = [b for at in range(0, len(data), step) for b in reader.push(data[at : at + step])]
    return reader.finish(), [(block.payload, block.length) for block in blocks]


def salvaged(data):
    survey = Assessment(StoredStream(io.BytesIO(data)))
    blocks = survey.blocks(range(survey.count))
    return [None if isinstance(block, Gap) else block.payload for block in blocks], survey.faults


@settings(max_examples=150)
@given(headers, st.lists(st.binary(max_size=200), max_size=5), st.integers(1), st.integers(1, 300))
def test_both_readers_return_what_was_written(header, payloads, last, step):
    data = b"".join(parts_of(header, payloads, min(last, header.block_length)))
    read_header, blocks = read_all(data, step)
    assert read_header == header
    assert [payload for payload, _ in blocks] == payloads
    fields, reference_blocks = read_stream(data)
    assert reference_blocks == blocks
    expected = asdict(header)
    expected |= expected.pop("metadata") | {"chunks": list(header.metadata.chunks)}
    assert {name: fields[name] for name in expected} == expected


def test_the_bytes_of_format_1_are_read():
    data = bytes.fromhex(
        "4658510180807d80fa0100616263646566458111004c4c"
        "f9b100036f6e6515241fe8"
        "f9b103050374776f4bf15b73"
        "f9e180807d80fa010061626364656645811185fa013ba3ffe8f1c81635"
    )
    assert read_all(data) == (replace(PLAIN, version=1), [(b"one", 32000), (b"two", 5)])
    assert salvaged(data) == ([b"one", b"two"], [])


def test_tags_change_nothing_but_the_start():
    payloads = random_payloads(0, 3)
    plain, tagged = parts_of(PLAIN, payloads), parts_of(TAGGED, payloads)
    assert plain[1:] == tagged[1:]
    identity = StoredStream(io.BytesIO(b"".join(tagged))).identity
    assert records.pack_start(identity, b"") == plain[0]


@pytest.mark.parametrize("header", [PLAIN, TAGGED])
def test_framing_is_what_rate_control_is_told(header):
    parts = parts_of(header, [bytes(3000), bytes(3000), bytes(1400)], 16000)
    framing = sum(map(len, parts)) - 7400
    writer = StreamWriter(header)
    assert framing == writer.fixed_bytes + writer.metadata_bytes + 3 * BLOCK_OVERHEAD
    if header is PLAIN:
        assert (len(parts[0]), len(parts[-1])) == (23, 6 + 35)
        assert framing == 81 + 12  # 81 in format 1
        assert framing < 0.015 * 7500  # 5 s at 12 kb/s


def test_every_bit_flip_and_every_cut_is_noticed():
    data = b"".join(parts_of(TAGGED, random_payloads(0, 3), 7))
    flips = [
        data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :]
        for at in range(len(data))
        for bit in range(8)
    ]
    for damaged in [*flips, *(data[:size] for size in range(len(data))), data + b"\0"]:
        with pytest.raises(StreamError):
            read_all(damaged)
        with pytest.raises(ValueError):
            read_stream(damaged)


def test_any_one_damaged_byte_costs_at_most_one_block():
    payloads = random_payloads(1, 4)
    data = b"".join(parts_of(TAGGED, payloads, 7))
    for at in range(len(data)):
        found, faults = salvaged(data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :])
        assert len(found) == 4 and found.count(None) + len(faults) == 1
        assert all(got in (None, wanted) for got, wanted in zip(found, payloads, strict=True))


def test_a_block_of_another_stream_fails_on_its_own():
    payloads = random_payloads(2, 4)
    ours, theirs = parts_of(PLAIN, payloads), parts_of(PLAIN, random_payloads(3, 4))
    assert salvaged(b"".join([*ours[:3], theirs[3], *ours[4:]]))[0][1:] == [
        payloads[1],
        None,
        payloads[3],
    ]
    assert salvaged(b"".join([theirs[0], *ours[1:]])) == (payloads, ["the header is damaged"])


@pytest.mark.parametrize("second", ["other", "same", "same start"])
@pytest.mark.parametrize("kept", [6, 5])
def test_salvage_takes_the_first_of_joined_streams_and_names_the_rest(second, kept):
    payloads = random_payloads(2, 4)
    others = {"other": random_payloads(3, 9), "same": payloads, "same start": payloads * 2}
    first, rest = b"".join(parts_of(PLAIN, payloads)[:kept]), parts_of(PLAIN, others[second])
    found, faults = salvaged(first + b"".join(rest))
    if kept == 6 or second == "other":
        assert found == payloads
        assert f"byte {len(first)}; the {sum(map(len, rest))} bytes" in faults[-1]
    else:  # its blocks go on in the second copy, so nothing is left out
        assert found == others[second] and faults


def test_a_block_of_a_stream_that_starts_the_same_fails_by_the_index():
    payloads = random_payloads(2, 4)
    ours, theirs = parts_of(PLAIN, payloads), parts_of(PLAIN, [*payloads[:3], b"other"])
    data = b"".join([*ours[:4], theirs[4], ours[5]])
    with pytest.raises(StreamError, match="end mark does not match"):
        read_all(data)
    assert "another stream" in salvaged(data)[1][0]
    stream = StoredStream(io.BytesIO(data))
    assert Assessment(stream).doubtful == [3]
    assert len(list(stream.blocks(range(3)))) == 3
    with pytest.raises(StreamError, match=r"damaged at 6\.00 s"):
        list(stream.blocks(range(3, 4)))


def test_blocks_out_of_order_are_refused_and_salvaged_in_order():
    payloads = random_payloads(4, 3)
    start, first, second, third, end = parts_of(PLAIN, payloads)
    data = start + third + first + second + end
    with pytest.raises(StreamError, match="out of place"):
        read_all(data)
    found, faults = salvaged(data)
    assert found == payloads and "misplaced" in faults[0]


class Counted(io.BytesIO):
    total = 0

    def read(self, size=-1):
        data = super().read(size)
        self.total += len(data)
        return data


def test_seeking_finds_every_block_and_reads_little():
    payloads = random_payloads(5, 3000, 6000)
    file = Counted(b"junk" + b"".join(parts_of(TAGGED, payloads, 7)))
    file.seek(4)
    stream = StoredStream(file)
    assert stream.header == TAGGED
    for number in [0, 1, 2998, 2999, *range(2, 2998, 37)]:
        file.total = 0
        assert [block.payload for block in stream.blocks(range(number, number + 1))] == [
            payloads[number]
        ]
        assert file.total < stream.size / 10


def test_a_newer_format_asks_for_an_upgrade():
    data = bytearray(b"".join(parts_of(PLAIN, [b"x"])))
    data[3] = 3
    with pytest.raises(StreamError, match="upgrade"):
        read_all(data)
    with pytest.raises(StreamError, match="upgrade"):
        StoredStream(io.BytesIO(data)).require_intact_ends()


def stream_with(kinds=0x20, extras=b""):
    """A stream of one block, as a later writer might make it."""
    settings = pack_settings(PLAIN)
    packed = bytes([kinds, 1]) + settings[2:] + sized(extras) + b"id!"
    identity, tally = records.Identity.of(PLAIN, packed), records.Tally()
    block = records.pack_block(identity, 0, 9, b"x")
    tally.add(9, block[-4:])
    end = records.pack_end_mark(tally.end_mark(identity, None))
    return records.pack_start(identity, b"") + block + end


def test_an_unknown_even_field_is_skipped():
    data = stream_with(extras=b"\6" + sized(bytes(100)) + b"\1\1\5")
    assert read_all(data) == (replace(PLAIN, trim=5), [(b"x", 9)])
    assert salvaged(data) == ([b"x"], [])
    assert read_stream(data)[0]["trim"] == 5


@pytest.mark.parametrize("news", [{"kinds": 0xF0}, {"kinds": 0x2F}, {"extras": b"\x7f\0"}])
def test_an_unknown_mode_format_or_odd_field_asks_for_an_upgrade(news):
    for read in read_all, salvaged:
        with pytest.raises(StreamError, match=r"^the stream's .* is newer; upgrade"):
            read(stream_with(**news))


@pytest.mark.parametrize("extras", [b"\1\1\x0a", b"\1\0", b"\2\x09"])
def test_a_trim_past_the_end_and_broken_fields_are_damage(extras):
    with pytest.raises(StreamError, match="damaged"):
        read_all(stream_with(extras=extras))


@pytest.mark.parametrize(
    "change",
    [
        {"rate": 999},
        {"rate": 768_001},
        {"block_length": 2**20 + 1},
        {"variant": 2**24},
        {"channels": 65},
        {"channels": 9, "block_length": 2**20},
    ],
)
def test_settings_past_their_limits_are_refused_despite_a_right_checksum(change):
    with pytest.raises(StreamError, match="header is damaged"):
        read_all(b"".join(parts_of(replace(PLAIN, **change), [])))


def test_sizes_past_their_limits_are_refused_before_their_bytes_arrive():
    with pytest.raises(StreamError):
        StreamReader().push(
            sealed(b"FXQ\2" + pack_settings(PLAIN) + b"id!" + varint(2**25), size=2)
        )
    size = varint(records.payload_limit(PLAIN) + 1)
    with pytest.raises(StreamError):
        StreamReader().push(parts_of(PLAIN, [])[0] + records.BLOCK_SYNC + b"\0" + size)
    with pytest.raises(LimitError):
        parts_of(PLAIN, [bytes(records.payload_limit(PLAIN) + 1)])


def test_metadata_past_its_limit_is_neither_written_nor_inflated():
    huge = Metadata(chunks=((b"iXML", bytes(MAX_METADATA_BYTES)),))
    with pytest.raises(AudioError, match="too much metadata"):
        StreamWriter(replace(PLAIN, metadata=huge))
    plain = b"\0\0\1iXML" + varint(MAX_METADATA_BYTES) + bytes(MAX_METADATA_BYTES)
    with pytest.raises(StreamError):
        unpack_metadata(zlib.compress(plain, 1, -15))


def test_salvage_refuses_to_invent_a_huge_timeline():
    opening = parts_of(PLAIN, [])[0]
    mark = records.EndMark(records.Identity.of(PLAIN, opening[4:-3]), 2**47, b"00", None)
    with pytest.raises(StreamError, match="too little"):
        salvaged(opening + records.pack_end_mark(mark))


def test_a_file_of_false_sync_marks_is_refused_in_linear_time():
    mark = sealed(records.BLOCK_SYNC + b"\0" + varint(100_000))
    file = Counted(parts_of(PLAIN, [])[0] + mark * 30_000)
    with pytest.raises(StreamError, match="too damaged"):
        Assessment(StoredStream(file))
    assert file.total < 100 * file.seek(0, io.SEEK_END)

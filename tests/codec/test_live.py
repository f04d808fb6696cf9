"""Streaming and packets."""

import copy
import gc

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from signals import RATE, sweep

import flexq
from flexq.metrics import snr


def in_chunks(samples, sizes):
    at, turn = 0, 0
    while at < len(samples):
        size = sizes[turn % len(sizes)]
        yield samples[at : at + size]
        at, turn = at + size, turn + 1


def packets_of(samples, chunk=10**6, **options):
    encoder = flexq.PacketEncoder(RATE, **options)
    return [
        p for piece in in_chunks(samples, [chunk]) for p in encoder.push(piece)
    ] + encoder.finish()


def audio_of(packets, **options):
    decoder = flexq.PacketDecoder(RATE, **options)
    return np.concatenate([*(decoder.push(packet) for packet in packets), decoder.finish()])


@settings(max_examples=16)
@given(
    st.sampled_from(
        [
            {},
            {"bitrate": 3},
            {"snr": 20},
            {"mode": "cbr", "bitrate": 4},
            {"mode": "ce"},
            {"mode": "cr"},
        ]
    ),
    st.lists(st.integers(0, 30000), max_size=4).map(lambda sizes: [*sizes, 999]),
    st.integers(1, 3),
)
def test_bytes_depend_on_neither_chunks_nor_threads(speech, options, sizes, jobs):
    long = np.tile(soxr.resample(speech, RATE, 1000), 12)  # three spans
    encoder = flexq.Encoder(1000, jobs=jobs, **options)
    data = b"".join(map(encoder.push, in_chunks(long, sizes))) + encoder.finish()
    assert data == flexq.encode(long, 1000, **options)


@pytest.mark.parametrize("mode", ["vbr", "cbr"])
def test_the_encoder_holds_no_more_than_its_delay(mode):
    encoder = flexq.Encoder(1000, mode=mode, bitrate=4)
    assert encoder.push(np.zeros(encoder.delay - 1, np.float32)) == b""
    assert encoder.push(np.zeros(1, np.float32)) != b""
    assert encoder.delay <= 30 * 1000


def test_the_caller_may_reuse_its_buffer(speech):
    encoder, buffer, data = flexq.Encoder(RATE, mode="ce"), np.empty(800, np.float32), b""
    for piece in in_chunks(speech[:16000], [800]):
        buffer[:] = piece
        data += encoder.push(buffer)
    assert data + encoder.finish() == flexq.encode(speech[:16000], RATE, mode="ce")


def test_the_model_follows_the_audio(speech):
    chord = sum(sweep(48000, 48000, pitch, pitch) for pitch in (220, 277, 330, 1320)) / 5
    for samples, name in (soxr.resample(speech, RATE, 48000), "speech48-v2"), (chord, "music48-v2"):
        encoder = flexq.Encoder(48000, bitrate=24)
        encoder.push(samples)
        encoder.finish()
        assert encoder.model.name == name


@pytest.mark.parametrize("mode", ["cbr", "cr"])
def test_packets_have_one_size_and_no_offset(speech, mode):
    packets = packets_of(speech, bitrate=24, mode=mode)
    encoder = flexq.PacketEncoder(RATE, bitrate=24, mode=mode)
    assert {len(packet) for packet in packets} == {3000 * encoder.frame_length // RATE}
    assert packets == packets_of(speech, 77, bitrate=24, mode=mode)
    assert snr(speech, audio_of(packets, bitrate=24, mode=mode)[: len(speech)]) > 10


@pytest.mark.parametrize("rate", [1000, 8000, 11025, 16000, 44100, 48000])
def test_the_stated_delay_is_the_real_one_and_at_most_45_ms(rate):
    encoder, decoder = flexq.PacketEncoder(rate, bitrate=24), flexq.PacketDecoder(rate, bitrate=24)
    given_back = worst = 0
    for taken in range(1, 4 * encoder.frame_length):
        worst = max(worst, taken - given_back)
        given_back += sum(len(decoder.push(p)) for p in encoder.push(np.ones(1, np.float32)))
    assert worst == encoder.delay <= 0.045 * rate


@pytest.mark.parametrize("mode", ["cbr", "cr"])
def test_a_lost_packet_touches_only_its_neighbourhood(speech, mode):
    packets = packets_of(speech, bitrate=32, mode=mode)
    clean = audio_of(packets, bitrate=32, mode=mode)
    k = len(clean) // len(packets)
    lossy = audio_of(
        [None if at % 20 == 10 else p for at, p in enumerate(packets)], bitrate=32, mode=mode
    )
    is_near = np.isin(np.arange(len(clean)) // k % 20, [9, 10, 11])
    assert np.array_equal(lossy[~is_near], clean[~is_near])
    assert np.abs(lossy).max() < 1.5 * np.abs(clean).max()


def test_concealment_continues_a_steady_pitch_and_then_fades():
    tone = (0.3 * sweep(RATE, RATE, 200, 200) + 0.1 * sweep(RATE, RATE, 600, 600)).astype(
        np.float32
    )
    packets = packets_of(tone, bitrate=32)
    audio = audio_of([*packets[:20], *[None] * 30], bitrate=32)
    assert snr(tone[6240:6720], audio[6240:6720]) > 9
    assert np.abs(audio[-1000:]).max() < 1e-4


@pytest.mark.parametrize("rate", [16000, 48000])
def test_concealment_follows_a_gliding_pitch_at_both_ends_of_a_loss(rate, monkeypatch):
    voice = sum(sweep(rate, rate, 130 * n, 190 * n) / (4 * n) for n in range(1, 6))
    sender = flexq.PacketEncoder(rate, bitrate=32)
    packets = [None if at % 5 == 4 else p for at, p in enumerate(sender.push(voice))]

    def received():
        audio = np.concatenate([*map(flexq.PacketDecoder(rate, bitrate=32).push, packets)])
        return snr(voice[: len(audio)], audio)

    bent = received()
    monkeypatch.setattr("flexq.codec.transform.concealment._ROUNDS", 0)
    assert bent > received() + 1


def test_a_copied_coder_goes_on_as_the_original_does(speech):
    encoder, decoder = flexq.PacketEncoder(RATE), flexq.PacketDecoder(RATE)
    for packet in encoder.push(speech[8000:9000]):
        decoder.push(packet)
    results = []
    for sender, receiver in copy.deepcopy((encoder, decoder)), (encoder, decoder):
        gc.collect()
        results.append([receiver.push(packet) for packet in sender.push(speech[9000:11000])])
    assert np.array_equal(*results) and np.any(results)


@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_packets_refuse_samples_that_are_no_numbers(bad):
    with pytest.raises(flexq.AudioError, match="NaN or infinity"):
        packets_of(np.array([0, bad, 0], np.float32))


@given(st.binary(min_size=40, max_size=40))
def test_any_packet_decodes_to_finite_samples(packet):
    assert np.isfinite(audio_of([packet, None, packet], bitrate=16)).all()


@pytest.mark.parametrize("size", [0, 3, 10_000])
def test_a_packet_of_a_size_that_no_bitrate_gives_is_refused(size):
    with pytest.raises(flexq.StreamError, match=f"{size} bytes"):
        audio_of([bytes(size)])


@pytest.mark.parametrize("mode", ["cbr", "cr"])
def test_a_flipped_bit_makes_no_burst_past_full_scale(speech, mode):
    packets = packets_of(speech[8000:12000], bitrate=24, mode=mode)[:6]
    for bit in range(8 * len(packets[3])):
        flipped = bytearray(packets[3])
        flipped[bit // 8] ^= 0x80 >> bit % 8
        audio = audio_of([packets[2], flipped, packets[4]], bitrate=24, mode=mode)
        assert np.abs(audio).max() <= 1


def test_audio_far_over_full_scale_needs_a_higher_peak(speech):
    loud = 1000 * speech[:16000]
    with pytest.raises(flexq.AudioError, match="peak="):
        packets_of(loud)
    assert snr(loud, audio_of(packets_of(loud, peak=1000), peak=1000)[:16000]) > 10


def test_larger_packets_split_more_of_their_frames(speech):
    shares = []
    for bitrate in 12, 24:
        encoder = flexq.PacketEncoder(RATE, bitrate=bitrate)
        packets, scheme = encoder.push(speech), encoder._schemes.plain
        shares.append(np.mean([scheme.decode(packet, 1)[1] for packet in packets]))
    assert shares[1] > 1.3 * shares[0] > 0

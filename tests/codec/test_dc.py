"""DC has no effect on quality, and an SNR is met or refused whatever the DC."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from signals import RATE

import flexq
from flexq.codec import packets
from flexq.codec.packets import MARK

OPTIONS = [{}, {"bitrate": 12}, {"snr": 30}, *({"mode": mode} for mode in ("cbr", "ce", "cr"))]


def exact_snr(original, decoded):
    """In float64, and without the mean as signal."""
    original = original.astype(np.float64)
    return 10 * np.log10(original.var() / np.mean((original - decoded) ** 2))


def round_trip(samples, rate=RATE, **options):
    return flexq.decode(flexq.encode(samples, rate, **options))[0]


def live(samples, lost=(), **options):
    sender, receiver = flexq.PacketEncoder(RATE, **options), flexq.PacketDecoder(RATE, **options)
    sent = sender.push(samples) + sender.finish()
    heard = [receiver.push(None if at in lost else packet) for at, packet in enumerate(sent)]
    return np.concatenate([*heard, receiver.finish()])[: len(samples)]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@settings(max_examples=3)
@given(dc=st.floats(0.01, 0.9), level=st.floats(-86, -26), length=st.integers(33000, 50000))
def test_dc_changes_no_quality(speech, options, dc, level, length):
    clip = speech[:length] / speech.std() * np.float32(10 ** (level / 20))
    shifted = clip - np.float32(dc)
    plain, decoded = round_trip(clip, **options), round_trip(shifted, **options)
    assert exact_snr(shifted, decoded) == pytest.approx(exact_snr(clip, plain), abs=0.7)
    assert np.abs(decoded - shifted).max() < 2 * np.abs(plain - clip).max()


@pytest.mark.parametrize("mode", ["cbr", "cr"])
def test_live_packets_carry_dc_and_get_over_losing_it(speech, mode):
    clip = speech[:48001] / speech.std() * np.float32(10 ** (-66 / 20))
    shifted = clip + np.float32(0.5)
    plain = exact_snr(clip, live(clip, mode=mode))
    assert exact_snr(shifted, live(shifted, mode=mode)) > plain - 1
    assert exact_snr(shifted[RATE:], live(shifted, lost=[0], mode=mode)[RATE:]) > plain - 2


def test_a_packet_that_starts_like_one_with_dc_by_chance_still_decodes(speech, monkeypatch):
    usual = flexq.PacketEncoder(RATE).push(speech[:16000])[20][: len(MARK)]
    expected = live(speech[:16000])
    monkeypatch.setattr(packets, "MARK", usual)
    decoded = live(speech[:16000])
    assert not np.array_equal(decoded, expected)
    assert exact_snr(speech[:16000], decoded) > exact_snr(speech[:16000], expected) - 1


@pytest.mark.parametrize("mode", ["vbr", "ce"])
def test_the_silence_of_a_law_is_as_cheap_as_any(mode):
    constant = np.full(80000, 8, np.int16)
    data = flexq.encode(constant, 8000, mode=mode)
    assert len(data) < len(flexq.encode(0 * constant, 8000, mode=mode)) + 20
    assert np.array_equal(flexq.decode(data)[0] * 32768, constant)


@pytest.mark.parametrize("sample_format", ["int16", "int24", "float32"])
def test_a_constant_channel_is_kept_exactly(speech, sample_format):
    clip = np.stack([speech[:40000], np.full(40000, 0.05, np.float32)], axis=1)
    decoded = round_trip(clip, snr=20, sample_format=sample_format)
    scale = {"int16": 2**15, "int24": 2**23, "float32": 2**40}[sample_format]
    assert np.all(decoded[:, 1] == round(float(clip[0, 1]) * scale) / scale)
    assert exact_snr(clip[:, 0], decoded[:, 0]) >= 20


@settings(max_examples=25)
@given(
    st.sampled_from([np.float32, np.float64, np.int32]),
    st.sampled_from([0.3, 0.5, -0.9]),
    st.floats(-8, -2),
    st.sampled_from([(0, 0), (30, 0), (0, 60), (27, 27)]),
    st.sampled_from(["vbr", "ce"]),
)
def test_an_snr_over_dc_is_met_or_refused(speech, dtype, dc, size, constant_seconds, mode):
    rate = 1000
    faint = 10**size * speech[8000:16000].astype(np.float64)
    clip = dc + np.pad(faint, rate * np.array(constant_seconds))
    scale = 2**31 if dtype is np.int32 else 1
    clip = (clip * scale).astype(dtype)
    try:
        decoded = round_trip(clip, rate, snr=30, mode=mode)
    except flexq.LimitError:
        assert dtype is not np.float32
        assert size < -2.5
    else:
        assert np.array_equal(decoded, clip / scale) or exact_snr(clip / scale, decoded) >= 30

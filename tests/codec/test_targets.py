"""The promises of `bitrate` and `snr`."""

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from signals import RATE, band_energy, kbps, odd_signals, sweep

import flexq
from flexq.codec.steps import BlockSteps
from flexq.metrics import channel_snrs, snr

MODES = ("vbr", "cbr", "ce", "cr")
VARIABLE = ("vbr", "ce")
ODD = odd_signals()


def round_trip(samples, rate=RATE, **options):
    data = flexq.encode(samples, rate, **options)
    decoded, decoded_rate = flexq.decode(data)
    assert (decoded.shape, decoded_rate) == (samples.shape, rate)
    return data, decoded


def as_pcm(samples):
    return np.rint(np.clip(samples * 32768, -32768, 32767)).astype(np.int16)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("length", [0, 1, 127, 128, 129, 255, 256, 257, 319, 320, 321, 32001])
def test_every_length_comes_back(speech, mode, length):
    clip = speech[8000 : 8000 + length]
    _, decoded = round_trip(clip, mode=mode, bitrate=96)
    assert length < 100 or snr(clip, decoded) > 10


@settings(max_examples=30)
@given(st.sampled_from(VARIABLE), st.floats(6, 200), st.floats(3, 5.3))
def test_any_bitrate_lands_within_two_percent(speech, mode, bitrate, seconds):
    clip = speech[: int(seconds * RATE)]
    assert kbps(flexq.encode(clip, RATE, mode=mode, bitrate=bitrate), clip) == pytest.approx(
        bitrate, rel=0.02
    )


@pytest.mark.parametrize("mode", ["cbr", "cr"])
def test_fixed_rate_size_depends_on_duration_alone(speech, mode):
    sizes = {
        len(flexq.encode(x, RATE, mode=mode, bitrate=24))
        for x in (speech, 0 * speech, speech[::-1])
    }
    assert len(sizes) == 1
    assert sizes.pop() * 8 * RATE / len(speech) == pytest.approx(24000, rel=0.02)


@pytest.mark.filterwarnings("error")
def test_an_snr_is_met_in_silence_and_floats_at_the_scale_of_int32(speech):
    clip = np.append(np.zeros(3 * RATE, np.float32), speech) * np.float32(2**31)
    assert snr(clip, round_trip(clip, mode="ce", snr=6)[1]) >= 6


@settings(max_examples=30)
@given(st.sampled_from(VARIABLE), st.floats(5, 70), st.booleans(), st.integers(0, 40))
def test_snr_is_a_floor_on_the_written_audio(speech, mode, wanted, is_pcm, quieter_db):
    clip = speech[:40000] * np.float32(10 ** (-quieter_db / 20))
    clip = as_pcm(clip) if is_pcm else clip
    found = snr(clip, round_trip(clip, mode=mode, snr=wanted)[1])
    assert found >= wanted
    assert found <= wanted + 0.3 or wanted + quieter_db > 55  # rounding makes quiet PCM lossless


@pytest.mark.parametrize("mode", VARIABLE)
def test_snr_holds_for_each_channel_and_across_spans(speech, mode):
    loud = np.tile(soxr.resample(speech, RATE, 2000), 13)
    loud[: 26 * 2000] = 0  # a silent first span, right up to its edge
    quiet = 0.02 * loud[::-1] + 0.3
    clip = as_pcm(np.stack([loud, quiet, 0 * loud], axis=1))
    _, decoded = round_trip(clip, 2000, mode=mode, snr=25)
    assert channel_snrs(clip[:, :2], decoded[:, :2]).min() >= 25
    assert not decoded[:, 2].any()
    assert not decoded[: 25 * 2000, 0].any()


@pytest.mark.parametrize("mode", VARIABLE)
@pytest.mark.parametrize("name", [name for name in ODD if name != "dc"])
def test_snr_holds_on_odd_signals(mode, name):
    for clip in ODD[name], as_pcm(ODD[name]):
        assert snr(clip, round_trip(clip, mode=mode, snr=40)[1]) >= 40


@pytest.mark.parametrize("mode", VARIABLE)
def test_a_constant_meets_any_snr(mode):
    clip = as_pcm(ODD["dc"])
    assert np.array_equal(as_pcm(round_trip(clip, mode=mode, snr=30)[1]), clip)


@pytest.mark.parametrize(
    "options", [{}, *({"mode": mode, "bitrate": 24} for mode in MODES)], ids=str
)
@pytest.mark.parametrize("name", ODD)
def test_odd_signals_code_without_bursts(name, options):
    clip = ODD[name]
    data, decoded = round_trip(clip, **options)
    assert np.abs(decoded).max() < 3.2 * np.abs(clip).max()
    assert np.mean((decoded - clip) ** 2) < np.mean(clip**2)
    assert kbps(data, clip) < 1.02 * options.get("bitrate", 64)


@pytest.mark.parametrize("mode", MODES)
def test_digital_silence_decodes_to_zeros(speech, mode):
    clip = speech.copy()
    clip[20000:30000] = 0
    assert not round_trip(clip, mode=mode)[1][21000:29000].any()
    data, decoded = round_trip(0 * speech, mode=mode)
    assert not decoded.any()
    most = 150 if mode == "vbr" else 120  # vbr has blocks of 1 s here, and so twice as many
    assert mode not in VARIABLE or len(data) < most


@pytest.mark.parametrize("target", [{"bitrate": 8}, {"bitrate": 16}, {"snr": 30}], ids=str)
def test_a_target_takes_few_passes_even_with_a_short_last_block(speech, target, monkeypatch):
    blocks, quantize = [], BlockSteps.quantize

    def counted(self, block, step):
        blocks.append(block)
        return quantize(self, block, step)

    monkeypatch.setattr(BlockSteps, "quantize", counted)
    for start in range(0, 32000, 8000):
        flexq.encode(np.roll(speech, -start)[: 41 * RATE // 10], RATE, **target)
    assert 4 * 3 <= len(blocks) <= 4 * 4.5


def test_quality_rises_with_rate(speech):
    snrs = [
        snr(speech, round_trip(speech, bitrate=rate)[1]) for rate in (6, 9, 16, 32, 64, 128, 250)
    ]
    assert np.diff(snrs).min() > 1.5
    assert snrs[-1] > 85


@pytest.mark.parametrize("options", [{}, {"bitrate": 12}, {"snr": 30}, {"mode": "cbr"}], ids=str)
@pytest.mark.parametrize("gain", [0.01, 1e-20, 3e7])
def test_level_changes_nothing(speech, options, gain):
    data, decoded = round_trip(speech, **options)
    scaled_data, scaled = round_trip(speech * np.float32(gain), **options)
    assert len(scaled_data) == pytest.approx(len(data), rel=0.02)
    assert snr(speech, scaled / np.float32(gain)) == pytest.approx(snr(speech, decoded), abs=0.6)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("rate", "channels"), [(1000, 8), (8000, 3), (11025, 1), (44100, 2), (384000, 1)]
)
def test_any_rate_and_channel_count(speech, mode, rate, channels):
    voice = soxr.resample(speech[8000:16000], RATE, rate)
    clip = np.stack([np.roll(voice, 37 * channel) for channel in range(channels)], axis=1)
    clip = clip[:, 0] if channels == 1 else clip
    assert (
        channel_snrs(
            clip, round_trip(clip, rate, mode=mode, bitrate=rate * channels / 200)[1]
        ).min()
        > 8
    )


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("rate", [1000, 2000, 4000])
def test_the_defaults_work_at_the_lowest_rates(speech, mode, rate):
    clip = soxr.resample(speech, RATE, rate)
    assert snr(clip, round_trip(clip, rate, mode=mode)[1]) > 8


def test_the_default_keeps_ultrasound(speech):
    rate = 384000
    chirp = 0.01 * sweep(rate // 2, rate, 55000, 65000)
    clip = (soxr.resample(speech[8000:16000], RATE, rate) + chirp).astype(np.float32)
    error = round_trip(clip, rate)[1] - clip
    assert band_energy(error, rate, 50e3, 70e3) < 0.01 * band_energy(clip, rate, 50e3, 70e3)


@pytest.mark.parametrize("mode", VARIABLE)
@pytest.mark.parametrize("gains", [(1, 1), (1, -0.5), (0, 1), (1, 0, 1, 1, 0, 1)])
def test_copied_and_silent_channels_cost_almost_nothing(speech, mode, gains):
    clip = speech[:, None] * np.array(gains, np.float32)
    data, decoded = round_trip(clip, mode=mode, snr=30)
    assert len(data) < 1.05 * len(flexq.encode(speech, RATE, mode=mode, snr=30))
    assert channel_snrs(clip[:, np.nonzero(gains)[0]], decoded[:, np.nonzero(gains)[0]]).min() >= 30


def test_a_panned_copy_costs_the_ear_almost_nothing(speech):
    panned = speech[:, None] * np.array([1, 0.6], np.float32)
    assert len(flexq.encode(panned, RATE)) < 1.1 * len(flexq.encode(speech, RATE))


@pytest.mark.parametrize("options", [{}, {"snr": 30}, {"mode": "ce"}], ids=str)
def test_a_channel_that_falls_silent_gets_no_noise_from_the_other(speech, options):
    clip = np.stack([speech, speech], axis=1)
    clip[40000:, 1] = 0
    assert not round_trip(clip, **options)[1][41000:, 1].any()


def test_dc_does_not_lower_the_default_quality(speech):
    quiet = 0.03 * speech
    inner = slice(1000, -1000)
    plain, shifted = (snr(x[inner], round_trip(x)[1][inner]) for x in (quiet, quiet + 0.3))
    assert shifted > plain - 2


def test_silence_passes_its_bits_on(speech):
    voice = np.tile(soxr.resample(speech, RATE, 2000), 6)
    clip = np.concatenate([np.zeros(30 * 2000, np.float32), voice])
    assert kbps(flexq.encode(clip, 2000, bitrate=4), clip, 2000) == pytest.approx(4, rel=0.02)


def test_a_short_file_is_refused_an_unreachable_rate_too(speech):
    with pytest.raises(flexq.LimitError):
        flexq.encode(speech[: 2 * RATE], RATE, bitrate=0.1)


@pytest.mark.parametrize(
    "options",
    [
        {"bitrate": "16"},
        {"snr": "3"},
        {"jobs": 0},
        {"jobs": 1.5},
        {"model": 3},
        {"metadata": {"a": "b"}},
    ],
    ids=str,
)
def test_options_of_the_wrong_type_are_usage_errors(options):
    with pytest.raises(flexq.UsageError):
        flexq.encode(np.zeros(9), RATE, **options)


def test_a_click_has_no_long_pre_echo():
    decoded = round_trip(ODD["clicks"], bitrate=12)[1]
    assert np.sum(decoded[5500:5872] ** 2) < 1e-4 * np.sum(decoded[5872:6128] ** 2)


@pytest.mark.parametrize(
    ("options", "limit"),
    [
        ({"bitrate": 0.3}, "this takes"),
        ({"bitrate": 0.05, "mode": "ce"}, "this takes"),
        ({"bitrate": 2, "mode": "cbr"}, "from 6.0"),
        ({"bitrate": 600}, "512 kb/s"),
    ],
)
def test_an_unreachable_rate_is_refused_naming_the_limit(speech, options, limit):
    with pytest.raises(flexq.LimitError, match=limit):
        flexq.encode(speech, RATE, **options)


def test_an_unreachable_snr_is_refused_naming_the_limit():
    with pytest.raises(flexq.LimitError, match=r"limit here is \d+"):
        flexq.encode(1 + 1e-4 * ODD["tone"].astype(np.float64), RATE, snr=100)

"""Coding at a constant quality: its scale, and its corrections, and the cure of pre-echo."""

import io

import numpy as np
import pytest
import soxr
from scipy import signal
from signals import RATE, kbps

import flexq
from flexq.codec import pipeline
from flexq.codec.control import quality, strikes

FULL = 44100


def highs(samples):
    return signal.sosfilt(signal.butter(6, 2000, "high", fs=FULL, output="sos"), samples, axis=0)


def played(sound, starts, seconds=3):
    """A sound at each of `starts`, over faint hiss."""
    samples = 1e-4 * np.random.default_rng(0).normal(size=(seconds + 1) * FULL)
    for start in starts:
        samples[start : start + len(sound)] += sound
    return samples[: seconds * FULL]


def fading(tones, noise, seconds):
    """`tones` as (hertz, amplitude, seconds of decay), with a burst of `noise` likewise."""
    time = np.arange(int(seconds * FULL)) / FULL
    sound = sum(size * np.sin(2 * np.pi * hz * time) * np.exp(-time / t) for hz, size, t in tones)
    burst = np.random.default_rng(1).normal(size=len(time))
    return sound + noise[0] * burst * np.exp(-time / noise[1])


BAR = fading([(1200, 0.2, 0.2), (3310, 0.15, 0.06), (6480, 0.1, 0.04)], (0.1, 0.003), 1)


def model_of(samples):
    return flexq.info(io.BytesIO(flexq.encode(samples, FULL, bitrate=16))).built_in


def pre_echoes(starts, model, seconds=3, **options):
    """The dB by which the highs from 20 to 2 ms before each struck note exceed the original's."""
    notes = played(BAR, starts, seconds)
    data = flexq.encode(notes, FULL, model=flexq.Model.built_in(model), **options)
    before = np.array(starts)[:, None] - np.arange(FULL // 500, FULL // 50)
    original, coded = (highs(x)[before].std(axis=1) for x in (notes, flexq.decode(data)[0]))
    return 20 * np.log10(coded / original)


def test_sizes_and_errors_follow_the_quality(speech):
    streams = [flexq.encode(speech, RATE, quality=q) for q in (0, 2, 4, 4.3, 5, 7.5, 10)]
    rates = [kbps(data, speech) for data in streams]
    errors = [(flexq.decode(data)[0] - speech).std() for data in streams]
    assert rates == sorted(set(rates)) and errors == sorted(errors, reverse=True)
    assert 2.3 < rates[0] < 3.7 and errors[-1] < 0.01 * speech.std()
    assert streams[4] == flexq.encode(speech, RATE)


@pytest.mark.parametrize(
    "options",
    [{"quality": q} for q in (-0.1, 10.1, np.nan, "4")]
    + [
        {"quality": 4, name: value}
        for name, value in {
            "bitrate": 9, "snr": 9, "band_snr": 9, "lossless": True, "mode": "cbr",
            "criterion": "ml",
        }.items()
    ],
    ids=str,
)  # fmt: skip
def test_a_wrong_quality_is_refused(options):
    with pytest.raises(flexq.UsageError, match="quality"):
        flexq.encode(np.zeros(100), RATE, **options)


def test_dense_stereo_music_takes_a_fifth_less_than_at_one_step(monkeypatch):
    rng, time = np.random.default_rng(0), np.arange(2 * FULL)[:, None] / FULL
    pitches = 110 * np.outer([1, 1.26, 1.5], np.arange(1, 40)).ravel()
    music = sum(np.sin(2 * np.pi * hz * time + rng.uniform(0, 7, 2)) * 3 / hz for hz in pitches)
    music += signal.lfilter([0.005], [1, -0.8], rng.normal(size=music.shape), axis=0)
    data = flexq.encode(music, FULL)
    monkeypatch.setattr(quality, "_STEPS_PER_DOUBLING", 0)
    assert 70 < kbps(data, music, FULL) < 0.8 * kbps(flexq.encode(music, FULL), music, FULL)


def test_a_voice_keeps_its_step_in_the_full_band(speech, monkeypatch):
    voices = soxr.resample(np.column_stack([speech, speech[::-1]]), RATE, FULL)
    data = flexq.encode(voices, FULL)
    monkeypatch.setattr(quality, "_WIDEBAND", FULL)
    assert len(data) == pytest.approx(len(flexq.encode(voices, FULL)), rel=0.04)


def test_drums_get_the_shorter_frames_and_about_the_bits_of_music():
    beats = np.arange(2000, 3 * FULL, FULL // 2)
    loop = played(fading([(55, 0.5, 0.12)], (0.05, 0.02), 1), beats)
    loop += played(fading([], (0.05, 0.1), 0.5), beats + FULL // 4)
    data = flexq.encode(loop, FULL)
    assert flexq.info(io.BytesIO(data)).built_in.startswith("speech")
    as_music = flexq.encode(loop, FULL, model=flexq.Model.built_in("music48-v2"))
    assert 0.7 < len(data) / len(as_music) < 1.1


def test_sound_is_made_coarser_only_while_it_is_clean(monkeypatch):
    hiss = np.random.default_rng(0).normal(size=(2 * FULL, 2))
    rumble = signal.sosfilt(signal.butter(8, 0.02, output="sos"), hiss, axis=0)
    rumble += hiss / 1000  # which is heard, but coded roughly
    music = flexq.Model.built_in("music48-v2")
    monkeypatch.setattr(quality, "_DENSE", 10_000)
    sizes = [len(flexq.encode(x, FULL, model=music)) for x in (hiss / 9, rumble)]
    monkeypatch.setattr(quality, "_STEPS_PER_DOUBLING", 0)
    assert sizes[0] < 0.8 * len(flexq.encode(hiss / 9, FULL, model=music))
    assert sizes[1] > 0.95 * len(flexq.encode(rumble, FULL, model=music))


def test_a_low_drum_gets_the_speech_model_although_it_rings():
    drum = fading([(95, 0.5, 0.15), (160, 0.2, 0.1)], (0.01, 0.01), 1)
    assert model_of(played(drum, np.arange(2000, 3 * FULL, 30_000))) == "speech48-v2"
    held = fading([(95, 0.5, 1.5), (190, 0.2, 1.5)], (0.01, 0.01), 3)
    assert model_of(played(held, [2000])) == "music48-v2"


def test_struck_notes_get_the_music_model():
    assert model_of(played(BAR, 5000 + 25_860 * np.arange(5))) == "music48-v2"


@pytest.mark.parametrize("options", [{}, {"bitrate": 48}], ids=str)
@pytest.mark.parametrize("model", ["music48-v2", "speech48-v2"])
def test_struck_notes_have_no_pre_echo(model, options):
    starts = 5130 + 25_860 * np.arange(5)  # at all places in a frame
    assert abs(pre_echoes(starts, model, **options)).mean() < 2


@pytest.mark.parametrize("after", [-700, -100, 100, 700])
def test_nor_has_a_note_where_two_spans_meet(monkeypatch, after):
    monkeypatch.setattr(pipeline, "SPAN_BLOCKS", 1)
    boundary = 2 * FULL // 1024 * 1024
    assert abs(pre_echoes([5000, boundary + after], "music48-v2", seconds=5)[1]) < 3


def test_fast_strokes_mask_each_other_and_take_few_more_bits(monkeypatch):
    stroke = fading([(250, 0.3, 0.04)], (0.1, 0.006), 0.3)
    roll = played(stroke, np.arange(2000, 3 * FULL, FULL // 6))
    size = len(flexq.encode(roll, FULL))
    monkeypatch.setattr(strikes, "_MOST", 0)
    assert size < 1.15 * len(flexq.encode(roll, FULL))

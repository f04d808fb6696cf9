"""Noise is made up only in place of hiss. Every other sound in a pause comes back as itself."""

import numpy as np
import pytest
import soxr
from faint_sounds import (
    HISSES,
    SOUNDS,
    at_level,
    fax,
    fax_bits,
    glide,
    harmonics,
    qam,
    shaped_noise,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from signals import RATE

import flexq
from flexq.codec.control.hiss import is_hiss
from flexq.metrics import snr

RATES = [8000, 16000, 48000]


def talk(speech, rate, seconds):
    return at_level(np.resize(soxr.resample(speech, RATE, rate), int(seconds * rate)), -20)


def through(clip, rate):
    return flexq.decode(flexq.encode(clip.astype(np.float32), rate))[0]


def in_a_pause(sound, programme, rate, noise=-300, gap=2):
    """The sound as it was recorded between two copies of `programme`, and as it was decoded."""
    silence = np.zeros(int(gap * rate))
    clip = np.concatenate([programme, silence, sound, silence, programme])
    clip += at_level(shaped_noise(len(clip), rate, seed=11), noise)
    at = slice(len(programme) + len(silence), len(programme) + len(silence) + len(sound))
    return clip[at], through(clip, rate)[at]


def worst_snr(original, decoded, length):
    starts = range(0, len(original), length)
    return min(snr(original[at : at + length], decoded[at : at + length]) for at in starts)


@pytest.mark.parametrize("rate", RATES)
def test_no_sound_is_taken_for_hiss(rate):
    noise = at_level(shaped_noise(4 * rate, rate, seed=9), -60)
    clips = {
        name: at_level(make(4 * rate, rate), over - 60) for name, (make, over) in SOUNDS.items()
    }
    assert not [name for name, x in clips.items() if is_hiss((x + noise).astype("f4"), rate)]


@settings(max_examples=40)
@given(
    st.sampled_from(list(HISSES.values())),
    st.sampled_from([8000, 11025, 16000, 44100]),
    st.floats(0.6, 6),
    st.integers(-200, 100),
)
def test_hiss_of_any_colour_and_level_is_recognised(make, rate, seconds, level):
    hiss = at_level(make(7 * rate, rate), level)[: int(seconds * rate)]
    assert is_hiss(hiss.astype(np.float32), rate)


@pytest.mark.parametrize("name", SOUNDS)
def test_a_sound_in_a_pause_keeps_its_waveform(speech, name):
    make, over = SOUNDS[name]
    sound = at_level(make(6 * 8000, 8000), -50 + min(over, 0))
    recorded, decoded = in_a_pause(sound, talk(speech, 8000, 4), 8000, -50 - max(over, 0))
    assert worst_snr(recorded, decoded, 2000) > 15


@pytest.mark.parametrize("rate", RATES)
def test_a_tone_under_the_noise_stands_as_high_as_it_did(speech, rate):
    tone = at_level(glide(12 * rate, rate, 1000), -50)
    heights = []
    for clip in in_a_pause(tone, talk(speech, rate, 8), rate, -47):
        powers = np.mean(np.abs(np.fft.rfft(clip.reshape(-1, rate // 2))) ** 2, axis=0)
        heights.append(10 * np.log10(powers[500] / np.median(powers[400:600])))
    assert heights[1] == pytest.approx(heights[0], abs=1)


@pytest.mark.parametrize("rate", RATES)
def test_a_fax_has_no_bit_errors(speech, rate):
    signal = at_level(fax(12 * rate, rate), -42)
    decoded = in_a_pause(signal, talk(speech, rate, 8), rate, -75)[1]
    turns = 2j * np.pi * np.arange(len(signal)) / rate
    starts = -(-np.arange(3600) * rate // 300)
    one, zero = (np.abs(np.add.reduceat(decoded * np.exp(f * turns), starts)) for f in (1650, 1850))
    assert np.array_equal(one > zero, fax_bits(len(signal), rate)[:3600])


@pytest.mark.parametrize(("pitch", "rate"), [(55, 8000), (65, 16000), (55, 48000)])
def test_a_low_note_between_music_keeps_its_upper_harmonics(pitch, rate):
    tune = [harmonics(rate // 4, rate, 220 + 55 * (at % 5)) for at in range(16)]
    music = at_level(np.ravel(tune * np.exp(-np.arange(rate // 4) * 16 / rate)), -16)
    note = at_level(harmonics(10 * rate, rate, pitch), -40)
    original, decoded = (np.fft.rfft(x)[4000:] for x in in_a_pause(note, music, rate))
    assert np.linalg.norm(decoded - original) < 0.2 * np.linalg.norm(original)


@pytest.mark.parametrize("rate", RATES)
def test_a_data_signal_beside_speech_is_kept_across_spans(speech, rate):
    data = at_level(qam(31 * rate, rate), -46)
    decoded = through(np.stack([talk(speech, rate, 31), data], axis=1), rate)
    assert worst_snr(data, decoded[:, 1], rate // 4) > 19


@pytest.mark.parametrize(("seconds", "gap"), [(2, 0.3), (4, 8)])
def test_a_burst_of_data_is_coded_as_if_alone(speech, seconds, gap):
    data = at_level(qam(seconds * RATE, RATE), -46)
    assert worst_snr(*in_a_pause(data, talk(speech, RATE, 4), RATE, -75, gap), RATE // 4) > 19


def test_a_voice_under_the_noise_is_kept(speech):
    voice = at_level(talk(speech, 8000, 10), -55)
    recorded, decoded = in_a_pause(voice, talk(speech, 8000, 4), 8000, -50)
    assert decoded @ voice > 0.95 * recorded @ voice


@pytest.mark.parametrize("name", HISSES)
def test_hiss_costs_little(speech, name):
    clip = at_level(HISSES[name](25 * RATE, RATE), -60)
    clip[: 5 * RATE] += talk(speech, RATE, 5)
    assert len(flexq.encode(clip, RATE)) < 1.7 * len(flexq.encode(clip[: 5 * RATE], RATE))


@pytest.mark.parametrize("step", [2**-15, 2**-12])
def test_hiss_that_was_rounded_to_ticks_is_still_hiss_but_a_tone_in_it_is_not(step):
    noise = 0.25 * shaped_noise(4 * 8000, 8000)
    hiss, tone = (np.rint(x).clip(-1, 1) for x in (noise, noise + 0.1 * glide(32000, 8000, 700)))
    assert is_hiss(np.float32(step * hiss), 8000)
    assert not is_hiss(np.float32(step * tone), 8000)

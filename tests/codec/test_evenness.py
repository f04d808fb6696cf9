"""A passage's quality and cost hardly depend on what else the recording holds."""

import io

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from signals import RATE, band_energy, sweep

import flexq
from flexq.bitstream.stored import StoredStream
from flexq.codec.model.table import FOLDER
from flexq.metrics import snr

TARGETS = st.sampled_from([{}, {"snr": 30}, {"snr": 20, "mode": "ce"}])
FULL = 44100


def amplitude(decibels):
    return 10 ** (decibels / 20)


def hiss(shape, decibels, seed=0):
    return amplitude(decibels) * np.random.default_rng(seed).standard_normal(shape)


def coded(samples, rate=RATE, **options):
    """The size of the stream, and what it decodes to."""
    data = flexq.encode(samples.astype(np.float32), rate, **options)
    return len(data), flexq.decode(data)[0]


def chord(seconds):
    length = int(seconds * FULL)
    return sum(sweep(length, FULL, pitch, pitch) for pitch in (220, 277, 330, 660, 1320)) / 30


@pytest.fixture(scope="module")
def talk(speech):
    """5.3 s at -26 dBFS."""
    return speech / speech.std() * amplitude(-26)


@pytest.fixture(scope="module")
def other(talk):
    """Speech that has nothing in common with `talk`."""
    return np.resize(soxr.resample(talk[::-1], 6, 5), len(talk))


@settings(max_examples=8)
@given(TARGETS, st.floats(18, 60), st.booleans())
def test_a_quiet_passage_is_coded_as_if_alone(talk, other, options, quieter, comes_first):
    quiet = amplitude(-quieter) * talk
    (size, alone), (rest, _) = coded(quiet, **options), coded(other, **options)
    total, decoded = coded(np.concatenate([quiet, other][:: 1 if comes_first else -1]), **options)
    found, inner = (
        decoded[: len(quiet)] if comes_first else decoded[len(other) :],
        slice(8000, -8000),
    )
    assert snr(quiet[inner], found[inner]) == pytest.approx(
        snr(quiet[inner], alone[inner]), abs=1.5
    )
    assert total == pytest.approx(size + rest, rel=0.08)


def test_a_quiet_talker_who_starts_just_before_a_span_ends_is_not_lost(talk):
    clip = np.concatenate([np.resize(talk, 25 * RATE), 0.03 * talk[4000:]])
    at = slice(25 * RATE + 2000, 26 * RATE)
    assert snr(clip[at], coded(clip, snr=30, mode="ce")[1][at]) > 26


@settings(max_examples=8)
@given(TARGETS, st.floats(0.1, 4.5), st.floats(0.02, 0.5), st.floats(25, 70))
def test_a_bang_affects_only_its_neighbourhood(talk, options, start, seconds, louder):
    clean = np.tile(talk, 2) * amplitude(26 - louder) / 2
    banged, at = clean.copy(), slice(int(start * RATE), int((start + seconds) * RATE))
    banged[at] = hiss(at.stop - at.start, -6)
    (size, plain), (banged_size, decoded) = coded(clean, **options), coded(banged, **options)
    far = slice(6 * RATE, None)
    assert snr(clean[far], decoded[far]) > snr(clean[far], plain[far]) - 1.5
    assert snr(banged, decoded) >= options.get("snr", 0)
    assert banged_size < size + 12000 * (seconds + 0.1) + 0.05 * size


@settings(max_examples=6)
@given(TARGETS, st.floats(-40, 40))
def test_an_unrelated_channel_changes_nothing(talk, other, options, louder):
    pair = np.stack([talk, amplitude(louder) * other], axis=1)
    (size, decoded), alone = coded(pair, **options), [coded(x, **options) for x in pair.T]
    for original, found, (_, single) in zip(pair.T, decoded.T, alone, strict=True):
        assert snr(original, found) > snr(original, single) - 0.7
    assert size == pytest.approx(sum(size for size, _ in alone), rel=0.05)


@pytest.mark.parametrize("options", [{}, {"bitrate": 16}, {"mode": "cbr", "bitrate": 32}], ids=str)
def test_one_talker_does_not_leak_into_the_other_channel(talk, other, options):
    pair = np.stack([talk, other], axis=1)
    pair[20000:28000, 1] = pair[50000:58000, 0] = 0
    decoded = coded(pair, **options)[1]
    assert not decoded[21000:27000, 1].any()
    assert not decoded[51000:57000, 0].any()


def test_packets_do_not_mix_unrelated_talkers(talk, other):
    decoded = coded(np.stack([talk, other], axis=1), mode="cbr", bitrate=32)[1]
    frames = (x[: 260 * 320].reshape(-1, 320) for x in (talk, other, decoded[:, 0]))
    own, foreign, found = (np.fft.rfft(x * np.hanning(320)) for x in frames)
    is_covered = np.abs(foreign) > 30 * np.abs(own).max(axis=1, keepdims=True)
    assert np.abs(found[is_covered]).sum() < 2 * np.abs(own[is_covered]).sum()


def test_each_band_gets_its_own_rotation():
    noise = np.fft.rfft(hiss(2 * RATE, -26))
    low, high = (np.fft.irfft(noise * side) for side in np.eye(2)[:, (np.arange(16001) > 4000) * 1])
    size, _ = coded(np.stack([low + high, low - high], axis=1), snr=20)
    assert size < 1.15 * coded(low + high, snr=20)[0]


@pytest.mark.parametrize("turn", [2, 5, 31])
def test_line_noise_costs_a_call_little_and_keeps_its_level(talk, other, turn):
    length = 2 * max(turn, 5) * 8000
    call = np.resize(soxr.resample(np.stack([talk, other], axis=1), RATE, 8000), (length, 2))
    call *= (np.arange(length) // (turn * 8000) % 2)[:, None] == [0, 1]
    size, decoded = coded(call + hiss(call.shape, -62), 8000)
    assert size < 1.25 * coded(call, 8000)[0]
    for pause in decoded[turn * 8000 :, 0], decoded[:, 1]:
        assert 20 * np.log10(pause[2000 : turn * 8000 - 2000].std()) == pytest.approx(-62, abs=1)


def test_a_long_pause_keeps_its_noise_spectrum_and_its_events_cheaply(talk):
    noise = np.convolve(hiss(70 * RATE, -66), [1, 0.8], "same")
    chirp = amplitude(-58) * sweep(1600, RATE, 3000, 4000) * np.hanning(1600)
    clip = noise.copy()
    clip[: len(talk)] += talk
    clip[60 * RATE :][:1600] += chirp
    data = flexq.encode(clip, RATE)
    assert data == flexq.encode(clip, RATE, jobs=3)
    assert len(data) < 1.6 * coded(talk)[0]
    decoded = flexq.decode(data)[0]
    assert decoded[60 * RATE :][:1600] @ chirp > 0.7 * chirp @ chirp
    for low in range(0, 7000, 1000):
        energies = (band_energy(x[10 * RATE :], RATE, low, low + 1000) for x in (decoded, clip))
        assert np.divide(*energies) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("options", [{}, {"snr": 30}], ids=str)
def test_faint_chirps_in_hiss_outlive_a_bang(options):
    chirp = sweep(1600, RATE, 3000, 7000) * np.hanning(1600)
    clip, starts = hiss(12 * RATE, -66), [RATE // 4, *range(2 * RATE, 23 * RATE // 2, RATE // 2)]
    for start in starts:
        clip[start : start + 1600] += 0.6 * amplitude(-66) * chirp
    clip[RATE : 3 * RATE // 2] = hiss(RATE // 2, -10)
    decoded = coded(clip, **options)[1]
    heights = [decoded[at : at + 1600] @ chirp / np.linalg.norm(chirp) for at in starts]
    assert len(heights) == 20
    assert min(heights) > 5 * amplitude(-66)


@settings(max_examples=6)
@given(st.booleans(), st.floats(1.5, 8), st.sampled_from([-80, -300]))
def test_a_lead_in_changes_neither_model_nor_cost(talk, is_speech, seconds, level):
    sound = soxr.resample(talk, RATE, FULL) if is_speech else chord(4) + hiss(4 * FULL, -60)
    lead_in = hiss(int(seconds * FULL), level) * (level > -300)
    plain, led = (flexq.encode(x, FULL) for x in (sound, np.concatenate([lead_in, sound])))
    assert flexq.info(io.BytesIO(led)).model == flexq.info(io.BytesIO(plain)).model
    assert len(led) == pytest.approx(len(plain), rel=0.15)


def test_a_plucked_note_after_silence_is_music():
    note = chord(3.5) * np.exp(-np.arange(int(3.5 * FULL)) / FULL)
    note[:200] += hiss(200, -6)
    data = flexq.encode(np.append(np.zeros(4 * FULL), note), FULL)
    assert flexq.info(io.BytesIO(data)).built_in.startswith("music")


@pytest.mark.parametrize(
    "options", [{}, {"snr": 25}, {"mode": "ce", "bitrate": 48}, {"mode": "cr"}], ids=str
)
def test_the_model_follows_the_content(talk, options):
    voice = np.resize(soxr.resample(talk, RATE, FULL), 8 * FULL)
    clip = np.concatenate([voice, chord(8), voice]) + 0.01
    data = flexq.encode(clip, FULL, **options)
    assert data == flexq.encode(clip, FULL, jobs=2, **options)
    stream = StoredStream(io.BytesIO(data))
    models = [block.payload[0] for block in stream.blocks(range(99))]
    assert (models[1], models[7], models[-1]) == (0, 1, 0)
    decoded = flexq.decode(data)[0]
    assert snr(clip, decoded) >= options.get("snr", 15)
    for number in np.flatnonzero(np.diff(models)) + 1:
        edge = number * stream.header.block_length
        assert snr(clip[edge - 900 : edge + 900], decoded[edge - 900 : edge + 900]) > 8
        for start in edge - 700, edge + 1, edge + 700:
            part, _ = flexq.read(io.BytesIO(data), start=start / FULL, duration=0.01)
            assert np.array_equal(part, decoded[start : start + 441])


def test_a_stream_that_needs_a_model_of_a_later_release_says_so(talk, monkeypatch):
    data = flexq.encode(np.resize(talk, 5 * FULL), FULL, mode="cr")
    about = flexq.info(io.BytesIO(data))
    monkeypatch.setattr("flexq.codec.model.choice.built_in_name", lambda wanted: None)
    first = flexq.Model.load(FOLDER / f"{about.built_in}.fxm")
    with pytest.raises(flexq.ModelError, match=about.second_model):
        flexq.decode(data, model=first)


def test_digital_silence_passes_all_its_bits_on(talk):
    voice = np.resize(soxr.resample(talk, RATE, 2000), 10 * 2000)
    size, _ = coded(np.concatenate([voice, np.zeros(120 * 2000), voice]), 2000, bitrate=2)
    assert size / 125 / 140 == pytest.approx(2, rel=0.02)

"""The decoder that was written from the format's pages gives the audio of the real one."""

from pathlib import Path

import numpy as np
import pytest
from stored_streams import VECTORS

import flexq
from flexq.codec.schemes import payload
from reference import groups, values
from reference.container import read_stream
from reference.decoder import decode
from reference.model_file import find_model
from reference.payload import PayloadReader

MODELS = sorted((Path(flexq.__file__).parent / "models").glob("*.fxm"))
STEP = 2**-15


def music(rate, length, channels=1):
    """Harmonics that the channels share, over noise that they do not."""
    rng = np.random.default_rng(0)
    phase = 2 * np.pi * min(220, rate / 20) * np.arange(length) / rate
    tones = sum(np.sin(n * phase + n * n) / n for n in range(1, 9))
    pan = np.array([0.2, -0.1, 0.15])[:channels]
    return np.outer(tones, pan) + 0.01 * rng.standard_normal((length, channels))


def clicks(rate, length, channels=1):
    """Faint music with two sharp bursts."""
    samples = 0.01 * music(rate, length, channels)
    burst = np.random.default_rng(1).uniform(-0.8, 0.8, (rate // 500, channels))
    for start in (length * 3 // 10, length * 8 // 10):
        samples[start : start + len(burst)] += burst
    return samples


def offset(rate, length, channels=1):
    return 0.4 + 0.5 * clicks(rate, length, channels)


def gap(rate, length, channels=1):
    """Digital silence, but for the first and last quarters of all channels except the second."""
    samples = music(rate, length, channels)
    samples[length // 4 : -length // 4] = 0
    samples[:, 1:2] = 0
    return samples


def silence(rate, length, channels=1):
    return np.zeros((length, channels))


def ultrasound(rate, length, channels=1):
    return music(rate, length, channels) + 0.3 * np.sin(2.0 * np.arange(length))[:, None]


def loud(rate, length, channels=1):
    """Clipped, so that integer output saturates."""
    return np.clip(10 * music(rate, length, channels), -1, 1)


def faint(rate, length, channels=1):
    return 1e-9 * music(rate, length, channels)


def huge(rate, length, channels=1):
    return 1e6 * music(rate, length, channels)


def uneven(rate, length, channels=1):
    """A note, a pause of faint noise with a click in it, and a far quieter note on some DC."""
    samples = 1e-4 * np.random.default_rng(2).standard_normal((length, channels))
    samples[: length // 3] += music(rate, length // 3, channels)
    samples[length // 2] += 0.01
    samples[-length // 4 :] += 0.1 * music(rate, length // 4, channels) + 0.01
    return samples


def panned(rate, length, channels):
    """Low notes to one side, and high ones to the other."""
    tones = np.sin(np.outer(np.arange(length), [0.1, 2.0]))
    return tones @ [[0.3, 0.1], [-0.1, 0.2]] + 0.1 * clicks(rate, length, channels)


CBR, CE, CR = {"mode": "cbr"}, {"mode": "ce"}, {"mode": "cr"}
FULL_BAND, MUSIC, OLD_SPEECH, OLD_MUSIC = (
    {"model": flexq.Model.built_in(name)}
    for name in ("speech48-v2", "music48-v2", "speech16", "music48")
)
SIZES, LARGE = {"groups of 1", "groups of 4", "groups of 8"}, {"raw bits", "escapes"}

# Signal, rate, length, channels, options, and what the stream must contain to be of use.
CASES = {
    "ear": (music, 16000, 3000, 1, {"bitrate": 24}, {"ear", "pitch", *SIZES}),
    "ear low rate": (music, 8000, 4000, 1, {"bitrate": 6}, {"ear"}),
    "ear clicks": (clicks, 44100, 9000, 1, {"bitrate": 48}, {"ear", "splits", "unvoiced"}),
    "ear three channels": (clicks, 8000, 1200, 3, {"bitrate": 64}, {"ear", "splits"}),
    "ear offset": (offset, 16000, 2000, 1, {"bitrate": 32}, {"ear", "splits"}),
    "ear gap": (gap, 16000, 2500, 2, {"bitrate": 32}, {"ear"}),
    "ear silence": (silence, 16000, 1000, 1, {"bitrate": 32}, {"ear"}),
    "ear blocks": (music, 1000, 2600, 1, {"bitrate": 4}, {"ear", "blocks"}),
    "ear uneven": (uneven, 2000, 26000, 1, {}, {"blocks", "background", "gains"}),
    "ear panned": (panned, 16000, 3000, 2, {"bitrate": 32}, {"angles"}),
    "ear empty bands": (clicks, 44100, 6000, 1, FULL_BAND | {"bitrate": 20}, {"ear", "splits"}),
    "ear music": (clicks, 4000, 1600, 1, MUSIC | {"bitrate": 12}, {"ear", "splits", "no pitch"}),
    "ear old": (clicks, 8000, 1600, 1, OLD_SPEECH | {"bitrate": 16}, {"generation 1", "splits"}),
    "ultrasound": (ultrasound, 96000, 4000, 1, {}, {"ultrasound"}),
    "waveform": (music, 16000, 1500, 2, {"snr": 25}, {"waveform", *SIZES}),
    "waveform fine": (clicks, 16000, 2000, 1, {"snr": 90}, {"waveform", "splits", *LARGE}),
    "waveform offset": (offset, 44100, 4000, 1, {"snr": 20}, {"waveform", "splits"}),
    "waveform gap": (gap, 8000, 1000, 3, {"snr": 15}, {"waveform"}),
    "waveform blocks": (clicks, 1000, 2600, 1, {"snr": 30}, {"waveform", "blocks"}),
    "waveform music": (clicks, 2000, 1000, 1, MUSIC | {"snr": 50}, {"ragged rows"}),
    "waveform old": (clicks, 8000, 1000, 1, OLD_MUSIC | {"snr": 60}, {"generation 1", "splits"}),
    "cbr": (clicks, 16000, 3000, 1, CBR, {"splits", "pitch"}),
    "cbr stereo": (music, 44100, 2000, 2, CBR, set()),
    "cbr gap": (gap, 8000, 1200, 3, CBR, set()),
    "cbr fine": (offset, 8000, 800, 1, CBR | {"bitrate": 96}, set()),
    "cbr blocks": (music, 1000, 2600, 1, CBR | {"bitrate": 4}, {"blocks"}),
    "cbr old": (music, 8000, 800, 1, CBR | OLD_SPEECH, {"generation 1"}),
    "ce": (clicks, 16000, 3000, 2, CE, set()),
    "ce gap": (gap, 44100, 4000, 3, CE | {"snr": 60}, set()),
    "ce blocks": (offset, 1000, 2600, 1, CE, {"blocks"}),
    "cr": (clicks, 8000, 1000, 3, CR, set()),
    "cr blocks": (gap, 1000, 2600, 1, CR, {"blocks"}),
}


def decode_both(data):
    """The samples of the reference and of flexq, both (frames, channels)."""
    samples, rate, _ = decode(data, MODELS)
    expected, expected_rate = flexq.decode(data)
    assert rate == expected_rate
    expected = expected[:, None] if expected.ndim == 1 else expected
    assert samples.shape == expected.shape
    return samples, expected


@pytest.fixture
def tools(monkeypatch):
    """Gains the names of what the reference meets as it reads values."""
    met, read_group, look_up = set(), groups.GroupReader.read_group, groups.look_up
    read_index = values.read_index

    def note_group(reader, bins, size, *others):
        met.add(f"groups of {size}")
        met.add(
            "pitch" if reader.T[reader.f] else "unvoiced" if reader.layout.periods else "no pitch"
        )
        if bins.stop == len(reader.v) and bins.stop % 4:
            met.add("ragged rows")
        return read_group(reader, bins, size, *others)

    def note_index(decoder, part, mean, scale, odd):
        first, index = len(decoder.symbols), look_up(decoder, part, mean, scale, odd)
        if decoder.symbols[first] in (0, 30):
            met.add("escapes")
        if scale >= 128:
            met.add("raw bits")
        return index

    monkeypatch.setattr(groups.GroupReader, "read_group", note_group)
    monkeypatch.setattr(groups, "look_up", note_index)
    monkeypatch.setattr(
        values, "read_index", lambda *given: met.add("generation 1") or read_index(*given)
    )
    return met


@pytest.mark.parametrize("name", CASES)
def test_same_audio(name, monkeypatch, tools):
    signal, rate, length, channels, options, wanted = CASES[name]
    data = flexq.encode(signal(rate, length, channels), rate, **options)
    splits, read = [], PayloadReader.read

    def read_and_note_splits(*arguments):
        block = read(*arguments)
        splits.extend(block[1])
        return block

    monkeypatch.setattr(PayloadReader, "read", read_and_note_splits)
    sides, read_side = [], payload.read
    monkeypatch.setattr(
        payload, "read", lambda *given: sides.append(read_side(*given)) or sides[-1]
    )
    samples, expected = decode_both(data)
    assert np.abs(samples - expected).max() <= STEP

    header, blocks = read_stream(data)
    assert header["mode"] == options.get("mode", "vbr")
    found = {"splits": any(splits), "blocks": len(blocks) > 1}
    found |= {
        "background": any(any(side.backgrounds) for side, _ in sides),
        "gains": any(np.ptp(side.gains, axis=1).any() for side, _ in sides),
        "angles": any(np.ptp(turn.angles) for side, _ in sides for turn in side.rotation.turns),
    }
    variants = {"ear": 0, "ultrasound": 2, "waveform": 7 + options.get("snr", 0)}
    found |= {name: header["variant"] == variant for name, variant in variants.items()}
    assert wanted <= tools | {feature for feature, is_found in found.items() if is_found}


@pytest.mark.parametrize("options", [{}, {"snr": 20}, CBR, CE, CR], ids=str)
def test_int16_rounds_and_saturates(options):
    data = flexq.encode((32767 * loud(8000, 800)).astype(np.int16), 8000, **options)
    samples, expected = decode_both(data)
    assert samples.max() == 1 - STEP
    assert np.abs(samples - expected).max() <= STEP
    assert np.mean(samples == expected) > 0.9


@pytest.mark.parametrize("signal", [faint, huge])
@pytest.mark.parametrize("options", [{}, {"snr": 20}, CBR], ids=str)
def test_far_from_full_scale(signal, options):
    original = signal(8000, 500)
    samples, expected = decode_both(flexq.encode(original, 8000, **options))
    assert np.abs(samples - expected).max() <= STEP * np.abs(original).max()


@pytest.mark.parametrize("length", [0, 1])
def test_shortest_streams(length):
    samples, expected = decode_both(flexq.encode(music(8000, length, 2), 8000))
    assert len(samples) == length
    assert np.allclose(samples, expected, rtol=0, atol=STEP)


def test_symbols_of_silence_are_its_side_information():
    """A step, a gain, a split for each frame, and four flags of things that are not there."""
    data = flexq.encode(silence(16000, 1000), 16000)
    header, _ = read_stream(data)
    k = PayloadReader(header, find_model(header["model_hash"], MODELS)).k
    assert decode(data, MODELS)[2][2:] == [0] * (-(-1000 // k) + 4)


def test_two_models_with_frames_of_two_lengths():
    data = (VECTORS / "format-2" / "speech48-ce-and-music48-ce-ce.fxq").read_bytes()
    assert {block[0] for block, _ in read_stream(data)[1]} == {0, 1}
    samples, expected = decode_both(data)
    assert np.abs(samples - expected).max() <= STEP

"""The closed-loop encoder: its measure, its picture of the decoder, and what it gains."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

import flexq
from flexq.codec.learned.part import EAR, Part
from flexq.codec.model.choice import built_in
from flexq.codec.schemes.ear import BIT_WEIGHT, Ear
from flexq.codec.search import hearing
from flexq.codec.search.draft import Draft
from flexq.codec.search.hearing import Hearing, Resolution, scale_for
from flexq.codec.transform import mlt
from flexq.errors import UsageError

SPEECH, RATE = soundfile.read(Path(__file__).parents[2] / "samples/speech.flac", dtype="float32")
SPEECH = SPEECH[: 4 * RATE]
SCALES = [scale_for(Resolution(n, 2, 0.5, 1.0, 0.0, 1.5), 256, 16000) for n in (1, 2)]


def spectra_of(k, frames=24):
    splits = (np.arange(frames) % 5 % 3).astype(np.int8)
    return mlt.transform(SPEECH[RATE:][: frames * k] / SPEECH.std(), k, splits), splits


def test_the_slopes_are_those_of_the_distance(monkeypatch):
    monkeypatch.setattr(hearing, "_HOLE", 0)
    original, splits = spectra_of(256)
    measure, rng = Hearing(original, splits, SCALES), np.random.default_rng(0)
    coded = original + rng.normal(0, 0.05, original.shape).astype(np.float32)
    slopes = measure.slopes(coded)
    way = 1e-4 * np.sign(slopes) * rng.random(slopes.shape, np.float32)
    rise = measure.distance(coded + way) - measure.distance(coded - way)
    assert rise == pytest.approx(2 * np.sum(slopes * way), rel=0.02)
    assert measure.distance(original) == measure.distance(-original) == 0


def test_the_curvatures_foretell_the_cost_of_a_gain_in_the_right_frames():
    original, splits = spectra_of(256)
    original[12:] *= 1e-3
    measure = Hearing(original, splits, SCALES)
    both = measure.distance(original * 1.02) + measure.distance(original / 1.02)
    foretold = measure.gain_curvatures.sum(axis=1) * np.log(1.02) ** 2
    assert both == pytest.approx(foretold.sum(), rel=0.25)
    assert foretold[11] > foretold[12] > foretold[13]


@pytest.mark.parametrize("name", ["speech16-v2", "speech48-v2", "music48-v2"])
def test_a_plain_draft_is_what_the_fast_encoder_and_the_decoder_give(name):
    model = built_in(name)
    ear = Ear(Part(model, EAR, model.rate))
    analysis = ear.analyse_frames(*spectra_of(ear.frame_length))
    draft, fast = Draft(analysis, -700, ear.chain, ear.restorer), ear.quantize(analysis, -700)
    draft.quantize(draft.scaled, np.ones_like(draft.scaled), 0 * draft.scaled, BIT_WEIGHT)
    draft.guess_details()
    assert np.mean(draft.finished().indices == fast.indices) > 0.9  # it rounds a zero's cost less
    assert np.array_equal(draft.decoded(), ear.reconstruct(draft.finished()))


def test_more_effort_sounds_closer_in_the_same_bytes():
    def distance(effort):
        data = flexq.encode(SPEECH, RATE, bitrate=10, effort=effort)
        assert len(data) == pytest.approx(5000, rel=0.02)
        pair = SPEECH, flexq.decode(data)[0]
        original, coded = (mlt.transform(x / SPEECH.std(), 256) for x in pair)
        return Hearing(original, np.zeros(len(coded), np.int8), SCALES).distance(coded)

    fast, normal, best = map(distance, ("fast", "normal", "best"))
    assert normal < 0.99 * fast
    assert best < 0.93 * fast


def test_fast_is_the_default_and_normal_is_fast_at_48_khz():
    assert flexq.encode(SPEECH, RATE) == flexq.encode(SPEECH, RATE, effort="fast")
    assert flexq.encode(SPEECH, 48000) == flexq.encode(SPEECH, 48000, effort="normal")


@pytest.mark.parametrize("rate", [8000, 44100])
@pytest.mark.parametrize("kind", ["click", "tone", "silent half", "short", "full scale"])
def test_odd_signals_stay_as_close_as_without_the_search(kind, rate):
    time = np.arange(rate // 4)
    mono = {
        "click": 1.0 * (time == 700),
        "tone": np.sin(0.3 * time) / 2,
        "silent half": np.resize(SPEECH[RATE:], len(time)) * (time > len(time) // 2),
        "short": SPEECH[RATE:][:40],
        "full scale": np.random.default_rng(0).choice([-1.0, 1.0], len(time)),
    }[kind]
    samples = np.stack([mono, mono[::-1] / 3], axis=1).astype(np.float32)
    with np.errstate(all="raise", under="ignore"):
        fast, best = (flexq.encode(samples, rate, effort=effort) for effort in ("fast", "best"))
    errors = [np.square(flexq.decode(data)[0] - samples).sum() for data in (fast, best)]
    assert errors[1] < 4 * errors[0]
    assert len(best) < 1.2 * len(fast)


def test_threads_do_not_change_the_bytes():
    long = np.tile(SPEECH, 8)  # two spans
    assert flexq.encode(long, RATE, bitrate=8, jobs=1) == flexq.encode(
        long, RATE, bitrate=8, jobs=2
    )


def test_an_unknown_effort_is_refused():
    with pytest.raises(UsageError, match="choose from fast, normal, best"):
        flexq.encode(SPEECH, RATE, effort="most")

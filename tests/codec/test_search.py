"""The closed-loop encoder: its measure, its picture of the decoder, and what it gains."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

import flexq
from flexq.codec.learned.part import EAR, Part
from flexq.codec.model.choice import built_in
from flexq.codec.schemes.ear import BIT_WEIGHT, Ear
from flexq.codec.search import envelopes
from flexq.codec.search.draft import Draft
from flexq.codec.search.hearing import Hearing, Resolution, Ruler
from flexq.codec.settings import EFFORTS
from flexq.codec.transform import mlt
from flexq.errors import UsageError

SPEECH, RATE = soundfile.read(Path(__file__).parents[2] / "samples/speech.flac", dtype="float32")
SPEECH = SPEECH[: 4 * RATE]
RULERS = [Ruler(Resolution(n, 4, 0.5, 1.0, 0.0, 1.5), 256, 16000) for n in (2, 1.5, 1)]


def spectra_of(k, frames=24):
    splits = (np.arange(frames) % 5 % 3).astype(np.int8)
    return mlt.transform(SPEECH[RATE:][: frames * k] / SPEECH.std(), k, splits), splits


@pytest.mark.parametrize("frames", [1, 15, 16, 47])
def test_the_slopes_are_those_of_the_errors(frames):
    original, splits = spectra_of(256, frames)
    measure, rng = Hearing(original, splits, RULERS), np.random.default_rng(0)
    coded = original + rng.normal(0, 0.05, original.shape).astype(np.float32)
    slopes = measure.slopes(coded)
    way = 1e-4 * np.sign(slopes) * rng.random(slopes.shape, np.float32)
    rise = (measure.errors(coded + way) - measure.errors(coded - way)).sum()
    assert rise == pytest.approx(2 * np.sum(slopes * way), rel=0.03)
    assert not measure.errors(original).any()
    assert not measure.errors(-original).any()


def test_a_frame_is_heard_in_the_two_seams_around_it():
    original = np.random.default_rng(0).standard_normal((40, 256), np.float32)
    measure = Hearing(original, np.zeros(40, np.int8), RULERS)
    for frame in 0, 2, 20, 39:
        errors = measure.errors(original * np.where(np.arange(40) == frame, -2, 1)[:, None])
        assert errors[frame : frame + 2].sum() > 0.95 * errors.sum()
        assert errors[frame] == pytest.approx(errors[frame + 1], rel=0.6)


def test_the_curvatures_foretell_the_cost_of_a_gain_in_the_right_frames():
    original, splits = spectra_of(256)
    original[12:] *= 1e-3
    measure = Hearing(original, splits, RULERS)
    both = (measure.errors(original * 1.02) + measure.errors(original / 1.02)).sum()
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


def test_the_chosen_envelope_is_sent_and_sounds_closer():
    ear = Ear(Part(built_in("speech16-v2"), EAR, RATE))
    analysis = ear.analyse_frames(*spectra_of(256, 120))
    measure = Hearing(analysis.spectra, analysis.splits, RULERS)

    def error(draft):
        draft.quantize(draft.scaled, np.ones_like(draft.scaled), 0 * draft.scaled, BIT_WEIGHT)
        draft.guess_details()
        return measure.errors(ear.reconstruct(draft.finished())).sum()

    first = Draft(analysis, -600, ear.chain, ear.restorer)
    before = error(first)
    assert np.array_equal(envelopes.best_levels(first, measure, 1, 0), first.grid.levels)
    levels = envelopes.best_levels(first, measure, 8, before / 120 / 100)
    second = first.with_levels(levels)
    assert np.array_equal(second.grid.levels, levels)
    assert error(second) < 0.98 * before


def test_more_effort_sounds_closer_in_the_same_bytes():
    def distance(effort):
        data = flexq.encode(SPEECH, RATE, bitrate=10, effort=effort)
        assert len(data) == pytest.approx(5000, rel=0.02)
        pair = SPEECH, flexq.decode(data)[0]
        original, coded = (mlt.transform(x / SPEECH.std(), 256) for x in pair)
        return Hearing(original, np.zeros(len(coded), np.int8), RULERS).errors(coded).sum()

    fast, normal, best = map(distance, ("fast", "normal", "best"))
    assert normal < 0.99 * fast
    assert best < 0.93 * fast


def test_normal_is_the_default_and_is_fast_at_48_khz():
    assert flexq.encode(SPEECH, RATE) == flexq.encode(SPEECH, RATE, effort="normal")
    assert flexq.encode(SPEECH, RATE) != flexq.encode(SPEECH, RATE, effort="fast")
    assert flexq.encode(SPEECH, 48000) == flexq.encode(SPEECH, 48000, effort="fast")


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
        streams = [flexq.encode(samples, rate, effort=effort) for effort in EFFORTS]
    errors = [np.square(flexq.decode(data)[0] - samples).sum() for data in streams]
    assert max(errors) <= 4 * errors[0]
    assert max(map(len, streams)) < 1.2 * len(streams[0])


def test_threads_do_not_change_the_bytes():
    long = np.tile(SPEECH, 8)  # two spans
    assert flexq.encode(long, RATE, bitrate=8, jobs=1) == flexq.encode(
        long, RATE, bitrate=8, jobs=2
    )


def test_an_unknown_effort_is_refused():
    with pytest.raises(UsageError, match="choose from fast, normal, best"):
        flexq.encode(SPEECH, RATE, effort="most")

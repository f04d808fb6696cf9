import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import clips
from benchmarks.quality import tables
from benchmarks.quality.curves import mean_share, rate_for, score_at
from benchmarks.quality.measure import Row

CURVE = [(32, 4.5), (8, 3.0), (16, 4.0)]


def test_scores_are_linear_in_the_logarithm_of_the_rate():
    assert score_at(CURVE, 8 * math.sqrt(2)) == pytest.approx(3.5)
    assert rate_for(CURVE, 4.25) == pytest.approx(16 * math.sqrt(2))


@settings(derandomize=True)
@given(st.floats(3.001, 4.499))
def test_each_reading_inverts_the_other(score):
    assert score_at(CURVE, rate_for(CURVE, score)) == pytest.approx(score)


def test_the_ends_are_reached_and_nothing_is_extrapolated():
    assert [rate_for(CURVE, score) for score in (2.0, 3.0, 4.5)] == [8, 8, 32]
    outside = rate_for(CURVE, 4.6), score_at(CURVE, 7), score_at(CURVE, 33)
    assert all(map(math.isnan, outside))


def test_a_curve_that_dips_or_levels_off_gives_its_first_crossing():
    assert rate_for([(8, 3), (32, 4), (40, 3.2), (64, 4.4)], 3.5) == pytest.approx(16)
    assert rate_for([(8, 3), (16, 4), (32, 4)], 4) == pytest.approx(16)


def test_the_mean_share_is_over_the_scores_that_both_curves_span():
    assert mean_share([(0.8 * kbps, score) for kbps, score in CURVE], CURVE) == pytest.approx(0.8)
    assert mean_share([(8, 3.5), (16, 4.5)], [(8, 3.0), (16, 4.0)]) == pytest.approx(2**-0.5)
    assert math.isnan(mean_share([(8, 1.0), (16, 2.0)], CURVE))


def report(name, **curves):
    rows = [
        Row(codec.replace("_", "-"), 30, kbps, {name: score}, 1, 1)
        for codec, points in curves.items()
        for kbps, score in sorted(points)
    ]
    return "\n".join(tables.markdown(rows, [name]))


def test_a_codec_at_half_the_rates_needs_half_the_bits():
    text = report("pesq", flexq=[(8, 4.0), (16, 4.5)], opus=CURVE)
    assert "| 8.00 | 4.000 / 3.000 |" in text
    assert "| 8.00 | < 1.00 | < 1.00 |\n| 16.00 | 0.50 | 0.50 |\n| 32.00 | 0.50 | 0.50 |" in text


def test_the_worst_judge_heads_a_row_even_where_its_score_is_never_reached():
    points = [("flexq", 4, 3, 3), ("flexq", 16, 5, 4), ("opus", 16, 4, 4), ("opus", 32, 5, 4.5)]
    rows = [Row(codec, 0, kbps, {"pesq": p, "stoi": s}, 1, 1) for codec, kbps, p, s in points]
    text = "\n".join(tables.markdown(rows, ["pesq", "stoi"]))
    assert "| 16.00 | 0.50 | 1.00 | 1.00 |\n| 32.00 | 0.50 | > 0.50 | > 0.50 |" in text


def test_the_worst_corpus_is_found_for_each_judge():
    def rows(pesq_rate, stoi_rate):
        ours = [(4, 1, 1), (pesq_rate, 4, 1), (stoi_rate, 4, 4)]
        points = [("opus", 20, 4, 4), *(("flexq", *point) for point in ours)]
        return [Row(codec, 0, kbps, {"pesq": p, "stoi": s}, 1, 1) for codec, kbps, p, s in points]

    text = "\n".join(tables.worst({"a": rows(8, 18), "b": rows(12, 14)}, ["pesq", "stoi"]))
    assert "| a | 0.40 | 0.90 | 0.90 |\n| b | 0.60 | 0.70 | 0.70 |" in text
    assert "| Worst | 0.60 | 0.90 | 0.90 |" in text


def test_excerpts_come_from_all_over_a_corpus():
    corpus = [clips.Clip(np.full((seconds * 10, 1), seconds), 10) for seconds in (2, 7, 18, 3)]
    assert [clip.seconds for clip in clips.excerpts(corpus, 99)] == [2, 6, 6, 6, 6, 3]
    assert [clip.pcm[0, 0] for clip in clips.excerpts(corpus, 9)] == [2, 18]


def test_the_best_peer_is_the_cheapest_one_that_reaches_the_snr():
    peers = {
        "opus": [(8, 9), (16, 13)],
        "aac": [(40, 20), (160, 40)],
        "wavpack": [(25, 20), (100, 40)],
    }
    assert "| wavpack | 50.00 | 0.400 |" in report("snr", flexq_snr=[(20, 30)], **peers)
    assert "| wavpack | 25.00 | 0.400 |" in report("snr", flexq_snr=[(10, 15)], **peers)


def test_the_cache_measures_once_for_each_audio_and_rate(tmp_path, monkeypatch):
    monkeypatch.setattr(clips, "OUTPUT", tmp_path)
    answers = iter(range(9))
    zeros = np.zeros((4, 2))
    cases = [(zeros, 8), (zeros.copy(), 8), (zeros + 1, 8), (zeros.T, 8), (zeros, 9), (zeros, 8)]
    found = [clips.cached("x", lambda *_: next(answers), x, rate=rate) for x, rate in cases]
    assert found == [0, 0, 1, 2, 3, 0]

from pathlib import Path

import numpy as np

from benchmarks import clips
from benchmarks.uneven.__main__ import scores
from benchmarks.uneven.recordings import build
from flexq.metrics import snr


def test_the_worst_second_shows_a_quiet_passage_that_was_lost(tmp_path, monkeypatch):
    monkeypatch.setattr(clips, "OUTPUT", tmp_path)
    speech = clips.load(Path(__file__).parents[2] / "samples")
    recording = build(speech, speech, speech)["Quiet speech with bangs"]
    decoded = 0.99 * recording.clip.pcm / 32768
    decoded[30 * 16000 : 31 * 16000] = 0
    found = scores(recording, decoded, lambda original, coded, rate: snr(original, coded))
    assert len(found) == 57  # the seconds of the three bangs are left out
    assert min(found) < 1 < 35 < np.median(found)

"""Codes other audio than `flexq compile` does, and fails if that has to compile a kernel.

`.ci/check-integrations` runs it after `flexq compile` has filled an empty cache.
"""

import sys
from pathlib import Path

import numpy as np
import soundfile
from numba.core import event

import flexq

TESTS = Path(__file__).parent
SETTINGS = [{}, {"bitrate": 40}, {"snr": 35}, {"band_snr": 20}, {"lossless": True}]
SETTINGS += [{"mode": mode} for mode in ("cbr", "ce", "cr")]

speech = soundfile.read(TESTS.parent / "samples" / "speech.flac", dtype="int16")[0]
wide = np.stack([speech, speech[::-1], 0 * speech], 1) / 1e5 + [0, 0.1, 0]
with event.install_recorder("numba:compile") as compiled:
    for rate, samples in (8000, speech), (11025, speech[:99]), (44100, wide):
        for settings in SETTINGS:
            flexq.read(flexq.encode(samples, rate, **settings), start=0.001, rate=16000, mono=True)
    for path in (TESTS / "vectors").rglob("*.fxq"):
        flexq.read(path)
sys.exit("\n".join({str(found.data["dispatcher"]) for _, found in compiled.buffer}) or 0)

"""How release 0.1.0 wrote this folder. The files stand for those that users keep: never rerun it.

`audio.npz` has every 13th frame of what that release decoded, in 16-bit steps. The .npy file
beside some packets has every 61st.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import soundfile
import soxr

import flexq
from flexq.quantization import GGSMM, GaussMixture, SourceModel
from flexq.training.networks import schedule

HERE = Path(__file__).parent
SAMPLES = HERE.parents[2] / "samples"
OPTIONS = {
    "default": {},
    "rate": {"bitrate": 16},
    "snr": {"snr": 20},
    "cbr": {"mode": "cbr", "bitrate": 24},
    "ce": {"mode": "ce", "bitrate": 16},
    "cr": {"mode": "cr", "bitrate": 24},
}
METADATA = flexq.Metadata({"title": "Été 夏", "artist": "A"}, 3, ((b"bext", bytes(range(256))),))


def streams():
    schedule.ADAPTING_ROUNDS, schedule.ROUND_SAMPLES = 1, 200_000
    own = flexq.train(SAMPLES, rate=8000, patterns=4, networks=True)
    voice, rate = soundfile.read(SAMPLES / "speech.flac")
    stereo = np.column_stack([0.8 * voice, 0.4 * voice + 0.3 * voice[::-1]])[:72_000]
    audio = {}
    for name, options in OPTIONS.items():
        tagged = {"metadata": METADATA, "sample_format": "int16"}
        flexq.write(HERE / f"stereo-{name}.fxq", stereo, rate, **tagged, **options)
        mono = soxr.resample(stereo[:, 0], rate, 8000)
        flexq.write(HERE / f"own-{name}.fxq", mono, 8000, model=own, **options)
    wide = soxr.resample(stereo, rate, 44100)
    flexq.write(HERE / "wide-default.fxq", wide, 44100, sample_format="int24")
    for path in HERE.glob("*.fxq"):
        audio[path.stem] = np.rint(flexq.read(path)[0][::13] * 32768).astype(np.int16)
    np.savez_compressed(HERE / "audio.npz", **audio)


def packets():
    voice, own_rate = soundfile.read(SAMPLES / "speech.flac", start=8000, frames=4000)
    for mode, rate in ("cbr", 8000), ("cbr", 44100), ("cr", 8000), ("cr", 44100):
        options = {"rate": rate, "mode": mode, "bitrate": 32}
        sender, receiver = flexq.PacketEncoder(**options), flexq.PacketDecoder(**options)
        sent = sender.push(soxr.resample(voice, own_rate, rate)) + sender.finish()
        heard = np.concatenate([*map(receiver.push, sent), receiver.finish()])
        stored = options | {"format": 1, "packets": [packet.hex() for packet in sent]}
        (HERE / f"packets-{mode}-{rate}.json").write_text(json.dumps(stored, indent=1) + "\n")
        np.save(HERE / f"packets-{mode}-{rate}.npy", np.rint(heard[::61] * 32768).astype(np.int16))


def estimators():
    vectors = np.random.default_rng(0).laplace(size=(300, 4)) * [1, 2, 3, 4]
    results = {"vectors": vectors[:40]}
    fitted = {
        "source": SourceModel(shape=1.0),
        "ggsmm": GGSMM(3),
        **{f"gauss-{kind}": GaussMixture(2, kind, lags=2) for kind in ("full", "diagonal", "lags")},
    }
    for name, estimator in fitted.items():
        estimator.fit(vectors)
        for constraint in ("ce",) if name.startswith("gauss") else ("ce", "cr"):
            extra = () if name.startswith("gauss") else (constraint,)
            data = estimator.encode(vectors[:40], 6, *extra)
            results[f"{name}.{constraint}.bytes"] = np.frombuffer(data, np.uint8)
            results[f"{name}.{constraint}.decoded"] = estimator.decode(data)
        results[f"{name}.score"] = estimator.score(vectors[:40])
        (HERE / f"{name}.pickle").write_bytes(pickle.dumps(estimator))
    np.savez_compressed(HERE / "estimators.npz", **results)


if __name__ == "__main__":
    estimators()
    streams()
    packets()

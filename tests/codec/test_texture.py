"""The pitch and texture stages: what they must add to speech, and must not add to other sounds."""

import numpy as np
import pytest
import scipy.signal
from hypothesis import given, settings
from hypothesis import strategies as st
from signals import RATE

import flexq
from flexq.bitstream import range_coder as rc
from flexq.codec.learned import pitch
from flexq.codec.learned.part import EAR, PACKET, Part
from flexq.codec.model.choice import built_in
from flexq.codec.model.file import Model
from flexq.codec.schemes import cbr
from flexq.codec.schemes.ear import Ear
from flexq.codec.schemes.interface import MAX_STEP, MIN_STEP
from flexq.codec.transform import mlt

MODEL = built_in("speech16-v2")


def vowel(excitation):
    """Two seconds or so through the formants of an open vowel, in syllables."""
    for hertz, width in (650, 90), (1150, 110), (2600, 160), (3500, 220):
        pole = np.exp((-np.pi * width + 2j * np.pi * hertz) / RATE)
        excitation = scipy.signal.lfilter([1], np.poly([pole, pole.conjugate()]).real, excitation)
    excitation *= 1.2 + np.sin(2 * np.pi * 3 * np.arange(len(excitation)) / RATE)
    return (0.05 * excitation / excitation.std()).astype(np.float32)


def voiced(period):
    return vowel(1.0 * (np.arange(2 * RATE) % period == 0))


def whispered(seed=0):
    return vowel(np.random.default_rng(seed).standard_normal(2 * RATE))


def likeness(signal, low, high):
    """The normalised autocorrelation of a band, by lag."""
    power = np.abs(np.fft.rfft(signal)) ** 2
    hertz = np.fft.rfftfreq(len(signal), 1 / RATE)
    correlation = np.fft.irfft(power * ((low <= hertz) & (hertz < high)))
    return correlation / correlation[0]


def coded(signal, **options):
    return flexq.decode(flexq.encode(signal, RATE, **options))[0]


def analysed(ear, signal):
    spectra = mlt.transform(signal / signal.std(), ear.frame_length)
    return ear.analyse(spectra, np.zeros(len(spectra), np.int8))


@pytest.mark.parametrize("period", [45, 80, 133, 210])
def test_the_search_finds_the_period_and_none_of_its_multiples(period):
    ear = Ear(MODEL.cached(Part, EAR, RATE))
    found = analysed(ear, voiced(period)).periods[2:-2] * ear.frame_length / pitch.FRAME
    assert np.abs(found / period - 1).max() < 0.012


@given(st.lists(st.integers(0, 204), min_size=1, max_size=40))
def test_any_codes_of_the_pitch_read_back(codes):
    stage, encoder = MODEL.cached(Part, EAR, RATE).pitch, rc.encoder(1000)
    pitch.code(encoder, False, np.array(codes, np.int32), stage)
    found = np.empty(len(codes), np.int32)
    pitch.code(rc.decoder(rc.finish(encoder)), True, found, stage)
    assert found.tolist() == codes


def test_the_pitch_saves_more_bits_than_it_costs(speech):
    ear, sizes = Ear(MODEL.cached(Part, EAR, RATE)), []
    analysis = analysed(ear, speech)
    for _ in range(2):
        encoder = rc.encoder(0)
        quantized = ear.quantize(analysis, -900)
        none = quantized.details._make(array[:0] for array in quantized.details)
        ear.write(encoder, quantized._replace(details=none))
        sizes.append(rc.bits_used(encoder))
        analysis.codes[:] = analysis.periods[:] = 0
    assert sizes[0] < 0.99 * sizes[1]


@pytest.mark.parametrize("period", [70, 120])
def test_harmonics_that_are_not_coded_stay_harmonics(period):
    new, old = (
        likeness(coded(voiced(period), bitrate=5, model=model), 2200, 4000)[period - 2 : period + 3]
        for model in (MODEL, built_in("speech16"))
    )
    assert new.max() > max(0.4, old.max() + 0.2)


@pytest.mark.parametrize(
    "options", [{"bitrate": 4}, {"bitrate": 10}, {"mode": "cbr", "bitrate": 12}]
)
def test_a_whisper_gets_no_pitch_and_no_echo(options):
    original = whispered()
    before, after = (
        np.abs(likeness(signal, 1500, 8000)[80:1600]).max()
        for signal in (original, coded(original, **options))
    )
    assert after < before + 0.05


def test_what_texture_adds_fades_as_the_rate_rises(speech):
    snrs = [
        10 * np.log10(np.sum(speech**2) / np.sum((coded(speech, bitrate=rate) - speech) ** 2))
        for rate in (12, 32, 64, 128)
    ]
    assert np.all(np.diff(snrs) > 7)


def test_an_snr_never_uses_texture(speech):
    arrays = {name: array for name, array in MODEL.arrays.items() if not name.startswith("ear.")}
    bare = Model.from_arrays(MODEL.rate, arrays)
    data = flexq.encode(speech, RATE, snr=12, model=bare, mode="vbr")
    assert np.array_equal(flexq.decode(data, model=bare)[0], coded(speech, snr=12))


@pytest.mark.parametrize("rate", [2, 2.4, 3.2])
def test_the_lowest_rates_are_met(speech, rate):
    assert len(flexq.encode(speech, RATE, bitrate=rate)) == pytest.approx(
        rate * 125 * len(speech) / RATE, rel=0.02
    )


def test_the_smallest_packets_spend_their_bits_on_values_and_not_on_details(speech, monkeypatch):
    def error():
        model = Model(MODEL.data)  # a scheme is set up once for each model
        return np.sum((coded(speech, mode="cbr", bitrate=6, model=model) - speech) ** 2)

    frugal = error()
    monkeypatch.setattr(cbr, "_FRUGAL_BITS_PER_BAND", 0)
    assert frugal < 0.9 * error()


@settings(max_examples=40)
@given(
    st.integers(0, 2**32 - 1),
    st.integers(MIN_STEP, MAX_STEP),
    st.sampled_from([1000, 8000, 11025, 44100]),
    st.sampled_from([(EAR, 1), (EAR, 7), (PACKET, 1)]),
)
def test_any_bytes_give_finite_spectra(seed, step, rate, kind):
    rng, (part, frames) = np.random.default_rng(seed), kind
    ear = Ear(MODEL.cached(Part, part, rate))
    splits = rng.integers(0, ear.max_split + 1, frames).astype(np.int8)
    spectra = ear.read(rc.decoder(rng.bytes(300)), splits, step)
    assert spectra.shape == (frames, ear.frame_length) and np.isfinite(spectra).all()


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("ear.periods", lambda array: array[::-1]),
        ("ear.pitch", lambda array: array // 2),
        ("ear.mixer.weights1", lambda array: array[:, :4]),
        ("ear.mixer.weights3", lambda array: array[:-16]),
        ("ear.mixer.weights4", lambda array: np.tile(array, 3)),
        ("ear.detail.weights1", lambda array: np.full_like(array, 8000)),
    ],
)
def test_a_model_with_a_bad_stage_is_refused(name, damage):
    model = Model.from_arrays(MODEL.rate, MODEL.arrays | {name: damage(MODEL.arrays[name])})
    with pytest.raises(flexq.ModelError, match="not a valid flexq model"):
        flexq.encode(np.zeros(100), RATE, model=model)

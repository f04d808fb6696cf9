import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flexq.bitstream import range_coder as rc
from flexq.codec.model.choice import built_in
from flexq.codec.model.dictionary import Dictionary
from flexq.codec.model.file import Model
from flexq.codec.schemes.ce import Ce
from flexq.codec.schemes.cr import Cr, frame_bit_limits
from flexq.codec.schemes.interface import MAX_STEP, MIN_STEP
from flexq.codec.transform import mlt
from flexq.errors import AudioError, LimitError, ModelError, StreamError
from flexq.quantization import ggd
from flexq.quantization.constants import CRITERIA
from flexq.quantization.resolution import ResolutionCoder
from reference.dictionary import read_ce, read_cr
from reference.range_decoder import RangeDecoder

CE, CR = built_in("speech16-ce"), built_in("speech16-cr")
STEP = -7 * 256


@pytest.fixture(scope="module")
def spectra(speech):
    return mlt.transform(speech, 128)


def snr(original, decoded):
    return 10 * np.log10(
        np.square(original, dtype=float).sum() / np.square(original - decoded, dtype=float).sum()
    )


def ce_code(spectra, step, criterion=None):
    """The payload, what it decodes to, and the indices."""
    scheme, splits = Ce(CE, criterion), np.zeros(len(spectra), np.int8)
    quantized = scheme.quantize(scheme.analyse(spectra, splits), step)
    encoder = rc.encoder(100 * spectra.size + 64)
    scheme.write(encoder, quantized)
    payload = rc.finish(encoder)
    decoded = scheme.read(rc.decoder(payload), splits, step)
    assert np.array_equal(decoded, scheme.reconstruct(quantized))
    return payload, decoded, quantized


def cr_code(spectra, bits, criterion=None):
    scheme = Cr(CR, len(spectra), bits, criterion)
    payload = scheme.encode(spectra)
    assert len(payload) == math.ceil(spectra.shape[1] * bits / 8)
    return payload, scheme.decode(payload, spectra.shape[1])[0]


@given(st.integers(MIN_STEP, MAX_STEP), st.integers(0, 127), st.sampled_from(CRITERIA[:3]))
def test_ce_clips_no_outlier(spectra, step, place, criterion):
    frames = spectra[100:104] * np.float32(1e-3)
    frames[2, place] = -15
    error = np.abs(ce_code(frames, step, criterion)[1] - frames)
    assert np.all(error <= 0.91 * 2 ** (step / 256) + 1e-6 * np.abs(frames))


def test_ce_size_is_within_one_percent_of_equation_27(spectra):
    payload, _, coded = ce_code(spectra, -10 * 256)
    dictionary, used = Dictionary.from_model(CE), coded.gains > 0
    patterns, gains = coded.patterns[used], coded.gains[used]
    scales = np.exp2(dictionary.patterns[patterns] / 256 + 10) * dictionary.gain_values[gains, None]
    magnitudes = np.abs(coded.indices[used])
    inner, outer = (ggd.survival((magnitudes + d).clip(0) / scales, 1.0) for d in (-0.5, 0.5))
    bits = -np.log2((inner - outer) / np.where(magnitudes, 2, 1)).sum()
    bits += len(gains) * Ce(CE)._coder.side_bits(patterns, gains)
    assert 8 * len(payload) == pytest.approx(bits, rel=0.01)


def test_ce_estimates_are_near_and_fall_with_the_step(spectra):
    scheme = Ce(CE)
    analysis = scheme.analyse(spectra, np.zeros(len(spectra), np.int8))
    assert np.all(
        np.diff([scheme.estimate(analysis, s) for s in range(MIN_STEP, MAX_STEP, 37)]) <= 0
    )
    for step in MIN_STEP, -10 * 256, -6 * 256:
        assert scheme.estimate(analysis, step) == pytest.approx(
            8 * len(ce_code(spectra, step)[0]), rel=0.2
        )


def test_closed_loop_has_the_least_cost_in_both_modes(spectra):
    def lagrangian(criterion):
        payload, decoded, _ = ce_code(spectra, STEP, criterion)
        errors = np.square((decoded - spectra) / 2 ** (STEP / 256)).sum()
        return errors + math.log(2) / 6 * 8 * len(payload)

    assert min(CRITERIA, key=lagrangian) == "closed-loop"
    ranked = sorted(CRITERIA, key=lambda c: -snr(spectra, cr_code(spectra[None], 384, c)[1]))
    assert ranked[:2] == ["closed-loop", "cr-mdl"]


@pytest.mark.parametrize("criterion", CRITERIA)
def test_silence_decodes_to_zeros(criterion):
    silence = np.zeros((250, 128), np.float32)
    payload, decoded, _ = ce_code(silence, MIN_STEP, criterion)
    assert payload == b"" and not decoded.any()
    assert not cr_code(silence[None], 256, criterion)[1].any()


@pytest.mark.parametrize("criterion", CRITERIA)
def test_level_does_not_matter(spectra, criterion):
    payload, decoded, _ = ce_code(spectra, STEP, criterion)
    quiet_payload, quiet, _ = ce_code(spectra / 1024, STEP - 10 * 256, criterion)
    assert len(quiet_payload) == pytest.approx(len(payload), rel=0.005)
    assert snr(spectra, quiet * 1024) == pytest.approx(snr(spectra, decoded), abs=0.1)
    scaled = [spectra[None] * np.float32(level) for level in (1e-6, 1, 2**31)]
    assert np.ptp([snr(x, cr_code(x, 256, criterion)[1]) for x in scaled]) < 0.4


def test_cr_improves_with_rate_up_to_its_limit(spectra):
    fewest, most = frame_bit_limits(CR, 1)
    frames = spectra[None, 100:200]
    snrs = [snr(frames, cr_code(frames, bits)[1]) for bits in (fewest, 64, 128, 512, 2048)]
    assert np.all(np.diff(snrs) > 2) and snrs[-1] > 100
    assert np.allclose(cr_code(frames, most)[1], frames, rtol=1e-6, atol=1e-9)
    for bits in fewest - 1, most + 1:
        with pytest.raises(LimitError, match=f"from {fewest} to {most}"):
            Cr(CR, 1, bits)


@pytest.mark.parametrize("bits", [18, 100, 257, 1024, 3840])
def test_cr_wastes_under_one_bit_a_frame(bits):
    for row in ResolutionCoder(Dictionary.from_model(CR), bits).radices.tolist():
        assert 2 ** (bits - 1) < math.prod(row) <= 2**bits


def test_cr_refuses_what_it_cannot_hold():
    scheme = Cr(CR, 1, 256)
    with pytest.raises(AudioError, match="too loud"):
        scheme.encode(np.full((1, 1, 128), -1e20, np.float32))
    with pytest.raises(StreamError):
        scheme.decode(bytes(33), 1)


def ce_symbols(coded):
    rows = zip(coded.patterns, coded.gains, coded.indices, strict=True)
    return [s for q, g, indices in rows for s in ([1, q, g, *indices] if g else [0])]


@pytest.mark.parametrize("step", [MIN_STEP, STEP, -3 * 256])
def test_the_reference_reads_ce(spectra, step):
    frames = spectra[60:110].copy()
    frames[5:9], frames[20, 120] = 0, 11
    payload, decoded, coded = ce_code(frames, step)
    values, symbols = read_ce(CE.arrays, RangeDecoder(payload), len(frames), step)
    assert symbols == ce_symbols(coded)
    assert np.allclose(values, decoded, rtol=1e-6, atol=0)


@given(st.binary(max_size=60), st.integers(MIN_STEP, MAX_STEP))
def test_the_reference_agrees_on_any_ce_bytes(data, step):
    payload = b"\xf4" + data  # starts a coded frame
    scheme = Ce(CE)._coder
    try:
        _, symbols = read_ce(CE.arrays, RangeDecoder(payload), 3, step)
    except ValueError:
        with pytest.raises(StreamError):
            scheme.read(rc.decoder(payload), 3, step)
    else:
        coded = scheme.read(rc.decoder(payload), 3, step)
        assert ce_symbols(coded) == symbols and np.isfinite(coded.values(np.float32)).all()


@pytest.mark.parametrize(("channels", "bits"), [(1, 18), (1, 256), (2, 1001), (1, 4100)])
def test_the_reference_reads_cr_and_any_bytes(spectra, channels, bits):
    frames = spectra[100 : 100 + 8 * channels].reshape(channels, 8, 128).copy()
    frames[0, 3] = 0
    scheme = Cr(CR, channels, bits)
    for payload in scheme.encode(frames), np.random.default_rng(0).bytes(bits):
        values, symbols = read_cr(CR.arrays, payload, channels, 8, bits)
        data = np.frombuffer(payload, np.uint8)
        records = [part.read(data, start, bits, 8) for start, part in scheme._channels]
        assert symbols == np.stack(records, 1).ravel().tolist()
        assert np.allclose(values, scheme.decode(payload, 8)[0], rtol=1e-6, atol=0)


def test_the_reference_range_decoder_reads_gamma_codes():
    values, encoder = [0, 1, 77, 2**40 - 1], rc.encoder(200)
    for value in values:
        rc.put_gamma(encoder, value)
    decoder = RangeDecoder(rc.finish(encoder))
    assert [decoder.gamma() for _ in values] == values


def altered(**changes):
    arrays = Dictionary.from_model(CE).arrays()
    for name, change in changes.items():
        arrays[f"dictionary.{name}"] = change(arrays[f"dictionary.{name}"])
    return Model.from_arrays(16_000, arrays)


@pytest.mark.parametrize(
    "changes",
    [
        {"patterns": lambda a: a[:0]},
        {"patterns": lambda a: a[:, :127]},
        {"patterns": lambda a: a + np.int16(9000)},
        {"patterns": lambda a: a[1:]},
        {"pattern_table": lambda a: a[::-1]},
        {"tables": lambda a: np.minimum(a, 2**24 - 1)},
        {"tables": lambda a: np.where(a == a[30, 2], a[30, 1], a)},
        {"gain_table": lambda a: a.astype(np.int64)},
        {"gain_step": lambda a: 0},
        {"thresholds": lambda a: a // 64},
        {"shape": lambda a: math.nan},
        {"loading": lambda a: -1.0},
    ],
)
def test_an_invalid_dictionary_is_refused(changes):
    with pytest.raises(ModelError):
        Ce(altered(**changes))


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("shape", [0.5, 2.0])
def test_the_most_extreme_valid_dictionary_still_codes(spectra, criterion, shape):
    extremes = np.random.default_rng(0).choice(np.int16([-4096, 4096]), (64, 128))
    extremes[:2] = [[-4096], [4096]]
    model = altered(patterns=lambda a: extremes, shape=lambda a: shape, gain_step=lambda a: 4)
    frames, splits = spectra[100:110], np.zeros(10, np.int8)
    ce = Ce(model, criterion)
    decoded = ce.reconstruct(ce.quantize(ce.analyse(frames, splits), MIN_STEP))
    assert snr(frames, decoded) > 60
    scheme = Cr(model, 1, frame_bit_limits(model, 1)[1], criterion)
    for payload in scheme.encode(frames[None] * 2**30), np.random.default_rng(0).bytes(5144):
        assert np.isfinite(scheme.decode(payload, 10)[0]).all()

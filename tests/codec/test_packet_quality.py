"""What the encoder of `cbr` does for the sound of a packet."""

import numpy as np
import pytest
from signals import RATE

import flexq
from flexq.codec.model.choice import built_in
from flexq.codec.schemes import cbr
from flexq.codec.transform import mlt

K = 320


def low_snr(speech, bits):
    """In dB, under 700 Hz, as the mean over the louder frames."""
    spectra = mlt.transform(speech[: 100 * K], K)
    scheme, splits = cbr.Cbr(built_in("speech16-v2"), RATE, 1, bits), np.zeros(100, np.int8)
    decoded = scheme.decode(scheme.encode(spectra[None], splits, np.zeros(1)), 100)[0][0]
    signal, noise = (np.square(x[:, :28]).sum(axis=1) for x in (spectra, spectra - decoded))
    return np.mean(10 * np.log10(signal / noise)[signal > np.median(signal)])


@pytest.mark.parametrize("bits", [320, 480])
def test_aiming_halves_the_error_of_the_lowest_harmonics(speech, monkeypatch, bits):
    aimed = low_snr(speech, bits)
    monkeypatch.setattr(cbr, "_AIMING_BITS", np.inf)
    assert aimed > low_snr(speech, bits) + 2.5


@pytest.mark.parametrize("length", [10 * K, 10 * K + 100])
def test_a_call_that_ends_abruptly_has_no_hiss_before_its_end(length):
    time = np.arange(-length, 0) / RATE
    vowel = sum(np.cos(2 * np.pi * 150 * n * time) / (8 * n) for n in range(1, 7))
    encoder, decoder = (end(RATE, bitrate=24) for end in (flexq.PacketEncoder, flexq.PacketDecoder))
    packets = encoder.push(vowel) + encoder.finish()
    decoded = np.concatenate([*map(decoder.push, packets), decoder.finish()])
    before_end = decoded[length - 144 : length - 16] * np.hanning(128)
    hiss = np.abs(np.fft.rfft(before_end))[32:] ** 2
    assert 10 * np.log10(hiss.mean() / np.square(before_end).sum()) < -50

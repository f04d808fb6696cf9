"""The twin that trains texture computes what the decoder does."""

import jax
import numba
import numpy as np
import pytest
from signals import RATE

from flexq.bitstream import range_coder as rc
from flexq.codec.learned.part import EAR, PACKET, Part
from flexq.codec.learned.texture import mixing, stage
from flexq.codec.model.choice import built_in
from flexq.codec.schemes.ear import Ear
from flexq.codec.transform import mlt
from flexq.training.networks import mlp, texture_examples, texturing
from flexq.training.networks.emphasis import emphasised

MODEL = built_in("speech16-v2")
make_noise = numba.njit(lambda noise, levels, frame: mixing.make_noise(noise, levels, frame))


@pytest.mark.parametrize(("part", "frames"), [(EAR, slice(20, 52)), (PACKET, slice(40, 41))])
def test_the_twin_and_the_decoder_agree(speech, part, frames):
    ear, rng = Ear(MODEL.cached(Part, part, RATE)), np.random.default_rng(0)
    splits = rng.choice(np.int8([0, 0, 1, 2]), 64) * np.int8(part == EAR)
    spectra = mlt.transform(
        speech[: 64 * ear.frame_length] / speech.std(), ear.frame_length, splits
    )
    spectra, splits = spectra[frames], splits[frames]
    quantized = ear.quantize(ear.analyse_frames(spectra, splits), -700)
    grid, layout = quantized.grid, ear.texture.layout
    assert grid.periods.any()

    values = ear.write_frames(rc.encoder(0), quantized)
    excerpt = texture_examples.lay_out(
        ear.texture, spectra, spectra, values, splits, grid, 1.0, (0.0, 0.0), rng
    )
    for frame, noise in enumerate(excerpt.noise):
        make_noise(noise, grid.levels[frame], frame)
    batch = texturing.Excerpts(*(array[None] for array in excerpt))
    shape = texturing.Shape(tuple(layout.bands), tuple(layout.cells), 2, part == PACKET)
    networks = {
        name: mlp.from_arrays(f"{part}.{name}", MODEL.arrays)
        for name in ("detail", "prior", "mixer")
    }

    @jax.jit
    def twin(batch):
        outputs, bits = texturing.details(networks, batch, shape)
        return texturing.mix(outputs, batch, shape)[0], bits.sum()

    mixed, bits = twin(batch)
    exact = np.take_along_axis(
        ear.reconstruct(quantized), texturing.row_order(splits, layout.width), 1
    )
    assert np.sum((mixed - exact) ** 2) < 0.01 * np.sum((exact - excerpt.coded) ** 2)
    encoder = rc.encoder(0)
    stage.write(encoder, quantized.details, ear.texture)
    assert bits == pytest.approx(rc.bits_used(encoder), rel=0.05)


def test_emphasis_lowers_valleys_and_background_and_nothing_else():
    rng, splits = np.random.default_rng(0), np.zeros(200, np.int8)
    formants = 1 + 9 * (np.arange(256) // 12 % 3 == 1)
    spectra = np.float32(rng.standard_normal((200, 256)) * formants)
    spectra[100:] *= 100
    aim = emphasised(spectra, splits, RATE, 1.0)

    def gain(at):
        return 10 * np.log10(np.sum(aim[at] ** 2) / np.sum(spectra[at] ** 2))

    assert abs(gain(np.s_[105:])) < 0.15
    assert -2.5 < gain(np.s_[105:, formants == 1]) < -0.5
    assert -2 < gain(np.s_[:95]) < -1.3
    assert np.array_equal(emphasised(spectra, splits, RATE, 0.0), spectra)

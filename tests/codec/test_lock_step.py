"""Lossless blocks that are coded side by side give what each gives alone."""

import io
from unittest import mock

import numpy as np
import pytest

import flexq
from flexq.bitstream.reader import StreamReader
from flexq.codec.decoder import Driver
from flexq.codec.lossless import block, integers, lock_step, predictor, used_values
from reference.prediction import predict

INT32 = np.dtype(np.int32)


@pytest.fixture(scope="module")
def blocks(speech):
    """Stereo blocks that differ in everything that a lane keeps for itself."""
    rng, time = np.random.default_rng(0), np.arange(6000)
    pcm = np.rint(speech[8000:14000] * 32768)
    steep = 2e9 * np.sin(time / 90) + rng.normal(size=len(time))
    pairs = [
        (pcm, pcm // 2 + rng.integers(-9, 9, len(time))),  # the second has a partner
        (steep[:3001], -steep[:3001] / 3),  # differenced
        (rng.normal(size=len(time)) * 99, pcm),  # steady, so its memory is longer
        (np.rint(np.cbrt(pcm[:2500])) ** 3, np.where(time < 999, 0, pcm)[:2500]),  # gaps, a run
        (rng.laplace(size=900) * 5e7, np.tile([1e9, -1e9, 7], 300)),  # dropped bits
        (np.tile(np.repeat([3e4, -3e4], 20), 50), np.zeros(2000)),  # a singular covariance
        (pcm[:17], pcm[:17]),
        rng.integers(-(2**31), 2**31, (2, 40)),  # stored
    ]
    return [np.column_stack(pair).astype(INT32) for pair in pairs]


def outcomes(coded):
    results = lock_step.run([block.read(payload, length, 2, INT32) for payload, length in coded])
    return [repr(each) if isinstance(each, Exception) else each.tobytes() for each in results]


@pytest.mark.parametrize("seed", range(6))
def test_blocks_together_give_what_each_gives_alone(blocks, seed):
    order = np.random.default_rng(seed).permutation(len(blocks))
    chosen = [blocks[number] for number in order[: 2 + seed % 3]]
    payloads = block.write(chosen, 16000)
    assert payloads == [block.write([samples], 16000)[0] for samples in chosen]
    coded = list(zip(payloads, map(len, chosen), strict=True))
    assert outcomes(coded) == [samples.tobytes() for samples in chosen]


def test_a_damaged_payload_gives_what_it_gives_alone_and_harms_no_other(blocks):
    rng, payloads, kinds = np.random.default_rng(0), block.write(blocks, 16000), set()
    for _ in range(60):
        coded = []
        for number in rng.integers(len(blocks), size=4):
            payload = bytearray(payloads[number])
            if rng.random() < 0.6:
                payload[rng.integers(min(len(payload), rng.choice([16, 9999])))] ^= (
                    1 << rng.integers(8)
                )
            coded.append((bytes(payload), len(blocks[number])))
        together = outcomes(coded)
        assert together == [outcomes([one])[0] for one in coded]
        kinds |= set(map(type, together))
    assert kinds == {str, bytes}


@pytest.mark.parametrize("top", [2**15, 2**26, 2**31, 2**34])
def test_lanes_of_floats_guess_as_plain_integers_do_at_the_extremes(top):
    """2**34 is beyond any encoder, but a forged payload can decode to it."""
    rng, time = np.random.default_rng(top), np.arange(700)
    noise, square = rng.integers(-top, top, len(time)), np.where(time % 50 < 25, top, -top)
    signals = [noise, square, noise * (time % 300 < 150), top * (-1) ** time]
    partners = [square, noise[:0], noise, signals[3]]
    alphabet = used_values.alphabet(-top, top, used_values.NONE)
    settings = zip(partners, rng.permutation(5), rng.permutation(4) + 3, strict=False)
    channels = [predictor.Channel(len(time), p, int(d), int(m), alphabet) for p, d, m in settings]

    def plainly(channel, signal):
        guesses = []

        def sample(prediction, scale):
            guesses.append([prediction, scale])
            return int(signal[len(guesses) - 1])

        partner = channel.partner.tolist() or None
        predict(sample, len(signal), 2 * top, partner, channel.differences, channel.memory)
        return guesses

    # The reference takes the partner as it is coded, and the predictor takes its differences.
    differenced = [
        each._replace(partner=integers._differenced(each.partner, 0, each.differences))
        for each in channels
    ]
    found = [guesses.tolist() for guesses in predictor.guess(differenced, signals)]
    assert found == list(map(plainly, channels, signals, strict=True))
    for guesses, channel, signal in zip(found, differenced, signals, strict=True):
        assert predictor.guess([channel], [signal])[0].tolist() == guesses


@pytest.fixture(scope="module")
def stream(speech):
    """The samples of ten blocks, and their stream."""
    samples = np.rint(speech[:20000] * 32768).astype(np.int16)
    return samples / np.float32(32768), flexq.encode(samples, 1000, lossless=True)


@pytest.mark.parametrize("jobs", [1, 3])
@pytest.mark.parametrize("fault", ["senseless", "unreadable"])
def test_an_error_comes_after_the_blocks_before_it(stream, fault, jobs):
    reader, pieces = StreamReader(), []
    intact = reader.push(stream[1])

    def damaged():
        yield from intact[:6]
        if fault == "unreadable":
            raise flexq.StreamError("no more")
        yield intact[6]._replace(payload=b"\xff" * 99)
        yield from intact[7:]

    with pytest.raises(flexq.StreamError):
        for piece in Driver(reader.header, None, jobs).push(damaged()):
            pieces.append(piece[:, 0])
    assert np.array_equal(np.concatenate(pieces), stream[0][:12000])
    if fault == "senseless":
        driver = Driver(reader.header, None, jobs, salvage=True)
        assert np.array_equal(
            np.concatenate([*driver.push(damaged())])[14000:, 0], stream[0][14000:]
        )
        assert driver.concealed == [6]


def test_a_whole_stream_fills_the_lanes_and_a_short_read_decodes_one_block(stream):
    with mock.patch.object(predictor, "decode", wraps=predictor.decode) as decode:
        flexq.decode(stream[1])
        with flexq.open(io.BytesIO(stream[1])) as file:
            file.read(100)
    assert [len(call.args[0]) for call in decode.call_args_list] == [4, 4, 2, 1]


def test_a_live_source_is_held_for_one_block_and_gives_the_same_bytes(stream):
    encoder = flexq.Encoder(1000, lossless=True, sample_format="int16", _is_live=True)
    assert encoder.delay == 2001
    first = encoder.push(stream[0][:2001])
    assert first and first + encoder.push(stream[0][2001:]) + encoder.finish() == stream[1]

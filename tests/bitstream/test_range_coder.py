import numpy as np
import pytest

from flexq.bitstream import range_coder as rc
from flexq.jit import kernel


@kernel
def put_all(coder, cumulative, symbols):
    for symbol in symbols:
        rc.put_symbol(coder, cumulative, symbol)


@kernel
def get_all(coder, cumulative, count):
    return np.array([rc.get_symbol(coder, cumulative) for _ in range(count)])


def random_message(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 40)
    counts = 1 + rng.multinomial(rc.TOTAL - size, rng.dirichlet(np.full(size, 0.3)))
    symbols = rng.choice(size, rng.integers(1, 400), p=0.9 * counts / rc.TOTAL + 0.1 / size)
    return counts, np.concatenate([[0], np.cumsum(counts)]), symbols.astype(np.int32)


def test_symbols_come_back_from_the_fewest_bytes():
    for seed in range(500):
        counts, cumulative, symbols = random_message(seed)
        coder = rc.encoder(24 * len(symbols))
        put_all(coder, cumulative, symbols)
        data = rc.finish(coder)
        assert len(data) <= np.ceil(-np.log2(counts[symbols] / rc.TOTAL).sum() / 8 + 0.02)
        assert np.array_equal(get_all(rc.decoder(data), cumulative, len(symbols)), symbols)


def test_words_equal_those_of_constriction():
    stream = pytest.importorskip("constriction").stream
    for seed in range(300):
        counts, cumulative, symbols = random_message(seed)
        theirs = stream.queue.RangeEncoder()
        theirs.encode(symbols, stream.model.Categorical(counts / rc.TOTAL, perfect=True))
        ours = rc.encoder(24 * len(symbols))
        put_all(ours, cumulative, symbols)
        words = theirs.get_compressed().astype(">u4").tobytes()
        assert rc.finish(ours, grain=32) == words.rstrip(b"\0")


def test_an_inset_comes_back_after_what_follows_it():
    for seed in range(50):
        _, cumulative, symbols = random_message(seed)
        symbols, coder, inset = symbols[: 8 * seed], rc.encoder(10_000), rc.encoder(10_000)
        put_all(inset, cumulative, symbols)
        rc.put_inset(coder, inset)
        rc.put_gamma(coder, seed)
        coder = rc.decoder(rc.finish(coder))
        inset = rc.get_inset(coder, 1200)
        assert rc.get_gamma(coder) == seed
        assert np.array_equal(get_all(inset, cumulative, len(symbols)), symbols)
    assert len(rc.get_inset(rc.decoder(b"\xff" * 20), 8)) < 10  # a forged size


def test_raw_bits_and_gamma_codes_come_back():
    values = [0, 1, 2, 255, 2**16, 2**40 - 1]
    coder = rc.encoder(1000)
    for value in values:
        rc.put_bits(coder, value, value.bit_length())
        rc.put_gamma(coder, value)
    coder = rc.decoder(rc.finish(coder))
    for value in values:
        assert rc.get_bits(coder, value.bit_length()) == value
        assert rc.get_gamma(coder) == value

"""One channel of a block at one step, while the search changes its indices and details."""

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec import trellis
from flexq.codec.learned import chain, restoration, shaping
from flexq.codec.learned import distribution as dist
from flexq.codec.learned.chain import Analysis, Chain, Quantized
from flexq.codec.learned.restoration import Restoration
from flexq.codec.learned.texture import detail, mixing
from flexq.codec.learned.texture.stage import Details
from flexq.codec.learned.texture.survey import survey
from flexq.codec.learned.texture.voice import voice
from flexq.codec.schemes.interface import MOST_BITS
from flexq.jit import kernel

_NO_DETAILS = np.empty((0, 0), np.int16)
_AT_ANY_PRICE = 1000.0  # bits; more than any level of the envelope can cost


class Draft:
    """The choices so far. For another envelope, `with_levels` starts a new draft.

    Attributes:
        grid: The envelope's levels, and the steps that follow from them.
        is_coded: Which coefficients (frames, k) have an index. The decoder makes up the others.
        steps: The step of each of those, as an amplitude.
        scaled: Their originals, in steps.
        values: What the indices stand for, in steps: (frames, k).
        details: The numbers that steer texture, (frames, COUNT).
    """

    def __init__(
        self, analysis: Analysis, step: int, stages: Chain, restorer: Restoration | None
    ) -> None:
        self._analysis, self._step, self._stages, self._restorer = analysis, step, stages, restorer
        self.splits, self.texture = analysis.splits, stages.texture
        self._symbols, self.grid, inverse, self.scaled, self._levels = chain.lay_out(
            analysis, step, stages
        )
        by_bin = self._in_rows(inverse.repeat(np.diff(stages.envelope.edges), axis=1))
        self.is_coded = by_bin > 0
        self.steps = 1 / by_bin[self.is_coded]
        self.values = np.zeros(by_bin.shape, np.int32)
        self.details = self.known = self._guesses = _NO_DETAILS

    def with_levels(self, levels: np.ndarray) -> Draft:
        """A draft whose envelope has these `levels`, which must lie on this one's ladder."""
        analysis = self._analysis._replace(measured=levels.astype(np.float32))
        exact = self._stages.envelope._replace(least_error_bits=_AT_ANY_PRICE)
        return Draft(analysis, self._step, self._stages._replace(envelope=exact), self._restorer)

    def level_misses(self) -> np.ndarray:
        """How far each band's true level lies above the envelope's, in rungs of its ladder."""
        return (self._analysis.measured - self.grid.levels) / self.grid.resolution

    def level_bits(self, move: int) -> np.ndarray:
        """What it adds to each level's bits to `move` it by a rung. Infinite near silence."""
        floor, rung = shaping.ladder(self._stages.shaping, self.grid.step)
        bits = _more_bits(self._symbols, move, self._stages.envelope.tables)
        return np.where(
            self.grid.levels > floor + rung, bits.reshape(-1, self.grid.levels.shape[1]), np.inf
        )

    def coded(self, places: np.ndarray) -> np.ndarray:
        """The coded coefficients of an array whose split frames have their rows interleaved."""
        return self._in_rows(places)[self.is_coded]

    def is_textured(self) -> np.ndarray:
        """For each coded coefficient. Restoration draws new noise whenever a value changes."""
        bins = self.texture.layout.bands[-1] if self.texture else 0
        return self.coded(
            np.broadcast_to(np.arange(self.values.shape[1]) < bins, self.values.shape)
        )

    def _in_rows(self, places: np.ndarray) -> np.ndarray:
        rows, k = places.copy(), places.shape[1]
        for split in range(1, self.splits.max() + 1):
            frames = self.splits == split
            rows[frames] = places[frames].reshape(-1, k >> split, 1 << split).mT.reshape(-1, k)
        return rows

    def quantize(
        self, targets: np.ndarray, weights: np.ndarray, fills: np.ndarray, price: float
    ) -> None:
        """Choose the indices by `trellis.weighted_search`. Arrays are of coded coefficients."""
        stages, states = self._stages, self._stages.context.states
        self._indices = trellis.weighted_search(
            states, targets, self._levels, stages.rates, price, weights, fills
        )
        self.values[self.is_coded] = trellis.points(states, self._indices)
        if self.texture:
            known = self.values, self.splits, self.grid, self.texture.layout
            self._seen, self._voiced = survey(*known), voice(*known, self.texture.transforms)
            self.known, self._guesses = self._seen.known, _NO_DETAILS
        self._restored = np.empty(self.values.shape, np.float32)
        if self._restorer:
            self._restored = restoration.restore(
                self.values, self.splits, stages.envelope.edges, self.grid, self._restorer, 0
            )

    def guesses(self) -> np.ndarray:
        """The details that the model's own network gives for the present values."""
        if self.texture and self._guesses is _NO_DETAILS:
            spectra, layout = self._analysis.spectra, self.texture.layout
            measured = detail.measure(spectra, self.splits, self.grid, layout, self._seen)
            self._guesses = detail.choose(self.texture.chooser, measured)
        return self._guesses

    def guess_details(self) -> None:
        """Take those details."""
        self.details = self.guesses().copy()

    def detail_scales(self) -> np.ndarray:
        """The log2 of the scale of each detail's distribution, in the units of a network."""
        assert self.texture
        unused, scales = rc.encoder(MOST_BITS * self.details.size), np.empty_like(self.details)
        prior, tables = self.texture.prior, self.texture.tables
        detail.code(unused, False, self.details, self.known, prior, tables, scales)
        return scales

    def controls(self) -> np.ndarray:
        """What the details ask of the mixer."""
        assert self.texture
        return mixing.controls(self.texture.mixer, self.details, self.known)

    def decoded(
        self, controls: np.ndarray | None = None, levels: np.ndarray | None = None
    ) -> np.ndarray:
        """The spectra that a decoder would give, or its mixer with other `controls` or `levels`."""
        spectra = self._restored.copy()
        if self.texture:
            controls = self.controls() if controls is None else controls
            grid = self.grid if levels is None else self.grid._replace(levels=levels)
            known = self.values, self.splits, grid, self.texture.layout, self._seen, self._voiced
            mixing.mix(*known, 0, controls, spectra)
        return spectra

    def finished(self) -> Quantized:
        """The choices, to be written."""
        analysis, details = self._analysis, Details(self.details, self.known)
        side = analysis.offset, analysis.splits, analysis.codes, self._symbols, self.grid
        return Quantized(*side, self._indices, self._levels, details)


@kernel
def _more_bits(symbols: np.ndarray, move: int, tables: np.ndarray) -> np.ndarray:
    bits = np.empty(len(symbols), np.float32)
    for at in range(len(symbols)):
        odds, index = dist.kept(symbols[at])
        bits[at] = dist.cost(tables, odds, index + move) - dist.cost(tables, odds, index)
    return bits

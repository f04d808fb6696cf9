"""One channel of a block at one step, while the search changes its indices and details."""

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec import trellis
from flexq.codec.learned import chain, restoration
from flexq.codec.learned.chain import Analysis, Chain, Quantized
from flexq.codec.learned.restoration import Restoration
from flexq.codec.learned.shaping import Grid
from flexq.codec.learned.texture import detail, mixing
from flexq.codec.learned.texture.stage import Details, Texture
from flexq.codec.learned.texture.survey import Survey, survey
from flexq.codec.learned.texture.voice import voice
from flexq.codec.schemes.interface import MOST_BITS
from flexq.jit import kernel

_NO_DETAILS = np.empty((0, 0), np.int16)


class Draft:
    """Its envelope is settled.

    Attributes:
        is_coded: Which coefficients (frames, k) have an index. The decoder makes up the others.
        steps: The step of each of those, as an amplitude.
        scaled: Their originals, in steps.
        values: What the indices stand for, in steps: (frames, k).
        details: The numbers that steer texture, (frames, COUNT).
    """

    def __init__(
        self, analysis: Analysis, step: int, stages: Chain, restorer: Restoration | None
    ) -> None:
        self._analysis, self._stages, self._restorer = analysis, stages, restorer
        self.splits, self.texture = analysis.splits, stages.texture
        self._symbols, self._grid, inverse, self.scaled, self._levels = chain.lay_out(
            analysis, step, stages
        )
        by_bin = self._in_rows(inverse.repeat(np.diff(stages.envelope.edges), axis=1))
        self.is_coded = by_bin > 0
        self.steps = 1 / by_bin[self.is_coded]
        self.values = np.zeros(by_bin.shape, np.int32)
        self.details = self.known = _NO_DETAILS

    def coded(self, places: np.ndarray) -> np.ndarray:
        """The coded coefficients of an array whose split frames have their rows interleaved."""
        return self._in_rows(places)[self.is_coded]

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
        stages = self._stages
        self._indices, self.values[self.is_coded] = _searched(
            stages.context.states, targets, self._levels, stages.rates, price, weights, fills
        )
        if self.texture:
            self._seen, self._voiced = _surveyed(self.values, self.splits, self._grid, self.texture)
            self.known = self._seen.known
        self._restored = np.empty(self.values.shape, np.float32)
        if self._restorer:
            edges = stages.envelope.edges
            self._restored = _restored(self.values, self.splits, edges, self._grid, self._restorer)

    def guess_details(self) -> None:
        """Take the details that the model's own network gives."""
        if self.texture:
            spectra = self._analysis.spectra
            self.details = _guessed(spectra, self.splits, self._grid, self.texture, self._seen)

    def detail_scales(self) -> np.ndarray:
        """The log2 of the scale of each detail's distribution, in the units of a network."""
        unused = rc.encoder(MOST_BITS * self.details.size)
        return _scales(unused, self.details, self.known, self.texture)

    def controls(self) -> np.ndarray:
        """What the details ask of the mixer."""
        assert self.texture
        return mixing.controls(self.texture.mixer, self.details, self.known)

    def decoded(self, controls: np.ndarray | None = None) -> np.ndarray:
        """The spectra that a decoder would give, or would with other `controls`."""
        spectra = self._restored.copy()
        if self.texture:
            controls = self.controls() if controls is None else controls
            known = self.values, self.splits, self._grid, self.texture, self._seen, self._voiced
            _mix(*known, controls, spectra)
        return spectra

    def finished(self) -> Quantized:
        """The choices, to be written."""
        analysis, details = self._analysis, Details(self.details, self.known)
        side = analysis.offset, analysis.splits, analysis.codes, self._symbols, self._grid
        return Quantized(*side, self._indices, self._levels, details)


# Through these, Python runs the machine code that other kernels call. It would else get a copy.
@kernel
def _searched(
    states: int,
    targets: np.ndarray,
    levels: np.ndarray,
    rates: np.ndarray,
    price: float,
    weights: np.ndarray,
    fills: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    indices = trellis.weighted_search(states, targets, levels, rates, price, weights, fills)
    return indices, trellis.points(states, indices)


@kernel
def _surveyed(
    values: np.ndarray, splits: np.ndarray, grid: Grid, stage: Texture
) -> tuple[Survey, np.ndarray]:
    seen = survey(values, splits, grid, stage.layout)
    return seen, voice(values, splits, grid, stage.layout, stage.transforms)


@kernel
def _restored(
    values: np.ndarray, splits: np.ndarray, edges: np.ndarray, grid: Grid, stage: Restoration
) -> np.ndarray:
    return restoration.restore(values, splits, edges, grid, stage, 0)


@kernel
def _guessed(
    spectra: np.ndarray, splits: np.ndarray, grid: Grid, stage: Texture, seen: Survey
) -> np.ndarray:
    return detail.choose(stage.chooser, detail.measure(spectra, splits, grid, stage.layout, seen))


@kernel
def _scales(
    encoder: np.ndarray, details: np.ndarray, known: np.ndarray, stage: Texture
) -> np.ndarray:
    scales = np.empty(details.shape, np.int16)
    detail.code(encoder, False, details, known, stage.prior, stage.tables, scales)
    return scales


@kernel
def _mix(
    values: np.ndarray,
    splits: np.ndarray,
    grid: Grid,
    stage: Texture,
    seen: Survey,
    voiced: np.ndarray,
    controls: np.ndarray,
    spectra: np.ndarray,
) -> None:
    mixing.mix(values, splits, grid, stage.layout, seen, voiced, 0, controls, spectra)

"""Measuring a span's error as it will be written, against what an SNR allows each channel.

The MLT is orthonormal, so the spans' signal and error energies add up to the file's. A span that
meets the SNR on its own energies therefore needs nothing from its neighbours. Only a constant has
no energy to pay with: if float32 cannot hold it, the rest of its channel pays for the rounding.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flexq.codec.samples import grid_step, to_grid
from flexq.codec.transform import mlt, peaks
from flexq.codec.transform.span import Span
from flexq.codec.transform.synthesis import Segment, Stitcher
from flexq.errors import LimitError

_MARGIN = 0.001  # dB, for decoders whose floats round differently
_SPARE = 1e-4  # the share of the allowed error, inside that margin, that later constants may take


class _Account(NamedTuple):
    """For each channel so far: the error that is not paid for, and whether it has varied."""

    owed: np.ndarray
    has_varied: np.ndarray


class Meter:
    """Holds the `source` span, and what is made of its `centred` form, to `snr` dB.

    Attributes:
        allowed: The error energy that each frame's signal pays for, (channels, frames).
        total: The error energy that each channel may have.
        peaks: The largest lapped sample of each frame, (channels, frames).
    """

    def __init__(
        self, source: Span, centred: Span, block_frames: int, snr: float, sample_format: str
    ) -> None:
        self._source, self._span, self._format = source, centred, sample_format
        self.block_frames, unsplit = block_frames, np.zeros(source.frames, np.int8)
        folded = centred.folded(unsplit)
        self._outer, self.peaks = folded[:, [0, -1]], peaks.of_frames(folded)
        if source.samples.dtype == np.float64:  # put back what `centred` has rounded off
            lost = (source.samples - source.samples.astype(np.float32)).astype(np.float32)
            folded = folded + replace(source, samples=lost).folded(unsplit)
        share = 10 ** (-(snr + _MARGIN) / 10)
        energies, in_constants = self._signal(folded)
        self.allowed = share * energies
        self._is_constant = np.ptp(source.samples[:, source.real], axis=1) == 0
        self.total = self._settled(share * np.maximum(energies.sum(axis=1) - in_constants, 0), snr)

    def measure(self, spectra: np.ndarray, splits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By how many dB each channel of decoded `spectra` beats the SNR, and each frame's error.

        The frames' errors, (channels, frames), leave out what is shared with another span.
        """
        span, k, half = self._span, self._span.k, self._span.k // 2
        lapped = mlt.cosine(spectra, splits)
        first = 0 if span.is_first else half
        last = span.length - (0 if span.is_last else half)
        errors = np.zeros((len(spectra), span.frames * k), self._source.samples.dtype)
        original = self._source.samples[:, half + first : half + last]
        np.subtract(self._written(lapped, splits)[:, first:last], original, errors[:, first:last])
        by_frame = _energies(errors.reshape(len(errors), -1, k))
        totals = by_frame.sum(axis=1)
        if not span.is_first:
            totals += self._shared(lapped[:, 0, :half] - self._outer[:, 0, :half], 0)
        if not span.is_last:
            totals += self._shared(lapped[:, -1, half:] - self._outer[:, 1, half:], -1)
        return np.where(self._is_constant, np.inf, decibels(self.total, totals)), by_frame

    def _signal(self, folded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each frame's energy, and what of a channel's is still its blocks' means."""
        span, size = self._span, self.block_frames
        present = np.zeros_like(span.samples[:1])
        present[:, span.real] = 1
        constant = replace(span, samples=present, dc=span.dc[:0]).folded(
            np.zeros(span.frames, np.int8)
        )[0]
        starts = np.arange(0, span.frames, size)
        along = np.add.reduceat(
            np.einsum("cfk,fk->cf", folded, constant, dtype=np.float64), starts, 1
        )
        return _energies(folded), (along**2 / np.add.reduceat(_energies(constant), starts)).sum(
            axis=1
        )

    def _settled(self, allowed: np.ndarray, snr: float) -> np.ndarray:
        """What each channel is `allowed`, less what earlier constants owe."""
        source, is_constant = self._source, self._is_constant
        owed, has_varied = source.relay.receive() or (0 * allowed, ~is_constant)
        value = source.samples[:, source.k // 2].astype(np.float64)
        rounding = source.length * (to_grid(value.astype(np.float32), self._format) - value) ** 2
        paid = np.where(is_constant, 0, np.clip(owed, 0, allowed / 2))
        owed = owed - paid + np.where(is_constant, rounding, -_SPARE * allowed)
        account = _Account(owed, has_varied | ~is_constant)
        source.relay.send(account)
        if source.is_last and (account.has_varied & (owed > 0)).any():
            raise LimitError(
                f"an SNR of {snr:g} dB is out of reach: decoded samples are float32, "
                "which cannot hold this DC closely enough"
            )
        return allowed - paid

    def _written(self, lapped: np.ndarray, splits: np.ndarray) -> np.ndarray:
        """The samples (channels, n) that a decoder gives, if the span were a stream of its own."""
        span, size, pieces = self._span, self.block_frames, []
        stitcher = Stitcher(0, len(lapped), span.k, self._format)
        for at in range(0, span.frames, size):
            block = np.ascontiguousarray(lapped[:, at : at + size]).reshape(len(lapped), -1)
            segment = Segment(block, splits[at : at + size], block.shape[1], span.dc[at])
            pieces.append(stitcher.join(segment).T)
        return np.concatenate([*pieces, stitcher.finish().T], axis=1)

    def _shared(self, errors: np.ndarray, end: int) -> np.ndarray:
        """A bound on what the `errors` at one `end` become, mixed with the next span's and rounded.

        Rounding at most doubles an error, and removes one under half a step. Of each two errors
        that mix, the larger is charged for both. Adding DC rounds floats too, and so did taking
        wider samples to float32.
        """
        span, step = self._span, grid_step(self._format)
        if step:
            bound = 8 * _energies(np.where(np.abs(errors) >= 0.35 * step, errors, 0))
        else:
            bound = np.where(span.dc[end] != 0, 8, 1) * _energies(errors)
        around = self._source.samples[:, -span.k :] if end else self._source.samples[:, : span.k]
        return (np.sqrt(bound) + np.sqrt(_energies(around - around.astype(np.float32)))) ** 2


def decibels(allowed: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """By how much `errors` are below what is `allowed`. No error is infinitely far."""
    return np.where(
        errors > 0, 10 * (np.log10(allowed + 1e-300) - np.log10(errors + 1e-300)), np.inf
    )


def _energies(signals: np.ndarray) -> np.ndarray:
    wide = signals.astype(np.float64, copy=False)
    return np.einsum("...n,...n->...", wide, wide)

"""Short real encodes and decodes, which together reach every kernel that coding uses."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import flexq
from flexq.bitstream import range_coder as rc
from flexq.bitstream.header import MODEL_MODES, ONE_BYTE_CODINGS, SAMPLE_FORMATS
from flexq.codec import one_byte
from flexq.codec.learned.part import EAR, Part
from flexq.codec.model.choice import built_in
from flexq.codec.model.table import BUILT_IN
from flexq.codec.samples import to_grid
from flexq.codec.schemes.ear import Ear
from flexq.codec.settings import EFFORTS, FIXED_RATE_MODES, PAPER_MODES
from flexq.errors import FileError
from flexq.jit import cache
from flexq.quantization.constants import CRITERIA

_SHORT, _LONG = 0.3, 4.5  # seconds; the second has a block to lose between two others
_LOW_RATE, _HIGH_RATE = 8000, 48000


def families() -> list[list[Callable[[], None]]]:
    """Every model in each of its modes, with every target, and each format of the archive modes.

    The trials of one family share most of their kernels, so a process should run it whole.
    """
    by_mode: dict[str, list[Callable[[], None]]] = {mode: [] for mode in MODEL_MODES}
    for row in BUILT_IN:
        model = built_in(row.name)
        for mode in row.modes:
            efforts = [{"effort": effort} for effort in EFFORTS]
            targets: list[dict[str, Any]] = [*efforts] if mode == "vbr" else [{}]
            if mode not in FIXED_RATE_MODES:
                targets += [{"bitrate": model.rate / 500}, {"snr": 20}, {"snr": 60}]
            if mode in PAPER_MODES:
                targets += [{"criterion": criterion} for criterion in CRITERIA]
            for target in targets:
                by_mode[mode] += [
                    partial(_round_trips, model.rate, model=model, mode=mode, **target)
                ]
            if mode in FIXED_RATE_MODES:
                by_mode[mode] += [partial(_packets, model.rate, model=model, mode=mode)]
    for mode in MODEL_MODES:  # at this rate the encoder has a model to choose
        by_mode[mode] += [partial(_round_trips, _HIGH_RATE, mode=mode)]
    archives: list[Callable[[], None]] = []
    for rate in _LOW_RATE, _HIGH_RATE:
        for sample_format in SAMPLE_FORMATS + ONE_BYTE_CODINGS:
            archives += [partial(_round_trips, rate, sample_format=sample_format, lossless=True)]
        for sample_format in SAMPLE_FORMATS:
            archives += [partial(_round_trips, rate, sample_format=sample_format, band_snr=10)]
    papers = [*by_mode["ce"], *by_mode["cr"], _change_of_dc]
    return [[*by_mode["vbr"], _salvage, _pause], archives, papers, [read_blocks, *by_mode["cbr"]]]


def rehearse(family: int) -> None:
    """Run one of the `families`, and fail if its kernels cannot be kept."""
    known = len(cache.unsaved)
    for trial in families()[family]:
        trial()
        for error in cache.unsaved[known:]:
            raise FileError(
                f"{cache.folder}: {error.strerror or error}; "
                "NUMBA_CACHE_DIR names another folder for the kernel cache"
            )


def read_blocks() -> None:
    """Decode an empty block by each model for the ear, without the encoder's kernels."""
    for row in BUILT_IN:
        if "vbr" in row.modes and row.rates:
            model = built_in(row.name)
            Ear(Part(model, EAR, model.rate)).read(rc.decoder(b""), np.zeros(1, np.int8), 0)


def _signal(seconds: float, rate: int, channels: int) -> np.ndarray:
    """A tone and a click in noise. The channels are alike, so that they are coded together."""
    rng = np.random.default_rng(0)
    shared = 0.1 * np.sin(0.2 * np.arange(round(seconds * rate)))
    shared[len(shared) // 2] = 0.8
    return shared[:, None] + 0.003 * rng.standard_normal((len(shared), channels))


def _round_trips(rate: int, sample_format: str = "int16", **options: Any) -> None:
    signals = [_signal(_SHORT, rate, channels) for channels in (1, 2)]
    if options.get("lossless"):  # it has tools for samples that use only some of their values
        coarse = to_grid(signals[0] / 64, "int16")
        signals += [64 * coarse, 47.3 * coarse]
    for samples in signals:
        if sample_format in ONE_BYTE_CODINGS:
            samples = one_byte.to_floats(one_byte.to_codes(samples, sample_format), sample_format)
        elif sample_format == "float32":
            samples = samples.astype(np.float32)
        else:
            samples = to_grid(samples, sample_format)
        data = flexq.encode(samples, rate, sample_format=sample_format, **options)
        flexq.decode(data, model=options.get("model"))


def _packets(rate: int, **options: Any) -> None:
    for channels in 1, 2:
        sender = flexq.PacketEncoder(rate, channels, **options)
        receiver = flexq.PacketDecoder(rate, channels, **options)
        for packet in [*sender.push(_signal(_SHORT, rate, channels)), None, *sender.finish()]:
            receiver.push(packet)


def _pause() -> None:
    tone = np.sin(0.5 * np.arange(_LONG * _LOW_RATE)) / 4
    pause = 1e-4 * np.random.default_rng(0).standard_normal(len(tone))
    flexq.decode(flexq.encode(np.append(tone, pause), _LOW_RATE))


def _change_of_dc() -> None:
    rising = np.linspace(0, 0.5, round(_LONG * _LOW_RATE)).round(1)
    flexq.encode(rising, _LOW_RATE, mode="ce")


def _salvage() -> None:
    data = flexq.encode(_signal(_LONG, _LOW_RATE, 1), _LOW_RATE)
    middle = 2 * len(data) // 3
    flexq.read(data[:middle] + data[middle + 1 :], salvage=True)

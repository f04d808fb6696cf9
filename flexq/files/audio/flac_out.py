"""Writes decoded audio as FLAC. PyAV codes the frames, and every byte is written here."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from flexq.bitstream.header import ARCHIVE_MODES, Header
from flexq.bitstream.metadata import ForeignText
from flexq.codec.samples import to_grid, to_integers
from flexq.errors import AudioError
from flexq.files.audio import flac_metadata
from flexq.files.audio.wav_out import wav_header

_MAX_CHANNELS = 8
_FRAME_LENGTH = 4096
_MARGIN_DB = 30  # an error this far under another adds 0.004 dB to it


def write_flac(
    file: BinaryIO,
    header: Header,
    blocks: Iterable[np.ndarray],
    frames: int | None,
    rewind: bool,
    snr: float | None = None,
) -> None:
    """As `write_wav`. 16-bit audio stays as it is, and every other format becomes 24 bits.

    `snr` is the stream's guarantee. Audio for which 24 bits would break it is refused, and so is
    audio of an archive mode that 24 bits would change at all.
    """
    import av

    if header.channels > _MAX_CHANNELS:
        raise AudioError(f"FLAC holds {_MAX_CHANNELS} channels at most; decode to WAV")
    if header.sample_format not in ("int16", "int24"):
        is_kept = header.mode in ARCHIVE_MODES
        blocks = _unchanged(blocks) if is_kept else _fitting(blocks, header.channels, snr)
        header = replace(header, sample_format="int24")
    narrow, layout = header.sample_format == "int16", f"{header.channels} channels"
    kind = "s16" if narrow else "s32"
    coder = av.AudioCodecContext.create("flac", "w")
    coder.sample_rate, coder.layout, coder.format = header.rate, layout, kind
    coder.options = {"frame_size": str(_FRAME_LENGTH)}
    coder.open()

    def opening(stream_info: bytes, length: int | None) -> bytes:
        metadata, wav = header.metadata, []
        if metadata.chunks or any(isinstance(text, ForeignText) for text in metadata.tags.values()):
            as_wav = replace(header, variant=0, metadata=replace(metadata, pictures=()))
            wav = wav_header(as_wav, length, keep_room=frames is None)
        return flac_metadata.pack(stream_info, header.channels, metadata, wav)

    file.write(opening(coder.extradata or b"", frames))
    written = 0
    for block in filter(len, blocks):
        values = to_integers(block, 16).astype(np.int16) if narrow else to_integers(block, 24) << 8
        frame = av.AudioFrame.from_ndarray(values.reshape(1, -1), kind, layout)
        frame.sample_rate = header.rate
        file.writelines(map(bytes, coder.encode(frame)))
        written += len(block)
    last = coder.encode(None)
    file.writelines(map(bytes, last))
    if rewind:  # the length and the MD5 sum are now known
        file.seek(0)
        file.write(opening(bytes(last[-1].get_sidedata("new_extradata")), written))


def _unchanged(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    for block in blocks:
        if not (np.isfinite(block).all() and np.array_equal(to_grid(block, "int24"), block)):
            raise AudioError("FLAC's 24 bits cannot hold these samples exactly; decode to WAV")
        yield block


def _fitting(
    blocks: Iterable[np.ndarray], channels: int, snr: float | None
) -> Iterator[np.ndarray]:
    """`blocks`, and then an error if the harm of 24 bits is not far under the stream's own.

    Without a guarantee, that lets through the slight overshoots of loud music.
    """
    count, peak = 0, 0.0
    total, energy, harm = np.zeros((3, channels))
    for block in blocks:
        yield block
        samples = block.astype(np.float64)
        error = to_integers(samples, 24) / 2**23 - samples
        count, peak = count + len(samples), max(peak, np.abs(samples).max(initial=0))
        total += samples.sum(axis=0)
        energy += np.einsum("nc,nc->c", samples, samples)
        harm += np.einsum("nc,nc->c", error, error)
    varying = energy - total**2 / max(count, 1)
    signal = np.where(varying > 1e-12 * energy, varying, energy)  # a constant is its own signal
    if snr is None and peak <= 1:
        return
    if (harm > signal * 10 ** (-((snr or 0) + _MARGIN_DB) / 10)).any():
        if peak > 1:
            raise AudioError(
                f"FLAC would clip this audio, which peaks at {peak:.3g}; decode to WAV"
            )
        raise AudioError("FLAC's 24 bits could break the SNR of audio so quiet; decode to WAV")

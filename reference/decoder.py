"""From blocks to samples, by docs/format.md and the pages that it names."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from reference import band, lossless
from reference.container import Block, Header, read_stream, require
from reference.model_file import Arrays, find_model
from reference.payload import PayloadReader
from reference.synthesis import synthesize, to_grid

Rows = tuple[list[np.ndarray], list[list[float]]]  # spectra (L, channels), and the DC of each


def decode(data: bytes, model_files: Iterable[Path]) -> tuple[np.ndarray, int, list[int]]:
    """Samples (frames, channels) at full scale 1, their rate, and a list of all integers parsed.

    `model_files` are paths, among which is the stream's model. The integers are each symbol and
    each piece of raw bits that the range decoder gave, or in `cr` the digits.
    """
    header, blocks = read_stream(data)
    samples, symbols = decode_blocks(header, blocks, model_files)
    return samples[header["trim"] :], header["rate"], symbols


def decode_blocks(
    header: Header, blocks: list[Block], model_files: Iterable[Path], first: int = 0
) -> tuple[np.ndarray, list[int]]:
    """The untrimmed samples and the integers of the blocks from number `first` on."""
    symbols: list[int] = []
    pieces = each_block(header, blocks[first:], find_models(header, model_files), first, symbols)
    return joined(header, pieces), symbols


def decode_archive(header: Header, blocks: list[Block], tools: set[str]) -> np.ndarray:
    """The untrimmed samples of a mode without a model. `tools` gains the names of those in use."""
    return joined(header, (archive_block(header, *block, tools) for block in blocks))


def find_models(header: Header, model_files: Iterable[Path]) -> list[Arrays]:
    """The none, one or two models that a stream needs."""
    if header["mode"] in ("lossless", "band"):
        return []
    paths, hashes = list(model_files), (header["model_hash"], header["second_model_hash"])
    return [find_model(wanted, paths) for wanted in hashes if wanted is not None]


def each_block(
    header: Header,
    blocks: list[Block],
    models: list[Arrays],
    first: int = 0,
    symbols: list[int] | None = None,
) -> Iterator[np.ndarray]:
    """The samples of one block after another. `symbols` gains the integers that were parsed."""
    if not models:
        for payload, length in blocks:
            yield archive_block(header, payload, length, set())
        return
    all_rows = each_blocks_rows(header, blocks, models, first, symbols)
    nothing: Rows = [], []
    before, own = nothing, next(all_rows, nothing)
    for _, length in blocks:  # a block overlaps only the nearest row of each neighbour
        after = next(all_rows, nothing)
        rows = before[0][-1:] + own[0] + after[0][:1]
        dc = before[1][-1:] + own[1] + after[1][:1]
        start = len(before[0][-1]) if before[0] else 0
        yield to_grid(synthesize(rows, dc)[start : start + length], header["sample_format"])
        before, own = own, after


def archive_block(header: Header, payload: bytes, length: int, tools: set[str]) -> np.ndarray:
    if header["mode"] == "band":
        return band.read_block(payload, length, header, tools)
    layout = header["channels"], header["sample_format"], header["variant"]
    return lossless.read_block(payload, length, *layout, tools)


def each_blocks_rows(
    header: Header, blocks: list[Block], models: list[Arrays], first: int, symbols: list[int] | None
) -> Iterator[Rows]:
    readers = [PayloadReader(header, arrays) for arrays in models]
    old = [PayloadReader(header | {"version": 1}, models[0])] if header["old_blocks"] else []
    for number, (payload, length) in enumerate(blocks, first):
        model, payload = (payload[0], payload[1:]) if len(readers) > 1 else (0, payload)
        require(model < len(readers), "a block names none of the stream's models")
        reader = old[0] if number in header["old_blocks"] else readers[model]
        spectra, splits, its_symbols, dc = reader.read(payload, length)
        if symbols is not None:
            symbols += its_symbols
        yield rows_of(spectra, splits, dc)


def decode_packets(
    packets: list[bytes], mode: str, rate: int, channels: int, arrays: Arrays
) -> np.ndarray:
    """The samples of live packets of format 2 that each have room for a DC: "Live packets"."""
    header = {"version": 2, "mode": mode, "rate": rate, "channels": channels, "block_length": 0}
    rows, dc, held = [], [], bytes(4 * channels)
    for packet in packets:
        if packet.startswith(b"\xff\xdc\xf9\xb1"):
            held, packet = packet[4 : 4 + len(held)], packet[4 + len(held) :]
        reader = PayloadReader(header | {"variant": 8 * len(packet)}, arrays)
        spectra, splits, _, its_dc = reader.read(held + packet, reader.k)
        more_rows, more_dc = rows_of(spectra, splits, its_dc)
        rows += more_rows
        dc += more_dc
    return synthesize(rows, dc)


def rows_of(spectra: np.ndarray, splits: list[int], dc: list[float]) -> Rows:
    rows = [row for f, split in enumerate(splits) for row in np.split(spectra[:, f].T, 2**split)]
    return rows, [dc] * len(rows)


def joined(header: Header, pieces: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate(list(pieces) or [np.zeros((0, header["channels"]))])

"""A slow, plain decoder, written from docs/format.md and the pages it names, without flexq."""

import numpy as np
from reference import band, lossless
from reference.container import read_stream
from reference.model_file import find_model
from reference.payload import PayloadReader
from reference.synthesis import synthesize, to_grid


def decode_archive(header, blocks, tools):
    """The samples of a mode without a model. The set `tools` gains the names of those in use."""
    layout = header["channels"], header["sample_format"], header["variant"]
    pieces = [
        band.read_block(payload, n, header, tools)
        if header["mode"] == "band"
        else lossless.read_block(payload, n, *layout, tools)
        for payload, n in blocks
    ]
    return np.concatenate(pieces or [np.zeros((0, header["channels"]))])[header["trim"] :]


def decode(data, model_files):
    """Samples float64 (frames, channels), their rate in Hz, and a list of all integers parsed.

    `model_files` are paths, among which is the stream's model. The integers are each symbol and
    each piece of raw bits that the range decoder gave, or in `cr` the digits.
    """
    header, blocks = read_stream(data)
    if header["mode"] in ("lossless", "band"):
        return decode_archive(header, blocks, set()), header["rate"], []
    hashes = filter(None, (header["model_hash"], header["second_model_hash"]))
    readers = [PayloadReader(header, find_model(wanted, model_files)) for wanted in hashes]
    rows, dc, symbols = [], [], []
    old = (
        PayloadReader(header | {"version": 1}, readers[0].arrays) if header["old_blocks"] else None
    )
    for number, (payload, length) in enumerate(blocks):
        model, payload = (payload[0], payload[1:]) if len(readers) > 1 else (0, payload)
        reader = old if number in header["old_blocks"] else readers[model]
        spectra, splits, its_symbols, its_dc = reader.read(payload, length)
        symbols += its_symbols
        for f, split in enumerate(splits):
            rows += np.split(spectra[:, f].T, 2**split)
            dc += [its_dc] * 2**split
    samples = synthesize(rows, dc) if rows else np.zeros((0, header["channels"]))
    total = sum(length for _, length in blocks)
    return (
        to_grid(samples[header["trim"] : total], header["sample_format"]),
        header["rate"],
        symbols,
    )

"""A slow, plain decoder, written from docs/format.md and the pages it names, without flexq."""

import numpy as np
from reference import band, lossless
from reference.container import read_stream
from reference.model_file import find_model
from reference.payload import PayloadReader
from reference.synthesis import synthesize, to_grid


def decode_archive(header, blocks, tools):
    """The untrimmed samples of a mode without a model. `tools` gains the names of those in use."""
    layout = header["channels"], header["sample_format"], header["variant"]
    pieces = [
        band.read_block(payload, n, header, tools)
        if header["mode"] == "band"
        else lossless.read_block(payload, n, *layout, tools)
        for payload, n in blocks
    ]
    return np.concatenate(pieces or [np.zeros((0, header["channels"]))])


def decode(data, model_files):
    """Samples float64 (frames, channels), their rate in Hz, and a list of all integers parsed.

    `model_files` are paths, among which is the stream's model. The integers are each symbol and
    each piece of raw bits that the range decoder gave, or in `cr` the digits.
    """
    header, blocks = read_stream(data)
    samples, symbols = decode_blocks(header, blocks, model_files)
    return samples[header["trim"] :], header["rate"], symbols


def decode_blocks(header, blocks, model_files, first=0):
    """The untrimmed samples and the integers of the blocks from number `first` on."""
    blocks = blocks[first:]
    if header["mode"] in ("lossless", "band"):
        return decode_archive(header, blocks, set()), []
    hashes = filter(None, (header["model_hash"], header["second_model_hash"]))
    readers = [PayloadReader(header, find_model(wanted, model_files)) for wanted in hashes]
    rows, dc, symbols = [], [], []
    old = (
        PayloadReader(header | {"version": 1}, readers[0].arrays) if header["old_blocks"] else None
    )
    for number, (payload, length) in enumerate(blocks, first):
        model, payload = (payload[0], payload[1:]) if len(readers) > 1 else (0, payload)
        reader = old if number in header["old_blocks"] else readers[model]
        spectra, splits, its_symbols, its_dc = reader.read(payload, length)
        symbols += its_symbols
        add_rows(rows, dc, spectra, splits, its_dc)
    samples = synthesize(rows, dc) if rows else np.zeros((0, header["channels"]))
    total = sum(length for _, length in blocks)
    return to_grid(samples[:total], header["sample_format"]), symbols


def decode_packets(packets, mode, rate, channels, arrays):
    """The samples of live packets of format 2 that each have room for a DC: "Live packets"."""
    header = {"version": 2, "mode": mode, "rate": rate, "channels": channels, "block_length": 0}
    rows, dc, held = [], [], bytes(4 * channels)
    for packet in packets:
        if packet.startswith(b"\xff\xdc\xf9\xb1"):
            held, packet = packet[4 : 4 + len(held)], packet[4 + len(held) :]
        reader = PayloadReader(header | {"variant": 8 * len(packet)}, arrays)
        spectra, splits, _, its_dc = reader.read(held + packet, reader.k)
        add_rows(rows, dc, spectra, splits, its_dc)
    return synthesize(rows, dc)


def add_rows(rows, dc, spectra, splits, its_dc):
    for f, split in enumerate(splits):
        rows += np.split(spectra[:, f].T, 2**split)
        dc += [its_dc] * 2**split

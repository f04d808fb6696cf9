"""A flexq stream is read like any other audio file."""

import numpy as np
import pytest
from odd_files import CHIRP, IMAGE, NOISE, chunk, id3, pipe, read, wav, written

import flexq
from flexq import StreamError
from flexq.files.convert import decode_file, encode_file

COVER = chunk(b"id3 ", id3(TIT2=b"\0Title", APIC=b"\0image/png\0\3\0" + IMAGE))
ORIGINALS = {
    "tagged": wav(before=chunk(b"bext", b"B" * 603) + chunk(b"JUNK", b"xy"), after=COVER, mask=4),
    "every code of µ-law": wav(bytes(range(256)), coding=7, bits=8),
    "32 bits": written("WAV", "PCM_32", NOISE[:500]),
    "double": written("WAV", "DOUBLE", NOISE[:500]),
}


@pytest.mark.parametrize("name", ORIGINALS)
def test_a_lossless_stream_coded_again_still_gives_the_first_file(tmp_path, name):
    (tmp_path / "a.wav").write_bytes(ORIGINALS[name])
    encode_file(tmp_path / "a.wav", tmp_path / "a.fxq", {"lossless": True})
    assert not encode_file(tmp_path / "a.fxq", tmp_path / "b.fxq", {"lossless": True}).omissions
    decode_file(tmp_path / "b.fxq", tmp_path / "b.wav", {})
    assert (tmp_path / "b.wav").read_bytes() == ORIGINALS[name]
    first, again = read(tmp_path / "a.wav")[1], read(tmp_path / "a.fxq")[1]
    assert (again.coding, again.metadata, again.is_lossy) == (first.coding, first.metadata, False)


def test_a_lossy_stream_gives_what_decode_writes(tmp_path):
    (tmp_path / "a.wav").write_bytes(written("WAV", "ALAW"))
    encode_file(tmp_path / "a.wav", tmp_path / "a.fxq", {"mode": "ce"})
    decode_file(tmp_path / "a.fxq", tmp_path / "b.wav", {})
    with pipe((tmp_path / "a.fxq").read_bytes()) as file:
        samples, audio = read(file)
    assert np.array_equal(samples, read(tmp_path / "b.wav")[0])
    assert (audio.coding, audio.law, audio.is_lossy) == ("int16", "alaw", True)


def test_a_damaged_stream_is_refused_and_salvaged(from_file):
    data = bytearray(flexq.encode(np.tile(CHIRP, 30), 16000, lossless=True))
    data[len(data) // 2] ^= 1
    with pytest.raises(StreamError):
        from_file(data)
    samples, audio = from_file(data, salvage=True)
    assert len(samples) == 30 * len(CHIRP) and "damaged" in audio.repairs[0]

"""Common mistakes in calling the library get messages that say what to do."""

from pathlib import Path

import pytest

import flexq


@pytest.mark.parametrize("name", ["a.flac", Path("a.flac")])
def test_a_file_name_in_place_of_samples(name):
    with pytest.raises(flexq.AudioError, match=r"'a\.flac'.*flexq\.convert"):
        flexq.encode(name, 16000)


@pytest.mark.parametrize(
    "call", [flexq.Encoder, flexq.PacketEncoder, lambda rate, **x: flexq.encode([0.0], rate, **x)]
)
def test_an_unknown_option(call):
    with pytest.raises(flexq.UsageError, match=r"unknown option 'kbps'.*bitrate"):
        call(16000, kbps=12)

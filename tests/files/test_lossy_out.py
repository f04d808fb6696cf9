"""Opus, MP3 and M4A keep every channel's place and content, or are refused."""

import errno
import io

import numpy as np
import pytest
from odd_files import IMAGE, NOISE, tone_numbers, tones

from flexq import AudioError, Metadata
from flexq.bitstream.header import Header
from flexq.bitstream.metadata import Picture
from flexq.files.audio.lossy_out import write_lossy


def lossy(name, samples, metadata=Metadata(), rate=16000, rewind=True, file=None):  # noqa: B008
    header = Header("ce", rate, samples.shape[1], "int16", bytes(6), 128, 0, metadata)
    file = file or io.BytesIO()
    lost = write_lossy(file, header, np.array_split(np.float32(samples), 2), name, rewind)
    return file.getvalue(), lost


@pytest.mark.parametrize("name", ["opus", "m4a"])
@pytest.mark.parametrize("channels", range(1, 9))
def test_channels_without_a_layout_all_come_back_in_order(from_file, name, channels):
    data, lost = lossy(name, tones(channels))
    samples, audio = from_file(data)
    assert tone_numbers(samples, audio.rate) == [*range(1, channels + 1)] and not lost


@pytest.mark.parametrize("name", ["opus", "m4a"])
@pytest.mark.parametrize("mask", [0x7, 0xB, 0x33, 0x107, 0x37, 0x3B, 0x607, 0x3F, 0x70F, 0x63F])
def test_a_layout_is_kept_or_its_loss_is_named(from_file, name, mask):
    sound, numbers = tones(mask.bit_count()), [*range(1, mask.bit_count() + 1)]
    if name == "m4a" and mask in (0x3F, 0x63F):
        with pytest.raises(AudioError, match="only the bass of its LFE"):
            lossy(name, sound, Metadata(channel_mask=mask))
        sound[:, 3], numbers[3] = 0.3 * np.sin(np.arange(len(sound)) / 50), 0
    data, lost = lossy(name, sound, Metadata(channel_mask=mask))
    samples, audio = from_file(data)
    assert tone_numbers(samples, audio.rate) == numbers
    assert lost == ["its speaker layout"] * (
        mask in (0xB, 0x107, 0x3B) or (name, mask) == ("m4a", 0x70F)
    )
    assert lost or audio.metadata.channel_mask == (0x37 if mask == 0x607 else mask)


@pytest.mark.parametrize("channels", range(3, 9))
def test_opus_is_of_the_family_that_players_open(channels):
    data, _ = lossy("opus", tones(channels))
    assert data[data.index(b"OpusHead") + 18] == 1


def test_opus_states_gains_in_its_own_way(from_file):
    tags = {"replaygain_track_gain": "-6.50 dB", "replaygain_track_peak": "0.98"}
    data, lost = lossy("opus", tones(1), Metadata(tags))
    assert from_file(data)[1].metadata.tags["r128_track_gain"] == str(round(-11.5 * 256))
    assert b"replaygain" not in data.lower() and lost == ["its tag replaygain_track_peak"]


@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (24000, 1), (44100, 2), (48000, 2)])
def test_mp3_has_the_exact_length_and_the_pictures_even_through_a_pipe(from_file, rate, channels):
    metadata = Metadata(
        {"title": "Früh", "software": "Some"}, pictures=(Picture(3, "image/png", "", IMAGE),)
    )
    sound = tones(channels, rate, 9001) + 0.01 * NOISE[:9001, None]
    data, lost = lossy("mp3", sound, metadata, rate, rewind=False)
    samples, audio = from_file(data)
    assert np.std(samples - sound) < 0.02 and audio.metadata == metadata and not lost


@pytest.mark.parametrize("name", ["opus", "mp3", "m4a"])
@pytest.mark.parametrize("room", [0, 5000, 40000])
def test_a_failed_write_raises_once_and_prints_nothing(name, room, capfd):
    class Small(io.BytesIO):
        def write(self, data):
            if self.tell() + len(data) > room:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data)

    with pytest.raises(OSError, match="No space"):
        lossy(name, np.tile(NOISE, 8).reshape(-1, 2), file=Small())
    assert capfd.readouterr().err == ""

"""Where the recording ends in old formats, whose libraries would read to the end of the file."""

import numpy as np
import pytest
from odd_files import CHIRP, muxed, written

from flexq import AudioError

JUNK = np.random.default_rng(0).bytes(3000)
TAG = b"TAG" + b"Dawn".ljust(125, b"\0")
TEXT = b"\nrecorded on the north pier\n"
SPEECH = b"\x3c" + bytes(range(31))
SIZED = {
    "sox": muxed("sox", "pcm_s32le", CHIRP / 32768),
    "voc": written("VOC"),
    "voc of many blocks": muxed("voc", "pcm_s16le", CHIRP / 32768),
    "8svx": written("SVX", "PCM_S8"),
    "16sv": written("SVX"),
    "wve": written("WVE", rate=8000),
}
FRAMED = {
    "amr": b"#!AMR\n" + 200 * SPEECH,
    "amr-wb": b"#!AMR-WB\n" + 200 * (b"\x14" + bytes(range(32))),
}
UNSIZED = {name: written(name) for name in ("IRCAM", "PAF", "PVF")}
ALL = SIZED | FRAMED | UNSIZED


@pytest.mark.parametrize("kind", SIZED)
def test_a_file_that_is_cut_short_is_refused(from_file, kind):
    (whole, _), data = from_file(SIZED[kind]), SIZED[kind]
    assert np.abs(whole[:, 0] - CHIRP / 32768).max() < 0.01
    with pytest.raises(AudioError, match="cut short"):
        from_file(data[: len(data) * 2 // 3])
    part, audio = from_file(data[: len(data) * 2 // 3], salvage=True)
    assert audio.repairs and len(part) > 2000 and np.array_equal(part[:2000], whole[:2000])


@pytest.mark.parametrize("kind", SIZED | FRAMED)
def test_junk_behind_a_recording_is_refused(from_file, kind):
    with pytest.raises(AudioError, match=r"follow|no part of it"):
        from_file(ALL[kind] + JUNK)


@pytest.mark.parametrize("kind", ALL)
def test_a_tag_a_note_and_another_recording_are_told_from_samples(from_file, kind):
    whole, audio = from_file(ALL[kind])
    assert not audio.omissions
    tagged, audio = from_file(ALL[kind] + TAG)
    assert np.array_equal(tagged, whole) and audio.metadata.tags["title"] == "Dawn"
    assert np.array_equal(from_file(2 * ALL[kind])[0], np.vstack([whole, whole]))
    noted, audio = from_file(ALL[kind] + TEXT)
    assert audio.omissions == ["the text after its audio"]
    assert kind in UNSIZED or np.array_equal(noted, whole)


def test_amr_ends_before_filler_and_is_salvaged_behind_damage(from_file):
    assert len(from_file(FRAMED["amr"] + bytes(999))[0]) == 200 * 160
    damaged = FRAMED["amr"] + JUNK[:99] + 200 * SPEECH
    with pytest.raises(AudioError, match="damaged at byte"):
        from_file(damaged)
    assert len(from_file(damaged, salvage=True)[0]) > 390 * 160


def test_the_size_that_sox_gets_wrong_in_voc_costs_no_samples(from_file):
    data = bytearray(SIZED["voc"])
    data[22:26] = b"\x0a\x01\x29\x11"
    data[27:30] = (int.from_bytes(data[27:30], "little") - 8).to_bytes(3, "little")
    assert np.array_equal(from_file(bytes(data))[0][:, 0], CHIRP / 32768)


def test_blocks_of_voc_that_hold_no_samples_are_named(from_file):
    silence = b"\x03\x03\0\0\xff\x0f\xc2"
    assert "silence" in from_file(SIZED["voc"][:-1] + silence + b"\0")[1].omissions[0]

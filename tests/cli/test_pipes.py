"""Input that cannot be read again is never thrown away."""

import os
import re
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile
from odd_files import CHIRP, pipe, wav, written

import flexq

LIVE = wav(size=0, riff_size=36)
TIMED = wav(size=32000 * 3600, riff_size=36 + 32000 * 3600)  # as `arecord -d 3600` starts


def heeding():
    """Background jobs and nohup ignore these."""
    for request in signal.SIGINT, signal.SIGHUP:
        signal.signal(request, signal.SIG_DFL)


@pytest.fixture
def record(start, wait_until):
    """Starts `encode -` on a pipe that stays open."""

    def record(data, awaited, *options):
        process = start("encode", "-", "-o", "rec.fxq", "--lossless", *options, preexec_fn=heeding)
        process.stdin.write(data)
        process.stdin.flush()
        wait_until(Path(awaited).exists)
        return process

    return record


def samples(path, **options):
    return flexq.read(path, dtype="int16", **options)[0]


@pytest.mark.parametrize(
    ("stop", "data"),
    [(signal.SIGINT, LIVE), (signal.SIGTERM, TIMED), (signal.SIGHUP, LIVE + b"\1")],
    ids=["interrupted", "terminated", "hung up"],
)
def test_a_stopped_pipe_gives_a_finished_stream(record, stop, data):
    process = record(data, "rec.fxq.partial")
    process.send_signal(stop)
    assert process.wait() == 0 and b"rec.fxq is finished" in process.stderr.read()
    assert np.array_equal(samples("rec.fxq"), CHIRP) and not list(Path().glob("*.part*"))


def test_a_recorder_that_goes_on_is_heard_to_the_stop(record):
    def go_on():
        while True:
            os.write(process.stdin.fileno(), bytes(320))
            time.sleep(0.01)

    process = record(LIVE, "rec.fxq.partial")
    process.send_signal(signal.SIGTERM)
    with pytest.raises(BrokenPipeError):
        go_on()
    assert process.wait() == 0 and np.array_equal(samples("rec.fxq")[: len(CHIRP)], CHIRP)


def test_a_stopped_pipe_of_another_format_is_coded_too(record):
    sound = np.tile(CHIRP, 10)
    process = record(written("FLAC", samples=sound)[:-99], "rec.fxq.input")
    process.send_signal(signal.SIGINT)
    assert process.wait() == 0 and not Path("rec.fxq.input").exists()
    got = samples("rec.fxq")
    assert np.array_equal(got[:36000], sound[:36000])


def test_what_a_kill_leaves_is_visible_and_stays(run, record, wait_until):
    Path("rec.fxq").write_bytes(b"old")
    sound = np.tile(CHIRP, 40)
    data = wav(sound.tobytes(), size=0, riff_size=36)
    process = record(data, "rec.fxq.partial", "--force", "--jobs", 16)

    def has_audio():  # with many threads too, a sample that trickles in brings out what is coded
        os.write(process.stdin.fileno(), bytes(2))
        return Path("rec.fxq.partial").stat().st_size > 1000

    wait_until(has_audio)
    process.kill()
    process.wait()
    assert Path("rec.fxq").read_bytes() == b"old"
    left = Path("rec.fxq.partial").read_bytes()
    got = samples(left, salvage=True)
    assert len(got) and np.array_equal(got, sound[: len(got)])
    Path("a.wav").rename("rec.wav")
    run("encode", ".", "-o", ".", "--lossless", "--force")
    with pipe(LIVE) as file:
        flexq.convert(file, "rec.fxq", lossless=True, force=True)
    assert Path("rec.fxq.partial").read_bytes() == left


def test_a_wav_file_that_is_cut_short_fails_and_is_kept(start):
    process = start("encode", "-", "-o", "rec.fxq", "--lossless")
    said = process.communicate(wav()[:4044])[1].decode()
    assert process.returncode == 1 and "cut short" in said and "kept in rec.fxq.partial" in said
    assert not Path("rec.fxq").exists()
    assert np.array_equal(samples("rec.fxq.partial"), CHIRP[:2000])


def test_samples_that_cannot_be_coded_end_the_stream():
    sound = np.float32([*np.tile(CHIRP / 32768, 20), np.nan])
    with (
        pipe(wav(sound.tobytes(), coding=3, bits=32)) as file,
        pytest.raises(flexq.AudioError, match="NaN"),
    ):
        flexq.convert(file, "rec.fxq", mode="ce")
    assert flexq.info("rec.fxq.partial").frames


def test_a_short_pipe_whose_bitrate_is_refused_at_its_end_is_kept():
    tags = {"comment": np.random.default_rng(0).bytes(3000).hex()}
    with pipe(LIVE) as file, pytest.raises(flexq.LimitError, match=r"reach.* in rec.fxq.input.wav"):
        flexq.convert(file, "rec.fxq", bitrate=6, tags=tags)
    assert np.array_equal(soundfile.read("rec.fxq.input.wav", dtype="int16")[0], CHIRP)


def test_a_pipe_that_is_refused_part_way_is_kept_from_there_to_its_end():
    faint = 0.5 + np.tile(CHIRP, 360) * 1e-14  # float32 cannot hold it
    sound = np.concatenate([np.zeros(16000 * 60), faint])  # silence meets any SNR
    data = wav(sound.tobytes(), coding=3, bits=64)
    with pipe(data) as file, pytest.raises(flexq.LimitError) as error:
        flexq.convert(file, "rec.fxq", snr=30)
    start = int(re.search(r"from sample (\d+) on", str(error.value))[1])
    assert np.array_equal(soundfile.read("rec.fxq.input.wav")[0], sound[start:])
    assert len(samples("rec.fxq.partial", salvage=True)) > start


def test_input_that_is_refused_is_kept():
    with pipe(CHIRP.tobytes()) as file, pytest.raises(flexq.AudioError, match=r"kept in .*\.input"):
        flexq.convert(file, "rec.fxq")
    assert Path("rec.fxq.input").read_bytes() == CHIRP.tobytes()
    with pipe(b"") as file, pytest.raises(flexq.AudioError, match=r"empty$"):
        flexq.convert(file, "none.fxq")
    assert not list(Path().glob("none*"))

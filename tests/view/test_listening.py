"""What `flexq listen` prepares and sends. The page itself is in test_listening_page.py."""

import json
import webbrowser
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.request import url2pathname

import numpy as np
import pytest
import soundfile
import soxr
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import flexq
from flexq.cli import commands
from flexq.errors import AudioError, FlexqError
from flexq.view.listening import blind, matching
from flexq.view.listening.tracks import open_track
from flexq.view.listening.versions import RATE, Lineup

Client = pytest.importorskip("werkzeug.test").Client

from flexq.cli.listening import listen  # noqa: E402
from flexq.view import hosting  # noqa: E402
from flexq.view.listening.app import application  # noqa: E402

FIRST = "start=0&channel=0"


@pytest.fixture
def lineup(tmp_path):
    """`lineup(*files)`, where each is a path or (samples, rate)."""

    def path_of(number, file):
        if isinstance(file, Path):
            return file
        soundfile.write(tmp_path / f"{number}.wav", *file, subtype="FLOAT")
        return tmp_path / f"{number}.wav"

    def make(*files, bitrates=()):
        paths = [path_of(*entry) for entry in enumerate(files)]
        return Lineup([stack.enter_context(closing(open_track(p))) for p in paths], bitrates)

    with ExitStack() as stack:
        yield make


@pytest.fixture
def client(lineup, speech):
    noisy = speech + np.random.default_rng(0).normal(0, 0.01, len(speech))
    return Client(application(lineup((speech[:16000], 16000), (noisy[:12000], 16000))))


def snr(wanted, found):
    return 10 * np.log10(np.sum(wanted**2) / (np.sum((wanted - found) ** 2) + 1e-30))


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.ogg", "a.fxq"])
def test_any_sequence_of_ranges_equals_the_whole_file(tmp_path, speech, name):
    path, samples = tmp_path / name, np.tile(speech, 4)
    if name == "a.fxq":
        flexq.write(path, samples, 16000)
    else:
        soundfile.write(path, samples, 16000)
    with closing(open_track(path)) as track:
        whole = track.read(0, 10**6)
    assert snr(samples, whole[:, 0]) > 10

    @settings(max_examples=10)
    @given(st.lists(st.tuples(st.integers(0, 360), st.integers(0, 150)), min_size=2, max_size=4))
    def check(ranges):
        with closing(open_track(path)) as track:
            for begin, count in 1001 * np.array(ranges):
                found = track.read(int(begin), int(begin + count))
                np.testing.assert_array_equal(found, whole[begin : begin + count])
            assert track.length() == len(samples)

    check()


def test_a_file_that_is_cut_short_is_an_error_and_not_silence(tmp_path, speech):
    path = tmp_path / "cut.flac"
    soundfile.write(path, np.tile(speech, 8), 16000)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with (
        pytest.raises(AudioError, match=r"cut\.flac.*cut short"),
        closing(open_track(path)) as track,
    ):
        track.read(35 * 16000, 40 * 16000)


@pytest.mark.parametrize(
    ("rate", "channels", "late", "gain"),
    [(16000, 1, 1105, 0.5), (44100, 2, -800, 2), (48000, 3, 30000, -1)],
)
def test_another_rate_layout_delay_and_level_are_undone(lineup, speech, rate, channels, late, gain):
    moved = np.pad(speech, (late, 999)) if late > 0 else speech[-late:]
    other = np.tile(gain * soxr.resample(moved, 16000, rate, "VHQ")[:, None], channels)
    first, second = lineup((speech, 16000), (other, rate)).excerpt(0).versions
    assert second.about.delay_ms == late / 16
    assert second.about.gain_db == pytest.approx(-20 * np.log10(abs(gain)), abs=0.01)
    assert second.samples.shape == first.samples.shape == (3 * len(speech), 1 + (channels == 2))
    inner = slice(second.covered.start + 480, None)
    assert snr(first.samples[inner], np.sign(gain) * second.samples[inner]) > 40


def test_a_vocoder_is_aligned_by_its_envelope_and_a_tone_is_not_moved(speech):
    generator, original = np.random.default_rng(0), soxr.resample(speech, 16000, RATE)[:, None]
    whisper = original * generator.choice([-1, 1], original.shape)
    found = matching.delay(original, np.pad(whisper, [(RATE + 960, RATE - 960), (0, 0)]), RATE)
    assert abs(found - 960) <= 48
    tone = np.sin(np.arange(3 * RATE) * 2 * np.pi / 48)[:, None]
    noisy = tone + generator.normal(0, 0.05, tone.shape)
    assert matching.delay(tone[RATE:-RATE], noisy, RATE) == 0


def test_unlike_files_are_named_and_keep_their_level(lineup, speech):
    hiss = np.random.default_rng(0).normal(0, 1e-4, len(speech))
    muted = np.concatenate([speech[:40000], 0 * speech[40000:]])
    files = [(samples, 16000) for samples in (speech, speech, hiss, muted, speech[:0])]
    _, same, unlike, edited, empty = (v.about for v in lineup(*files).excerpt(0).versions)
    assert "same samples" in same.note and "not be aligned" in unlike.note and "ends" in empty.note
    assert unlike.gain_db == 0 and edited.gain_db == pytest.approx(0, abs=0.01)


def test_another_sentence_is_not_aligned_by_chance(lineup):
    samples = Path(__file__).parents[2] / "samples"
    _, other = lineup(samples / "speech.flac", samples / "cards.flac").excerpt(0).versions
    assert "not be aligned" in other.about.note and other.about.delay_ms == 0


def test_all_are_turned_down_alike_where_one_would_clip(lineup, speech):
    loud = np.clip(20 * speech, -1, 1)
    first, second = lineup((loud, 16000), (3 * loud, 16000)).excerpt(0).versions
    assert 0.88 < abs(first.samples).max() < 0.9 and snr(first.samples, second.samples) > 90


def test_one_channel_is_heard_alone(lineup, speech):
    call = np.stack([speech, 0 * speech], axis=1), RATE
    pair = lineup(call, call)
    for channel, expected in enumerate([call[0], call[0][:, :1], call[0][:, 1:]]):
        for version in pair.excerpt(0, channel).versions:
            np.testing.assert_array_equal(version.samples, expected)


def test_sizes_are_those_of_flexq_encode(lineup, tmp_path, speech):
    source, target = tmp_path / "in.flac", tmp_path / "out.fxq"
    with soundfile.SoundFile(source, "w", 16000, 1) as file:
        file.title = "A title, which counts"
        file.write(speech)
    first, *coded = lineup(source).excerpt(0).versions
    assert len(coded) == 4
    snrs = [snr(first.samples, version.samples) for version in coded]
    assert snrs == sorted(snrs, reverse=True) and snrs[-1] > 3
    for version, option in zip(coded, ([], ["--bitrate", "16"]), strict=False):
        arguments = ["encode", str(source), "-o", str(target), "--force", "--jobs", "1", *option]
        assert CliRunner().invoke(commands, arguments).exit_code == 0
        assert (version.about.size, version.about.is_size_estimated) == (
            target.stat().st_size,
            False,
        )


def test_a_long_recording_is_heard_in_excerpts(lineup, speech):
    samples = np.tile(speech[::2], 14)
    long = lineup((samples, 8000), (samples[: 20 * 8000], 8000), bitrates=[8, 0.001])
    assert long.start_near(1e9) == 45
    first, ended, coded, unreachable = long.excerpt(30).versions
    assert snr(first.samples[:, 0], soxr.resample(samples, 8000, RATE)[30 * RATE : 60 * RATE]) > 90
    assert snr(first.samples, coded.samples) > 5
    assert coded.about.is_size_estimated
    assert coded.about.size == pytest.approx(1000 * long.duration, rel=0.03)
    assert not ended.covered and not unreachable.covered and "kb/s" in unreachable.about.note


@given(st.integers(5, 100), st.data())
def test_the_p_value_is_a_one_sided_binomial_test(trials, data):
    right = data.draw(st.integers(0, trials))
    expected = stats.binomtest(right, trials, alternative="greater").pvalue
    assert blind.p_value(right, trials) == pytest.approx(expected)


def test_nothing_but_its_sound_depends_on_x(client, monkeypatch):
    def seen(number, lot):
        monkeypatch.setattr(blind.secrets, "choice", lambda _: lot)
        responses = [client.post(f"/tests?{FIRST}&version=1&trials=5")]
        for trial in range(1, 5):
            sounds = [client.get(f"/tests/{number}/{letter}") for letter in "ABXX"]
            assert len({sound.data for sound in sounds}) == 4
            assert all(sound.headers == sounds[0].headers for sound in sounds)
            a, b, x, _ = (np.frombuffer(sound.data, "<f4") for sound in sounds)
            assert abs(x - (a if lot == "A" else b)).max() < 1e-6 < abs(a - b).max()
            assert abs(a[36000:]).max() < 1e-6  # as B has ended
            answer = f"/tests/{number}/answer?trial={trial}&letter=A&from=0&to=1"
            responses += [client.post(answer), client.get("/tests")]
        responses += [client.post(f"/tests/{number}/stop")]
        reports = [response.json[-1] for response in responses]
        reports += [client.get("/results.json").json["tests"][-1]]
        return [report | {"began": None} for report in reports]

    reports = seen(1, "A")
    assert reports == seen(2, "B")
    assert reports[-1]["state"] == "abandoned" and "right" not in reports[-1]


def test_each_trial_has_a_lot_of_its_own_and_one_answer(client):
    client.post(f"/tests?{FIRST}&version=1&trials=60")
    for trial in range(1, 61):
        answer = f"/tests/1/answer?trial={trial}&letter=A&from=0&to=1"
        assert [client.post(answer).status_code for _ in range(2)] == [200, 400]
    (test,) = json.loads(client.get("/results.json").data)["tests"]
    assert 0 < test["right"] == sum(trial["x"] == "A" for trial in test["log"]) < 60
    assert test["p_value"] == blind.p_value(test["right"], 60)
    assert client.get("/tests/1/X").status_code == 400


def test_wrong_requests_are_refused(client):
    for query in "start=1&channel=0", "start=-1&channel=0", "start=0&channel=2", "start=x", "":
        assert client.get(f"/excerpt?{query}").status_code == 400
    for query in "version=0&trials=8", "version=2&trials=8", "version=1&trials=1000000000":
        assert client.post(f"/tests?{FIRST}&{query}").status_code == 400
    for path in f"/excerpt/2?{FIRST}", "/tests/0/X", "/tests/1/X":
        assert client.get(path).status_code == 404


def test_the_command_keeps_the_token_out_of_the_browsers_arguments(tmp_path, speech, monkeypatch):
    soundfile.write(path := tmp_path / "a.wav", speech, 16000)
    url, opened = "http://127.0.0.1:1/token/", []

    def serve(app, host, port, ready):
        assert host == "127.0.0.1" and Client(app).get("/recording").json["range"] == [1, 2.5]
        ready(url)
        page = Path(url2pathname(opened[0], require_scheme=True))
        assert "/token/" not in opened[0] and url in page.read_text()
        assert not page.parent.stat().st_mode & 0o077

    monkeypatch.setattr(hosting, "serve", serve)
    monkeypatch.setattr(webbrowser, "open", opened.append)
    arguments = [str(path), str(path), "--start", "1", "--end", "0:02.5"]
    assert CliRunner().invoke(listen, arguments, catch_exceptions=False).exit_code == 0
    assert not Path(url2pathname(opened[0], require_scheme=True)).exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.wav missing.wav", "missing.wav"),
        ("a.wav text.wav", "text.wav"),
        ("a.wav nan.wav", "nan.wav.*finite"),
        ("empty.wav", "empty.wav.*no samples"),
        (".", "not a plain file"),
        ("a.wav --start 9", "past the end"),
        ("a.wav --bitrate -1", "positive"),
        ("a.wav " * 10, "at most 8"),
    ],
)
def test_bad_input_is_named_before_anything_is_served(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(hosting, "serve", lambda *_: None)
    for name, samples in {"a": [0.1] * 800, "nan": [np.nan], "empty": []}.items():
        soundfile.write(f"{name}.wav", samples, 8000, "FLOAT")
    Path("text.wav").write_text("no audio")
    with pytest.raises(FlexqError, match=cause):
        CliRunner().invoke(listen, arguments.split(), catch_exceptions=False)


def test_damage_fails_only_the_excerpt_that_meets_it(lineup, tmp_path, speech):
    data = bytearray(flexq.encode(np.tile(speech[::2], 14), 8000, bitrate=8))
    data[len(data) * 7 // 8] ^= 0xFF
    (path := tmp_path / "damaged.fxq").write_bytes(data)
    client = Client(application(lineup(path, bitrates=[4])))
    refusal = client.get("/excerpt?start=45&channel=0")
    assert (refusal.status_code, refusal.mimetype) == (422, "text/plain")
    assert "damaged.fxq" in refusal.text
    assert client.get("/excerpt?start=1&channel=0").json["frames"] == 30 * RATE

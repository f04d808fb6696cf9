"""`flexq serve`, as programs see it."""

import http.client
import io
import json
import os
import shutil
import signal
import subprocess
import sys
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import numpy as np
import pytest
import renew
import soundfile
import viewed

pytest.importorskip("flask")

import flexq
from flexq.view.serving import catalogue, sound
from flexq.view.serving.site import site

ODD_NAME = b'<b> "q"\r\n%41#?\xe9'
ODD_URL = "%3Cb%3E%20%22q%22%0D%0A%2541%23%3F%E9"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "calls" / "static").mkdir(parents=True)
    (tmp_path / "secret.txt").write_text("secret")
    folder = tmp_path / "calls"
    (folder / "a.fxq").write_bytes(viewed.call(channels=2, title="Été"))
    (folder / "static" / "hurt.fxq").write_bytes(viewed.damaged(viewed.call()))
    return folder


@pytest.fixture
def told():
    return []


@pytest.fixture
def url(folder, host, told):
    return host(site(folder, told.append))


def get(url, method="GET", **headers):
    try:
        response = urlopen(Request(url, headers=headers, method=method))
    except HTTPError as error:
        response = error
    with response:
        return response.status, response.headers, response.read()


def test_ranges_are_those_of_the_decoded_file(url, folder):
    whole = viewed.decoded(folder / "a.fxq")
    status, headers, body = get(url + "a.wav")
    assert (status, headers["Content-Type"], body) == (200, "audio/wav", whole)
    assert get(url + "a.wav", "HEAD")[1]["Content-Length"] == str(len(whole))
    for asked, part in [("3-70001", whole[3:70002]), ("-5", whole[-5:]), ("99-", whole[99:])]:
        assert get(url + "a.wav", Range=f"bytes={asked}")[::2] == (206, part)
    assert get(url + "a.wav", Range=f"bytes={len(whole)}-")[0] == 416
    resumed = {"Range": "bytes=9-", "If-Range": headers["ETag"]}
    assert get(url + "a.wav", **resumed)[0] == 206
    (folder / "a.fxq").write_bytes(viewed.call())
    assert get(url + "a.wav", **resumed)[::2] == (200, viewed.decoded(viewed.call()))


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_ffmpeg_seeks_to_the_end_of_ten_hours(url, folder):
    stream, ending = viewed.ten_hours()
    (folder / "long.fxq").write_bytes(stream)
    command = f"ffmpeg -v error -ss {viewed.TEN_HOURS - 4} -i {url}long.wav -f f64le -"
    heard = np.frombuffer(subprocess.check_output(command.split(), timeout=120))
    assert np.array_equal(heard, ending.ravel())


def test_damage_breaks_the_response_off(url, folder, told):
    hurt, whole = url + "static/hurt.wav", viewed.decoded(viewed.call())
    with pytest.raises(http.client.IncompleteRead) as caught:
        get(hurt)
    assert whole.startswith(caught.value.partial) and len(caught.value.partial) > 5.8 * 32000
    status, _, body = get(hurt, Range="bytes=200000-")
    assert status == 500 and body.startswith(b"the stream is damaged at 6.0")
    assert get(hurt, Range="bytes=0-190000")[2] == whole[:190001]
    assert get(hurt, Range="bytes=230000-")[2] == whole[230000:]
    assert len(told) == 1 and told[0].startswith(str(folder / "static" / "hurt.fxq"))


def test_nothing_outside_or_hidden_is_served(url, folder):
    (folder / ".env").write_text("secret")
    (folder / "out.txt").symlink_to("../secret.txt")
    (folder / "sly.txt").symlink_to(".env")
    (folder / "up").symlink_to("..")
    names = [".env", "out.txt", "sly.txt", "up/secret.txt", "../secret.txt", "%2e%2e%2fsecret.txt"]
    for name in [*names, f"{folder.parent}/secret.txt", ".flexq/static/../site.py", "%00", "a.fxq"]:
        assert get(url + name)[0] == 404, name
    assert [row["name"] for row in json.loads(get(url + "?list")[2])["rows"]] == ["static", "a.wav"]
    assert {get(url + "a.wav", method)[0] for method in ("PUT", "POST", "DELETE")} == {405}


@pytest.mark.skipif(sys.platform != "linux", reason="needs names of any bytes")
def test_any_name_is_reached_and_a_page_is_a_download(url, folder):
    (folder / os.fsdecode(ODD_NAME + b".html")).write_text("<script>alert(1)</script>")
    (folder / os.fsdecode(ODD_NAME + b".fxq")).write_bytes(viewed.call())
    rows = json.loads(get(url + "?list&find=%3Cb")[2])["rows"]
    assert [row["url"] for row in rows] == [f"{ODD_URL}.html", f"{ODD_URL}.wav"]
    _, headers, body = get(url + rows[0]["url"])
    assert body.startswith(b"<script>") and headers["Content-Type"] == "application/octet-stream"
    assert headers["Content-Disposition"].startswith('attachment; filename="_b_ _q____41___.html";')
    assert get(url + rows[1]["url"])[2] == viewed.decoded(viewed.call())


def test_a_search_goes_on_until_it_has_read_all_tags(url, folder, monkeypatch):
    def search(words):
        part = json.loads(get(f"{url}?list&find={words}")[2])
        return [row["url"] for row in part["rows"]], part["unread"]

    monkeypatch.setattr(catalogue, "_PATIENCE_SECONDS", 1e-9)
    assert [search("ETE") for _ in range(2)] == [(["a.wav"], 1), (["a.wav"], 0)]
    assert search("stat+HURT") == (["static/hurt.wav"], 0)
    (folder / "a.fxq").write_bytes(viewed.call(title="winter"))
    assert search("title=winter") == (["a.wav"], 0) and search("ete") == ([], 0)


@pytest.mark.parametrize("format", ["wav", "flac", "mp3"])
def test_a_range_is_downloaded(url, folder, format):
    _, headers, body = get(f"{url}a.wav?format={format}&start=2.5&end=4&channel=2")
    assert headers.get_filename() == f"a 2.50-4.00.{format}"
    got, wanted = soundfile.read(io.BytesIO(body))[0], flexq.read(folder / "a.fxq")[0][40000:64000]
    error = np.linalg.norm(got - wanted[:, 1]) / np.linalg.norm(wanted[:, 1])
    assert error < 0.2 if format == "mp3" else error == 0


def test_requests_are_bounded(url, folder):
    (folder / "long.fxq").write_bytes(viewed.ten_hours()[0])
    bad = ["start=nan", "start=-1", "start=9&end=9", "end=9&channel=3", "end=9&columns=1e9"]
    for query in ["format=wav", "format=ogg&end=1", *(f"spectrogram&{q}" for q in ["", *bad])]:
        assert get(f"{url}long.wav?{query}")[0] == 400, query
    assert int(get(f"{url}long.wav?play", "HEAD")[1]["Content-Length"]) == 44 + sound.PLAYED_BYTES


@pytest.mark.parametrize("rate", [8000, 250_000])
def test_a_tone_is_drawn_and_played_in_its_channel(url, folder, rate):
    samples = np.zeros((2 * rate, 3))
    samples[rate:, 1] = 0.5 * np.sin(np.arange(rate) * 2 * np.pi / 32)
    (folder / "tone.fxq").write_bytes(renew.stream(samples, rate, snr=40))
    for channel, is_there in (2, True), (3, False):
        body = get(f"{url}tone.wav?spectrogram&columns=10&channel={channel}")[2]
        levels = np.frombuffer(body, np.uint8).reshape(10, sound.BINS)
        assert levels[:4].max() < 100 and (levels[7].max() > 210) == is_there
        assert not is_there or levels[7].argmax() == sound.BINS // 16
        played, own_rate = soundfile.read(
            io.BytesIO(get(f"{url}tone.wav?play&start=1.5&channel={channel}")[2])
        )
        assert own_rate == min(rate, 48000) and played.shape == (own_rate // 2,)
        assert played.std() == pytest.approx(is_there * 0.5**1.5, abs=0.01)


def test_the_command_prints_its_address_and_stops_in_mid_response(folder):
    (folder / "long.fxq").write_bytes(viewed.ten_hours()[0])
    command = [sys.executable, "-m", "flexq", "serve", folder / "long.fxq", "--quiet"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            url = process.stdout.readline().decode().strip()
            assert url.startswith("http://127.0.0.1:") and get(url + "a.wav")[0] == 404
            with urlopen(url + "long.wav") as response:
                assert response.read(1 << 20).startswith(b"RF64")
                process.send_signal(signal.SIGINT)
                assert process.wait() == 0 and process.stderr.read() == b""
        finally:
            process.kill()

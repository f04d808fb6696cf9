"""The page of `flexq serve`, in headless Chromium."""

import re

import pytest
import soundfile
import viewed

pytest.importorskip("flask")
pytest.importorskip("playwright")

from playwright.sync_api import expect

from flexq.view.serving import catalogue, sound
from flexq.view.serving.site import site

expect.set_options(timeout=30_000)

MARKUP = "<img src=x onerror=alert(1)>"
BRIGHTEST = """() => { const { width, height } = levels;
    const pixels = width ? levels.getContext("2d").getImageData(0, 0, width, height).data : [];
    return pixels.some((value, at) => at % 4 == 0 && value > 240); }"""


@pytest.fixture
def url(tmp_path, host):
    (tmp_path / "may #1").mkdir()
    (tmp_path / "may #1" / f"{MARKUP}.fxq").write_bytes(viewed.call(title=f"refund {MARKUP}"))
    (tmp_path / "a.fxq").write_bytes(viewed.call(channels=2))
    (tmp_path / "hurt.fxq").write_bytes(viewed.damaged(viewed.call()))
    (tmp_path / "long.fxq").write_bytes(viewed.ten_hours()[0])
    (tmp_path / "torn.fxq").write_bytes(viewed.call()[:-20])
    return host(site(tmp_path, lambda _: None))


def test_it_lists_finds_and_keeps_names_as_text(url, page, monkeypatch):
    monkeypatch.setattr(catalogue, "ROWS", 4)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(url)
    expect(page.locator("#rows .length")).to_have_text(["", "0:12", "0:12", "10:00:00"])
    page.click("#later")
    expect(page.locator("#rows a")).to_contain_text(["cut short"])
    page.keyboard.press("/")
    page.keyboard.type("REFUND")
    expect(page.locator("#count")).to_have_text("1 match")
    page.click("#rows a")
    expect(page.locator("#title")).to_have_text(f"{MARKUP}.wav")
    expect(page.locator("#tags")).to_contain_text(MARKUP)
    expect(page.locator("#time")).to_have_text(re.compile(r"0:0[1-9]"))
    assert page.locator("img").count() == 0 and all(one.startswith(url) for one in asked)
    page.goto(url + "#torn.wav")
    expect(page.locator("#page")).to_have_value("2")
    page.goto(url + "may%20%231")
    expect(page.locator("#crumbs a").last).to_have_text("may #1")


def test_keys_links_and_downloads(url, page):
    page.goto(url + "#a.wav?t=2")
    page.wait_for_function(BRIGHTEST)
    for key in "i", "ArrowRight", "o", "c", "c", "+", "l":
        page.keyboard.press(key)
    assert page.url == url + "#a.wav?t=7.00&channel=2&from=2.00&to=7.00"
    page.reload()
    expect(page.locator("#time")).to_have_text("0:07.0")
    page.select_option("#format", "flac")
    with page.expect_download() as download:
        page.click("#download")
    assert download.value.suggested_filename == "a 2.00-7.00.flac"
    assert soundfile.read(download.value.path())[0].shape == (5 * 16000,)
    box = page.locator("#picture").bounding_box()
    page.mouse.click(box["x"] + box["width"] / 4, box["y"] + 9)
    expect(page.locator("#time")).to_have_text("0:03.0")
    page.keyboard.press("Space")
    expect(page.locator("#time")).not_to_have_text("0:03.0")


def test_ten_hours_play_across_stretches_and_to_the_end_on_a_phone(url, page, monkeypatch):
    monkeypatch.setattr(sound, "PLAYED_BYTES", 48000 * 4)
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(url + "#long.wav")
    expect(page.locator("#duration")).to_have_text("10:00:00.0")
    page.locator("#seek").fill("35997.5")
    page.wait_for_function(BRIGHTEST)
    page.click("#play")
    expect(page.locator("#time")).to_have_text("10:00:00.0")
    expect(page.locator("#play")).to_have_attribute("aria-label", "Play")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_damage_is_shown_and_all_around_it_plays(url, page):
    page.goto(url + "#hurt.wav?t=5")
    expect(page.locator("#problem")).to_contain_text("where the picture is grey")
    page.keyboard.press("Space")
    expect(page.locator("#problem")).to_contain_text("damaged at 6.0")
    expect(page.locator("#time")).to_have_text(re.compile(r"0:05\.9|0:06\.0"))
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Space")
    expect(page.locator("#time")).to_have_text("0:12.0")

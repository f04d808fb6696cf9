"""The listening page, in a browser."""

import json
from contextlib import ExitStack, closing

import numpy as np
import pytest
import soundfile

expect = pytest.importorskip("playwright.sync_api").expect
pytest.importorskip("flask")

from flexq.view.listening.app import application  # noqa: E402
from flexq.view.listening.tracks import open_track  # noqa: E402
from flexq.view.listening.versions import RATE, Lineup  # noqa: E402

NAME = "<img src=x onerror=alert(1)>.wav"

# Keeps what the page gives to the loudspeaker: the last run's buffers, and their gains.
SPY = """
window.made = {sources: [], gains: []};
for (const [name, list] of [["AudioBufferSourceNode", made.sources], ["GainNode", made.gains]])
  window[name] = class extends window[name] {
    constructor(...all) { super(...all); list.push(this); }
  };
window.heard = (count) => {
  const loud = made.gains.slice(-count).findIndex(({gain}) => gain.value > 0.99);
  if (loud < 0) return null;
  return made.sources.at(loud - count - 1).buffer.getChannelData(0).slice(5000, 5200);
};
"""

# Renders half a second, with a loop from 0.1 to 0.4 s and a switch at 0.148 s.
RENDER = """async ([versions, isBlind]) => {
  const {Player} = await import("./static/player.js");
  const context = new OfflineAudioContext(1, 24000, 48000);
  const player = new Player(context);
  player.load(versions.map((samples) => {
    const buffer = context.createBuffer(1, samples.length, 48000);
    buffer.copyToChannel(Float32Array.from(samples), 0);
    return buffer;
  }), isBlind);
  player.setRange(0.100003, 0.4);
  player.play();
  context.suspend(0.128).then(() => { player.select(1); context.resume(); });
  return [...(await context.startRendering()).getChannelData(0)];
}"""


@pytest.fixture
def visit(page, host, tmp_path, speech):
    """`visit(seconds)` opens the page on that much speech, and on a noisy copy with an odd name."""

    def open_page(seconds):
        samples = np.resize(speech[8000:], 16000 * seconds)
        noise = np.random.default_rng(0).normal(0, 0.01, len(samples))
        soundfile.write(tmp_path / "original.wav", samples, 16000)
        soundfile.write(tmp_path / NAME, samples + noise, 16000)
        paths = tmp_path / "original.wav", tmp_path / NAME
        lineup = Lineup([stack.enter_context(closing(open_track(path))) for path in paths], [])
        page.add_init_script(SPY)
        page.goto(host(application(lineup)))
        page.wait_for_selector("main[aria-busy=false]")
        return lineup

    expect.set_options(timeout=30_000)
    with ExitStack() as stack:
        yield open_page


def heard(page, count):
    """Some samples of the one among `count` buffers that is turned up, once it has settled."""
    now = page.evaluate("made.gains.at(-1).context.currentTime")
    page.wait_for_function(f"() => made.gains.at(-1).context.currentTime > {now + 0.06}")
    return np.array(page.evaluate(f"[...heard({count})]"))


def test_a_switch_keeps_the_position_to_the_sample_and_leaves_no_gap(page, visit):
    visit(1)
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, RATE // 2)).astype(np.float32)
    began, switch, wrap, ones = 960, 7104, 960 + 14400, np.ones(RATE // 2)
    at = 4800 + (np.arange(RATE // 2) - began) % 14400

    def render(first, second, is_blind):
        return np.array(page.evaluate(RENDER, [[first.tolist(), second.tolist()], is_blind]))

    played = render(a, b, False)
    for part, version in (np.s_[2000:switch], a), (np.s_[8000:15000], b), (np.s_[15700:], b):
        np.testing.assert_allclose(played[part], version[at][part], atol=1e-4)
    level = render(ones, ones, False)
    np.testing.assert_allclose(level[2000:15000], 1, atol=1e-4)
    assert level[wrap] < 1e-3 and abs(np.diff(level)).max() < 0.02  # the loop does not click

    # In a blind test no two sound together, so equal ones switch as unequal ones do.
    first, second = render(ones, 0 * ones, True), render(0 * ones, ones, True)
    assert np.minimum(first, second).max() < 1e-3
    assert np.sum((first + second)[2000:15000] < 0.5) < 0.01 * RATE


def test_keys_and_the_mouse_switch_loop_and_move(page, visit):
    lineup = visit(70)
    expect(page.locator(".version b")).to_have_text(["original.wav", NAME])
    for key, version in zip("12", lineup.excerpt(0).versions, strict=True):
        page.keyboard.press(key)
        np.testing.assert_array_equal(heard(page, 2), version.samples[5000:5200, 0])
    assert page.evaluate("made.sources.length") == 3  # nothing was started anew

    page.fill("#start", "0:35")
    page.keyboard.press("Enter")
    expect(page.locator("#axis span").first).to_have_text("0:35")
    np.testing.assert_array_equal(
        heard(page, 2), lineup.excerpt(35).versions[1].samples[5000:5200, 0]
    )
    box = page.locator("#waveform").bounding_box()
    page.mouse.move(box["x"] + 0.1 * box["width"], box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.2 * box["width"], box["y"] + 50)
    page.mouse.up()
    expect(page.locator("#range")).to_have_text("0:38.0 – 0:41.0")
    assert page.evaluate("made.sources.at(-1).loopEnd") == pytest.approx(6, abs=0.05)
    page.keyboard.press("Space")
    expect(page.locator("#play")).to_have_text("Play")
    page.keyboard.press("n")
    expect(page.locator("#start")).to_have_value("0:40")
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_a_listener_who_hears_the_difference_is_told_so(page, visit):
    original = visit(1).excerpt(0).versions[0].samples[5000:5200, 0]
    page.select_option("#trials", "8")
    page.click("#begin")
    views = set()
    for trial in range(1, 9):
        expect(page.locator("#trial")).to_have_text(f"Trial {trial} of 8")
        if trial == 4:
            page.reload()
            expect(page.locator("#trial")).to_have_text("Trial 4 of 8")
        expect(page.get_by_text("X is A")).to_be_disabled()
        page.keyboard.press("x")
        is_original = np.allclose(heard(page, 3), original, atol=1e-6)
        views.add(page.inner_html("#letters") + page.inner_html("#waveform svg"))
        page.keyboard.press("Shift+A" if is_original else "Shift+B")
    assert len(views) == 1
    expect(page.locator("#scores")).to_contain_text("8 of 8 right, p = 0.0039")
    with page.expect_download() as download:
        page.click("#save")
    (test,) = json.loads(download.value.path().read_text())["tests"]
    assert (test["b"]["name"], test["p_value"]) == (NAME, 1 / 256)

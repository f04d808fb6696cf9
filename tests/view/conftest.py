import shutil

import pytest


@pytest.fixture
def host():
    """`host(app)` serves an application until the test ends, and returns its address."""
    wasyncore = pytest.importorskip("waitress.wasyncore")
    from flexq.view import hosting

    started = []

    def start(app):
        started.append(hosting.start(app))
        return started[-1].url

    yield start
    for _, server, thread in started:
        server.trigger.pull_trigger(lambda server=server: wasyncore.close_all(server._map))
        thread.join()
        server.task_dispatcher.shutdown()


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium, which may play sound without a click."""
    api = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with api.sync_playwright() as playwright:
        flags = ["--autoplay-policy=no-user-gesture-required"]
        chromium = playwright.chromium.launch(executable_path=program, args=flags)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """A tab. The test fails if a script does, or if the security policy has to block something."""
    tab, faults = browser.new_page(viewport={"width": 1200, "height": 800}), []
    tab.on("pageerror", lambda error: faults.append(str(error)))
    tab.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    yield tab
    tab.context.close()
    assert not faults

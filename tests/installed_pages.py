"""Checks `serve` and `listen` of an installed flexq, for .ci/check-wheel.

The current folder must hold speech.flac, speech.fxq and the speech.wav that it decodes to.
"""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

VIEW = Path(__file__).parent.parent / "flexq" / "view"


@contextmanager
def running(*arguments):
    """Gives a function that fetches a path under the address that a command prints."""
    command, direct = Path(sys.executable).with_name("flexq"), build_opener(ProxyHandler({}))
    with subprocess.Popen([command, *arguments], stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            yield lambda path: direct.open(url + path, timeout=300).read()
        finally:
            process.terminate()
    assert process.returncode == 0


def check_page(get, name, under=""):
    """Every file of the page in the checkout must have been installed."""
    assert get("") == (VIEW / name / "static" / "index.html").read_bytes()
    for prefix, folder in ("static", VIEW / name / "static"), ("common", VIEW / "static"):
        for path in folder.iterdir():
            assert get(f"{under}{prefix}/{path.name}") == path.read_bytes(), path


with running("serve", "speech.fxq") as get:
    check_page(get, "serving", under=".flexq/")
    assert get("speech.wav") == Path("speech.wav").read_bytes()

with running("listen", "speech.flac", "--no-browser") as get:
    check_page(get, "listening")
    excerpt = json.loads(get("excerpt?start=0&channel=0"))
    versions = {get(f"excerpt/{at}?start=0&channel=0") for at in range(len(excerpt["versions"]))}
    assert len(versions) == len(excerpt["versions"]) > 2
    assert {len(audio) for audio in versions} == {4 * excerpt["frames"]}

"""`flexq listen`."""

import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import click

from flexq.cli import options
from flexq.cli.compiling import announce_compiling
from flexq.cli.terminal import remark
from flexq.codec.settings import Settings
from flexq.errors import UsageError


@click.command(short_help="Compare versions of a recording by ear.")
@click.argument("original", type=options.FILE)
@click.argument("others", type=options.FILE, nargs=-1, metavar="[OTHER]...")
@click.option(
    "--bitrate",
    "bitrates",
    type=float,
    multiple=True,
    metavar="KBPS",
    help="Also hear the original coded at this rate. Give it once for each.",
)
@options.start
@options.duration
@options.model
@options.host
@options.port
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
def listen(
    original: Path,
    others: tuple[Path, ...],
    bitrates: tuple[float, ...],
    start: float | None,
    duration: float | None,
    model: Path | None,
    host: str,
    port: int,
    no_browser: bool,
) -> None:
    """Compare versions of a recording by ear, and test blind whether you hear a difference.

    Each file is a stream or any audio file. With no OTHER, the original is coded at a few
    bitrates. This needs the serve extra, and runs until Ctrl-C.
    """
    from flexq.files import model_copies
    from flexq.view import hosting
    from flexq.view.listening.app import application
    from flexq.view.listening.tracks import open_track
    from flexq.view.listening.versions import MOST_VERSIONS, Lineup

    if len(others) + len(bitrates) >= MOST_VERSIONS:
        raise UsageError(f"give at most {MOST_VERSIONS - 1} other files and bitrates in all")
    for bitrate in bitrates:
        Settings(bitrate=bitrate)  # refuses a wrong one before any file is read
    announce_compiling()
    loaded = None if model is None else model_copies.load(model)
    with ExitStack() as stack:
        paths = original, *others
        tracks = [stack.enter_context(closing(open_track(path, loaded))) for path in paths]
        if tracks[0].frames is None:
            remark(f"flexq: {original} does not state its length, so it is read through once")
        app = application(Lineup(tracks, bitrates, loaded), start or 0, duration, _tell)

        def ready(url: str) -> None:
            remark("flexq: the page is at that address until you press Ctrl-C")
            if not no_browser:
                _open_browser(url, Path(stack.enter_context(tempfile.TemporaryDirectory())))

        hosting.serve(app, host, port, ready)


def _open_browser(url: str, private_folder: Path) -> None:
    """By way of a file, as the address is the key and every user can read a browser's arguments."""
    import html
    import webbrowser

    page = private_folder / "flexq.html"
    page.write_text(f'<!doctype html><meta http-equiv=refresh content="0; {html.escape(url)}">')
    webbrowser.open(page.as_uri())


def _tell(test: dict[str, Any]) -> None:
    score = f"{test['right']} of {test['trials']} right, p = {test['p_value']:.2g}"
    remark(f"flexq: {test['a']['name']} against {test['b']['name']}: {score}")

"""`flexq mount` and `flexq serve`."""

from pathlib import Path

import click

from flexq.cli import options
from flexq.cli.compiling import announce_compiling
from flexq.cli.terminal import remark, say


def _warn(message: str) -> None:
    say(f"flexq: {message}")


@click.command()
@click.argument("folder", type=options.FILE)
@click.argument("mountpoint", type=options.FILE)
def mount(folder: Path, mountpoint: Path) -> None:
    """Show a folder's streams as WAV files, to every program. This needs the mount extra.

    MOUNTPOINT is an empty folder. The mount is read-only, and only you can read it.
    Ctrl-C unmounts.
    """
    from flexq.view import mounting

    def ready() -> None:
        remark(f"flexq: {folder} is mounted at {mountpoint}; Ctrl-C unmounts")

    announce_compiling()
    mounting.mount(folder, mountpoint, ready, _warn)


@click.command(short_help="Serve streams as WAV files, with a page that plays them.")
@click.argument("path", type=options.FILE)
@options.host
@options.port
def serve(path: Path, host: str, port: int) -> None:
    """Serve a folder or a stream as WAV files, with a page that plays them.

    It prints an address with a random token, and answers only there. Ctrl-C stops it.
    This needs the serve extra.
    """
    from flexq.view import hosting
    from flexq.view.serving.site import site

    def ready(_: str) -> None:
        remark("flexq: whoever has this address can listen; Ctrl-C stops")

    announce_compiling()
    hosting.serve(site(path, _warn), host, port, ready)

"""The `flexq` command. A subcommand imports the codec only when it runs."""

import atexit
import gc
import signal
from typing import Any

import click

from flexq.cli.coding import decode, encode
from flexq.cli.comparison import compare
from flexq.cli.compiling import compile_kernels
from flexq.cli.editing import cut, tag
from flexq.cli.inspection import info
from flexq.cli.listening import listen
from flexq.cli.mending import mute, repair
from flexq.cli.playing import play
from flexq.cli.terminal import STOP_REQUESTS, hush, prepare_streams, say
from flexq.cli.training import train
from flexq.cli.verification import verify
from flexq.cli.viewing import mount, serve
from flexq.errors import FlexqError, UsageError


class _Commands(click.Group):
    """Gives every command --quiet, and turns errors into one line and an exit status."""

    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        click.option(
            "-q",
            "--quiet",
            is_flag=True,
            expose_value=False,
            callback=hush,
            help="Show no progress and no summary, only results, warnings and errors.",
        )(cmd)
        super().add_command(cmd, name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (FlexqError, MemoryError) as error:
            say(f"flexq: {str(error) or 'out of memory'}")
            ctx.exit(2 if isinstance(error, UsageError) else 1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="flexq", prog_name="flexq")
def commands() -> None:
    """A speech and audio codec: any bitrate or a guaranteed SNR, with models you can train."""


for _command in (
    *(encode, decode, train, info, verify, compare, tag, cut, mute, repair),
    *(play, listen, serve, mount, compile_kernels),
):
    commands.add_command(_command)


def main() -> None:
    """Run the command line. A request to terminate, or a hangup, cleans up as Ctrl-C does."""
    prepare_streams()
    for request in STOP_REQUESTS:
        if signal.getsignal(request) is signal.SIG_DFL:  # nohup's choice stands
            signal.signal(request, signal.default_int_handler)
    # Collecting among numba's many lasting objects, as it loads and at exit, takes a third of a
    # short run.
    gc.set_threshold(5000)
    atexit.register(gc.freeze)
    commands(prog_name="flexq")

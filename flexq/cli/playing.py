"""`flexq play`."""

from typing import Any

import click

from flexq.cli import options
from flexq.cli.compiling import announce_compiling
from flexq.cli.terminal import say


@click.command()
@click.argument("file")
@options.start
@options.duration
@options.model
@click.option("--salvage", is_flag=True, help="Conceal damage, and do not stop at it.")
def play(file: str, **settings: Any) -> None:
    """Play a stream, or a range of it. This needs the play extra."""
    from flexq.files.audio import loudspeaker
    from flexq.files.stream_in import DecodedStream

    announce_compiling()
    with DecodedStream(options.source(file), **settings) as stream:
        loudspeaker.play(stream.blocks(), stream.header.rate, stream.header.channels)
        for damage in stream.damage:
            say(f"flexq: {stream.name}: salvaged: {damage}")

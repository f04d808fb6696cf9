"""What `flexq listen` takes to move to the middle of a recording, in CPU time and peak memory."""

import resource
import time
from pathlib import Path

import click

from flexq.view.listening.tracks import open_track
from flexq.view.listening.versions import Lineup


@click.command(help=__doc__)
@click.argument("files", type=click.Path(exists=True, path_type=Path), nargs=-1, required=True)
def main(files: tuple[Path, ...]) -> None:
    lineup = Lineup([open_track(path) for path in files], [])
    lineup.excerpt(0)
    before = time.process_time()
    lineup.excerpt(lineup.start_near(lineup.duration / 2))
    seconds, peak = time.process_time() - before, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    click.echo(f"| {', '.join(lineup.names)} | {seconds:.1f} s | {peak * 1024 / 1e6:.0f} MB |")


if __name__ == "__main__":
    main()

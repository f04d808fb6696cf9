"""What there is to tell of a file that has been converted."""

from typing import NamedTuple

GROWN = "larger as a stream than in its own lossy coding; keep the file, or lower --bitrate"


class Report(NamedTuple):
    """What became of a file.

    Attributes:
        repairs: What salvage did.
        omissions: What the file holds that its output cannot.
        changes: What the output lacks because the options said so.
        warnings: Anything else that the user should know.
        has_grown: Whether a stream is larger than the lossy file that it was made from.
    """

    repairs: tuple[str, ...] = ()
    omissions: tuple[str, ...] = ()
    changes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    has_grown: bool = False

    def alarms(self) -> list[str]:
        """All that the user did not ask for, in sentences."""
        lines = [f"salvaged: {repair}" for repair in self.repairs]
        lines += [f"not carried: {'; '.join(self.omissions)}"] if self.omissions else []
        return [*lines, *self.warnings] + [GROWN] * self.has_grown

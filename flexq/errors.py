"""The exceptions that flexq raises."""


class FlexqError(Exception):
    """Base of every error that flexq raises."""


class UsageError(FlexqError, ValueError):
    """Options that are out of range or contradict each other."""


class AudioError(FlexqError, ValueError):
    """Samples or an audio file that flexq cannot take."""


class LimitError(FlexqError):
    """A bitrate or SNR that this audio cannot reach. The message names the limit."""


class StreamError(FlexqError):
    """A damaged, truncated or foreign stream."""


class ModelError(FlexqError):
    """A model that is missing, damaged, or not the one a stream needs."""


class FileError(FlexqError):
    """A file that cannot be read, written or replaced."""

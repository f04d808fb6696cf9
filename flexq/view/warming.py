"""Loads the decoder before the first reader comes, who would otherwise wait for it."""

import threading
from contextlib import suppress
from itertools import islice

from flexq.errors import FlexqError
from flexq.view.tree import Tree
from flexq.view.wav_file import open_wav

_MOST_ENTRIES = 1000  # to look at for a stream
_PATIENCE_SECONDS = 3  # enough to load kernels; compiling them goes on in the background


def warm_up(tree: Tree) -> None:
    """Decode a little of the tree's first stream, which is probably like the others."""

    def decode() -> None:
        entries = (entry for _, entry in islice(tree.walk(""), _MOST_ENTRIES))
        if first := next((entry for entry in entries if entry.kind == "stream"), None):
            with suppress(OSError, FlexqError), tree.open(first) as file, open_wav(file) as wav:
                wav.seek(wav.size // 2)
                wav.read(1 << 16)

    thread = threading.Thread(target=decode, daemon=True)
    thread.start()
    thread.join(_PATIENCE_SECONDS)

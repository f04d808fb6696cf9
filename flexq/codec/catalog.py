"""Models by their content hash. It imports no numpy, so `flexq info` can name a model at once."""

import hashlib
from functools import cache
from pathlib import Path

from flexq.bitstream.header import MODEL_HASH_BYTES

BUILT_IN = Path(__file__).parent.parent / "models"


def model_hash(data: bytes) -> bytes:
    """What streams call the model whose file holds `data`."""
    return hashlib.sha256(data).digest()[:MODEL_HASH_BYTES]


@cache
def built_in_names() -> dict[bytes, str]:
    """The name of each built-in model, by its hash."""
    return {model_hash(path.read_bytes()): path.stem for path in BUILT_IN.glob("*.fxm")}

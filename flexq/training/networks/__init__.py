"""Learning the networks of `vbr` and `cbr`. This needs JAX, from the extra `networks`."""

from importlib.util import find_spec

from flexq.errors import UsageError

if find_spec("jax") is None or find_spec("optax") is None:
    raise UsageError("training networks needs the extra: pip install 'flexq[networks]'")

from flexq.training.networks.schedule import train_networks

__all__ = ["train_networks"]

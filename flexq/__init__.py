"""A speech and audio codec: any bitrate or a guaranteed SNR, with models you can train.

    data = flexq.encode(samples, rate, bitrate=16)
    samples, rate = flexq.decode(data)

Each name in `__init__.pyi` is imported on first use, so `flexq info` and `--help` load no numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

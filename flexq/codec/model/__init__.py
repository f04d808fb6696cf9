"""Models: their file, the table of built-in ones, and choosing one."""

import lazy_loader

# Pickles that release 0.1.0 made of a model look for the class here.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submod_attrs={"file": ["Model"]})

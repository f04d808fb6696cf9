"""Between samples and spectra: spans, the MLT, rotations of channels, and concealment."""

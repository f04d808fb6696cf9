"""The learned tools of `vbr` and `cbr`: envelope, trellis, context model and restoration."""

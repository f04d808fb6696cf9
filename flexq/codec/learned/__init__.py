"""The learned stages of `vbr` and `cbr`, one file each, and what they share."""

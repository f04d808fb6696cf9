"""Headers, blocks, checksums, range coding and index packing. Knows nothing of models."""

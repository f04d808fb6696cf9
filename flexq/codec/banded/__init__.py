"""The coder of mode `band`, which guarantees an SNR in every band at every moment."""

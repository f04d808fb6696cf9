"""The experiments of the two papers, run on `flexq.quantization`. See docs/papers.md."""

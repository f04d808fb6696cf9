"""The schemes, each a way to analyse, quantize and write spectra, and the payload around them."""

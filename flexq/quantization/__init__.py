"""Model-based quantization of any vectors, after Ozerov and Kleijn (2011) and Gray (2001)."""

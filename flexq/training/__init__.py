"""Learning models from a corpus: pattern dictionaries and networks."""

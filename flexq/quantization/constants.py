"""What the papers' mathematics shares with the codec and the command line. It imports nothing."""

STEPS_PER_OCTAVE = 256
"""A code n for a step, a scale or a gain stands for 2 ** (n / STEPS_PER_OCTAVE)."""

MAX_BITS_PER_SAMPLE = 32

TRAINING_CRITERIA = ("ml", "cr-mdl", "mdi")
CRITERIA = (*TRAINING_CRITERIA, "closed-loop")
"""The ways to select a pattern and a gain."""

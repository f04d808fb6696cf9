"""The encoder's closed loop: it listens to what the decoder would give, and changes its choices.

Nothing here is part of the format. `scheme.py` has the steps in order.
"""

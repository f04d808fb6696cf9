"""Texture: the decoder's synthesis of the fine structure that quantizing left out.

`survey` describes the decoded values, `detail` sends a few numbers about the original, `voice`
makes signals that follow the pitch, and `mixing` turns a network's controls into spectra.

At low rates hardly a coefficient above 2 kHz is coded, and plain noise in their place sounds
hoarse. All that texture adds is bounded by the step, so it fades as the rate rises.
"""

"""Each mode's compression on the sample clips, pinned to 1%.

After a change that is meant to move a figure, `python tests/renew.py` pins the new one, so that the
gain is guarded too.
"""

import json

import pytest
from pins import OPTIONS, PINS, measure

from flexq.codec.schemes import ear, waveform


@pytest.mark.parametrize("name", OPTIONS)
def test_size_and_quality_are_as_pinned(name):
    assert measure(name) == pytest.approx(json.loads(PINS.read_text())[name], rel=0.01)


@pytest.mark.parametrize(("scheme", "name"), [(waveform, "vbr at 30 dB"), (ear, "vbr by default")])
def test_a_search_that_ignores_bits_fails_the_pins(monkeypatch, scheme, name):
    monkeypatch.setattr(scheme, "BIT_WEIGHT", 0.0)
    with pytest.raises(AssertionError):
        test_size_and_quality_are_as_pinned(name)

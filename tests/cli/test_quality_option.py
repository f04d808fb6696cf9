import numpy as np

import flexq


def test_encode_takes_a_quality(run, speech):
    run("encode", "a.wav", "--quality", 2.5)
    wanted = flexq.encode(speech, 16000, quality=2.5, sample_format="int16")
    assert np.array_equal(flexq.read("a.fxq")[0], flexq.decode(wanted)[0])
    assert "quality" in run("encode", "a.wav", "--quality", 2, "--bitrate", 9, status=2).stderr

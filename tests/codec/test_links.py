"""Live links that are set up wrongly, and those that change in mid-call."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from signals import RATE, odd_signals

import flexq
from flexq.metrics import snr


def heard(packets, rate=RATE, **options):
    receiver = flexq.PacketDecoder(rate, **options)
    return np.concatenate([*map(receiver.push, packets), receiver.finish()])


@pytest.mark.parametrize("bitrate", [8, 24, 64])
@pytest.mark.parametrize(
    "wrong", [{"format": 1}, {"model": "speech48-v2"}, {"rate": 8000}, {"channels": 2}], ids=str
)
def test_ends_that_disagree_say_so_within_a_second(speech, bitrate, wrong):
    packets = flexq.PacketEncoder(RATE, bitrate=bitrate).push(speech[RATE : 2 * RATE])
    if "model" in wrong:
        wrong = {"model": flexq.Model.built_in(wrong["model"])}
    with pytest.raises(flexq.StreamError, match=r"both ends the same|a packet has"):
        heard(packets, **wrong)


def test_packets_that_do_not_parse_are_concealed_and_a_link_recovers(speech):
    good = flexq.PacketEncoder(RATE).push(speech[RATE : 2 * RATE])
    bad = bytes(59) + b"\1"  # silence, and then a byte that nothing reads
    assert np.array_equal(*(heard([*good[:9], *[x] * 5, *good[14:]]) for x in (bad, None)))
    receiver = flexq.PacketDecoder(RATE)
    with pytest.raises(flexq.StreamError, match="10 of the last 10"):
        list(map(receiver.push, [bad] * 10))
    assert snr(heard(good)[960:9600], np.concatenate([*map(receiver.push, good)])[1120:9760]) > 60


@settings(max_examples=20)
@given(st.sampled_from(list(odd_signals(4000).values())), st.floats(12, 200), st.integers(1, 2))
def test_every_packet_that_is_sent_parses_to_its_end(signal, bitrate, channels):
    samples = np.stack([signal, signal[::-1]], axis=1)[:, :channels]
    receiver = flexq.PacketDecoder(RATE, channels)
    for packet in flexq.PacketEncoder(RATE, channels, bitrate=bitrate * channels).push(samples):
        receiver.push(packet)
        assert not any(receiver._failures)


@pytest.mark.parametrize("mode", ["cbr", "cr"])
def test_the_bitrate_changes_at_the_next_packet_and_the_receiver_follows(speech, mode):
    sender, packets = flexq.PacketEncoder(RATE, mode=mode, bitrate=32), []
    for second, bitrate in enumerate([32, 12, 64]):
        sender.bitrate = bitrate
        packets += (new := sender.push(speech[second * RATE :][:RATE]))
        size = bitrate * 125 * sender.frame_length // RATE
        assert {len(packet) for packet in new} == {sender.packet_size} == {size}
    decoded = heard(packets + sender.finish(), mode=mode)
    first, low, high = map(
        snr, speech[: 3 * RATE].reshape(3, -1), decoded.reshape(3, -1), strict=True
    )
    assert 3 < low < first < high


@pytest.mark.parametrize("bitrate", [0.1, 10_000, -1, "12"])
def test_a_bitrate_that_is_refused_changes_nothing(speech, bitrate):
    sender = flexq.PacketEncoder(RATE, bitrate=16)
    with pytest.raises((flexq.UsageError, flexq.LimitError)):
        sender.bitrate = bitrate
    assert (sender.bitrate, len(sender.push(speech[:RATE])[0])) == (16, 40)


def test_a_dc_outlasts_packets_that_are_too_small_to_carry_it(speech):
    clip, sender, packets = 0.5 + speech[: 3 * RATE] / 1000, flexq.PacketEncoder(RATE), []
    for second, bitrate in enumerate([24, 7.5, 24]):
        sender.bitrate = bitrate
        packets += sender.push(clip[second * RATE :][:RATE])
    assert not any(packet.startswith(b"\xff\xdc") for packet in packets[50:95])
    assert np.abs(heard(packets + sender.finish()) - clip).max() < 1e-3


def test_only_the_decoder_takes_format_1():
    with pytest.raises(flexq.UsageError, match="only a PacketDecoder"):
        flexq.PacketEncoder(RATE, format=1)


CALL = """
import gc, sys, flexq, numpy as np
from numba.core.dispatcher import Dispatcher

def forms():
    return sum(len(x.overloads) for x in gc.get_objects() if issubclass(type(x), Dispatcher))

sender = flexq.PacketEncoder(16000, 2, mode=sys.argv[1])
receiver = flexq.PacketDecoder(16000, 2, mode=sys.argv[1])
before, noise = forms(), np.random.default_rng(0).normal(0, 0.1, (3000, 2))
for sender.bitrate, samples in (32, 0 * noise + 0.3), (20, noise), (64, noise.astype("f4")[::-1]):
    for packet in [*sender.push(samples), None, None, *sender.finish()]:
        receiver.push(packet)
assert forms() == before > 0
"""


@pytest.mark.parametrize("mode", ["cbr", "cr"])
def test_no_kernel_is_compiled_or_loaded_in_mid_call(mode):
    subprocess.run([sys.executable, "-c", CALL, mode], check=True)

"""The meter as a long-running caller uses it."""

import io
from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st
from wrappers import CLIENT, SERVER, stream

from vedette.demo import packets
from vedette.demo.traffic import START
from vedette.readers.capture.capture_file import CaptureFile
from vedette.readers.capture.decoder import Decoder, Pending
from vedette.readers.capture.meter import Meter
from vedette.readers.tally import Tally


class Rig:
    def __init__(self):
        self.rows, self.turns = defaultdict(list), []
        self.decoder = Decoder(chunk_bytes=4096, buffers=2)
        self.meter = Meter(
            lambda table, frame: self.rows[table].extend(frame.to_dicts()),
            max_flows=64,
            inspector=self,
        )

    def prepare(self, gathered):
        return lambda: self.inspect(gathered)

    def inspect(self, gathered):
        for turn in gathered.pieces[gathered.pieces["is_turn"]]:
            fresh = gathered.text[turn["start"] + turn["repeated"] : turn["end"]].tobytes()
            self.turns.append((bool(turn["from_client"]), fresh))

    def forget(self, uids):
        pass

    def feed(self, frames, name="part"):
        file = CaptureFile(
            io.BytesIO(packets.pcap(frames)).readinto, self.meter.add_file(name), Tally()
        )
        for batch in self.decoder.batches([Pending(0, lambda: file)]):
            self.meter.feed(batch)


def test_a_flow_runs_on_across_files_and_can_be_seen_while_open(traffic):
    traffic.https(0, CLIENT, SERVER, "a.example", 5000)
    frames, rig = traffic.frames(), Rig()
    rig.feed(frames[:3], "first")
    assert rig.meter.open_flows().select("state", "src_packets").rows() == [("S1", 2)]
    rig.feed(frames[3:], "second")
    rig.meter.close()
    assert [(flow["state"], flow["file"]) for flow in rig.rows["flow"]] == [("SF", "first")]
    assert [(hello["file"], hello["offset"]) for hello in rig.rows["tls"]] == [("second", 24)]


def test_expiry_hands_over_what_is_finished_and_frees_its_rows(traffic):
    traffic.https(0, CLIENT, SERVER, "a.example", 100)
    traffic.connection(0, CLIENT, SERVER, 5000)
    rig = Rig()
    rig.feed(traffic.frames())
    rig.meter.expire(int(START + 10) * 10**9)
    assert [flow["dst_port"] for flow in rig.rows["flow"]] == [443]
    assert len(rig.rows["tls"]) == 1
    assert rig.meter.open_flows()["dst_port"].to_list() == [5000]


@given(st.data())
def test_stream_bytes_come_once_and_in_order(data):
    chunks = data.draw(st.lists(st.binary(min_size=1, max_size=40), min_size=1, max_size=8))
    chunks = [chunk * data.draw(st.sampled_from([1, 200])) for chunk in chunks]
    frames = stream([(0, chunk) for chunk in chunks])
    whole = stream([(0, b"".join(chunks[:2]))])[2:]  # a resend that spans two segments
    rig = Rig()
    rig.feed((1, frame) for frame in frames[:2] + data.draw(st.permutations(frames[2:] + whole)))
    rig.meter.close()
    assert all(from_client for from_client, _ in rig.turns)
    assert b"".join(fresh for _, fresh in rig.turns) == b"".join(chunks)


@pytest.mark.parametrize("count", [5, 500])
def test_bytes_after_a_hole_that_is_never_filled_are_handed_out(count):
    frames = stream([(0, b"0123456789")] * count)
    del frames[3]
    rig = Rig()
    rig.feed((1, frame) for frame in frames)
    rig.meter.close()
    assert [fresh for _, fresh in rig.turns] == [b"0123456789", b"0123456789" * (count - 2)]

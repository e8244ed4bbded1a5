import gzip
import shutil
import struct
import subprocess
import zipfile

import pytest

import vedette
from vedette.demo import packets
from vedette.demo.traffic import START, Traffic
from vedette.errors import CaseError

ATTACKER, SERVER = "203.0.113.66", "10.0.0.7"


@pytest.fixture(scope="module")
def frames():
    """Guesses, amid other traffic of the same two hosts."""
    traffic = Traffic()
    for n in range(6):
        traffic.ssh(5 * n, ATTACKER, SERVER, refusals=3, gets_in=False)
    guesses = traffic.frames()
    for n in range(6):
        traffic.https(5 * n + 1.234, ATTACKER, SERVER, "www.example.com", 3000)
    return traffic.frames(), [frame for _, frame in guesses]


def cut(case, **options):
    opened = vedette.Investigation(case)
    (finding,) = opened.queue().incidents[0].findings
    assert opened.has_packets(finding)
    return opened.packets(finding, **options)


def contents(capture):
    found, at = [], 0
    while at < len(capture):
        kind, length = struct.unpack_from("<II", capture, at)
        if kind == 6:
            found.append(capture[at + 28 :][: struct.unpack_from("<I", capture, at + 20)[0]])
        at += length
    return found


def test_all_of_a_findings_packets_come_from_rotated_files_in_an_archive(
    frames, case, tmp_path, monkeypatch
):
    everything, guesses = frames
    with zipfile.ZipFile(tmp_path / "day.zip", "w") as archive:
        archive.writestr("1.pcap.gz", gzip.compress(packets.pcap(everything[:50])))
        archive.writestr("2.pcap", packets.pcap(everything[50:-3]))
        archive.writestr("3.pcap", packets.pcap(everything[-3:]))  # in which no flow begins
    monkeypatch.chdir(tmp_path)
    vedette.scan("day.zip", case=case)
    monkeypatch.chdir(case)
    whole, some = cut(case), cut(case, most=10)
    assert (contents(whole.content), whole.flows, whole.notes) == (guesses, 6, [])
    assert contents(some.content) == guesses[:10] and "only the first" in some.notes[0]


@pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not installed")
def test_tshark_reads_packets_of_two_link_types(frames, case, tmp_path):
    everything, guesses = frames
    (tmp_path / "1.pcap").write_bytes(packets.pcap(everything[:99]))
    bare = [(time, frame[14:]) for time, frame in everything[99:]]
    (tmp_path / "2.pcap").write_bytes(packets.pcap(bare, link=101))
    vedette.scan([tmp_path / "1.pcap", tmp_path / "2.pcap"], case=case)
    (tmp_path / "cut").write_bytes(cut(case).content)
    command = ["tshark", "-r", tmp_path / "cut", "-Tfields", "-eframe.time_epoch", "-etcp.port"]
    rows = [line.split() for line in subprocess.check_output(command, text=True).splitlines()]
    assert len(rows) == len(guesses) and float(rows[0][0]) == START
    assert all("22" in ports.split(",") for _, ports in rows)


def test_fragments_come_whole(case, tmp_path):
    timed = []
    for number in range(30):
        datagram = packets.udp(ATTACKER, 40_000, SERVER, 1000 + number, bytes(40))
        for place, piece in ((0x2000, datagram[34:58]), (3, datagram[58:])):
            header = datagram[:16] + struct.pack(">3H", 20 + len(piece), number, place)
            timed.append((START + len(timed) / 100, header + datagram[22:34] + piece))
    (tmp_path / "a.pcap").write_bytes(packets.pcap(timed))
    settings = vedette.Settings(disabled=["flow-model"], thresholds={"port-scan": {"ports": 20}})
    vedette.scan(tmp_path / "a.pcap", case=case, settings=settings)
    assert contents(cut(case).content) == [frame for _, frame in timed]


def test_a_file_may_grow_or_move_but_not_change(frames, case, tmp_path):
    everything, guesses = frames
    (path := tmp_path / "a.pcap").write_bytes(original := packets.pcap(everything))
    vedette.scan(path, case=case)
    path.write_bytes(original + packets.pcap_record(*everything[0]))
    assert cut(case).packets == len(guesses)
    path.write_bytes(original[:-1] + bytes([original[-1] ^ 1]))
    with pytest.raises(CaseError, match="has changed since"):
        cut(case)
    path.unlink()
    with pytest.raises(CaseError, match=r"a\.pcap: it is gone"):
        cut(case)
    (moved := tmp_path / "moved.gz").write_bytes(gzip.compress(original))
    assert cut(case, elsewhere=moved).packets == len(guesses)
    vedette.scan(moved, case=case)
    assert cut(case).packets == len(guesses)


def test_a_finding_from_logs_has_no_packets(add, case, guessing):
    (finding,) = add(guessing(0, 12)).findings
    assert not vedette.Investigation(case).has_packets(finding)
    with pytest.raises(CaseError, match="comes from logs"):
        vedette.Investigation(case).packets(finding)

import bz2
import gzip
import io
import lzma
import os
import resource
import tarfile
import threading
import zipfile

import pytest
import xopen
from wrappers import CLIENT, SERVER

import vedette
from vedette.demo import packets
from vedette.errors import InputError
from vedette.readers import content


def capture(port=9, count=5):
    return packets.pcap((1e9 + n, packets.udp(CLIENT, 40000, SERVER, port)) for n in range(count))


def zstd(data):
    buffer = io.BytesIO()
    with xopen.xopen(buffer, "wb", format="zst", threads=0) as file:
        file.write(data)
    return buffer.getvalue()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def tarred(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


WRAPPINGS = {
    "plain": bytes,
    "gz": gzip.compress,
    "gz in two parts": lambda data: gzip.compress(data[:50]) + gzip.compress(data[50:]),
    "xz": lzma.compress,
    "bz2": bz2.compress,
    "zstd": zstd,
    "zip": lambda data: zipped({"a/b": data}),
    "tar": lambda data: tarred({"../a": data}),
    "tar.gz": lambda data: gzip.compress(tarred({"a": data})),
    "xz in zip in tar": lambda data: tarred({"a": zipped({"b": lzma.compress(data)})}),
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_content_decides_and_not_the_name(tmp_path, wrapping):
    (tmp_path / "misleading.bz2").write_bytes(WRAPPINGS[wrapping](capture()))
    assert [(i.format, i.records) for i in vedette.scan(tmp_path).inputs] == [("pcap", 5)]
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("wrapping", ["plain", "gz", "zip", "tar.gz"])
def test_a_pipe(tmp_path, wrapping):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=pipe.write_bytes, args=[WRAPPINGS[wrapping](capture())])
    writer.start()
    assert vedette.scan(pipe).inputs[0].records == 5
    writer.join()


def test_every_file_in_a_folder_is_accounted_for(tmp_path):
    (tmp_path / "day").mkdir()
    (tmp_path / "day/one").write_bytes(capture())
    (tmp_path / "day/one.gz").write_bytes(gzip.compress(capture()))
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "empty").touch()
    (tmp_path / "broken.zip").write_bytes(zipped({"a": capture()})[:60])
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / os.fsdecode(b"latin-\xe9")).write_bytes(capture(port=7))
    os.mkfifo(tmp_path / "pipe")
    result = vedette.scan(tmp_path)
    assert [each.records for each in result.inputs] == [5, 5]
    assert {each.path.rpartition("/")[2]: each.reason for each in result.passed_over} == {
        "one.gz": f"all of it is in {tmp_path}/day/one",
        "notes.txt": "not a capture, nor a log with times on its lines",
        "empty": "it is empty",
        "broken.zip": "the archive is cut short or damaged: its index is missing",
        "loop": "a link to a folder",
        "pipe": "not a regular file",
    }


@pytest.mark.parametrize("wrapping", ["gz", "xz", "zstd", "tar.gz", "tar"])
def test_what_comes_before_a_cut_is_kept(scan, wrapping):
    whole = WRAPPINGS[wrapping](capture(count=40_000))
    (account,) = scan(whole[: len(whole) * 3 // 4]).inputs
    assert 25_000 < account.records < 40_000
    assert account.problem


def test_the_beginning_of_another_file_counts_once(tmp_path):
    (tmp_path / "a").write_bytes(capture(count=50)[:-9])
    (tmp_path / "b").write_bytes(capture(count=90))
    assert [each.records for each in vedette.scan(tmp_path).inputs] == [90]


def test_the_bare_flow_table_still_tells_of_damage(tmp_path):
    (tmp_path / "cut").write_bytes(capture()[:-9])
    with pytest.warns(UserWarning, match="cut short"):
        assert vedette.flows(tmp_path)["src_packets"].sum() == 4


@pytest.mark.parametrize("pack", [tarred, zipped])
def test_one_damaged_member_spares_the_others_and_is_reported(scan, pack):
    content = bytearray(pack({f"member{port}": capture(port) for port in range(4)}))
    at = content.index(b"member1") + len("member1")
    content[at : at + 4] = b"\xff" * 4
    result = scan(bytes(content))
    assert (len(result.inputs), len(result.passed_over)) == (3, 1)


def test_more_archives_than_files_may_be_open(tmp_path):
    for port in range(300):
        (tmp_path / str(port)).write_bytes(WRAPPINGS[("zip", "tar.gz")[port % 2]](capture(port)))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, limits[1]))
    try:
        assert len(vedette.scan(tmp_path).inputs) == 300
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_wrong_time_in_one_rotated_file_splits_no_flow(tmp_path):
    frame = packets.udp(CLIENT, 40000, SERVER, 9)
    for part in range(4):
        frames = [(1e9 + 100 * part + n, frame) for n in range(100)]
        frames.insert(5, (2e9, packets.udp(CLIENT, 40001, SERVER, part)))
        (tmp_path / str(part)).write_bytes(packets.pcap(frames))
    assert vedette.flows(tmp_path)["src_packets"].to_list() == [400, 1, 1, 1, 1]


def test_a_missing_path_and_no_records_are_errors(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        vedette.scan(tmp_path / "absent")
    with pytest.raises(InputError, match="No file was found"):
        vedette.scan(tmp_path)


def test_archives_nested_too_deep_are_refused(scan):
    data = capture()
    for _ in range(6):
        data = zipped({"a": data})
    with pytest.raises(InputError, match="nested more than 4 deep"):
        scan(data)


def test_a_bomb_is_stopped(scan, monkeypatch):
    monkeypatch.setattr(content, "ALWAYS_ALLOWED", 1 << 20)
    (account,) = scan(bz2.compress(capture() + bytes(20 << 20))).inputs
    assert account.records == 5
    assert "expands more than 500 times" in account.problem

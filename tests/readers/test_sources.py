import bz2
import gzip
import io
import lzma
import os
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
        "notes.txt": "not a capture or a Zeek log",
        "empty": "it is empty",
        "broken.zip": "File is not a zip file",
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

"""Which rules hit in which of the public captures, by Vedette and by Suricata.

Each difference goes to standard error.
"""

import json
import shutil
import struct
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import rule_traffic
from rule_cases import RULES_ALONE
from timing import OUTPUT, WORK, made, once, table

import vedette
from vedette.readers import formats
from vedette.rules.files import RuleFile, read_files
from vedette.settings import PRIVATE_NETWORKS

# As Vedette always does: any checksum, and streams that lack their start or their other side.
LIKE_OURS = ["-k", "none", "--set", "stream.midstream=true", "--set", "stream.async-oneside=true"]
LIKE_OURS += ["--set", f"vars.address-groups.HOME_NET=[{','.join(PRIVATE_NETWORKS)}]"]

Hits = set[tuple[str, int]]


def joined_rules(data: Path) -> Path:
    """Suricata reads neither a folder nor compressed files."""
    files = (each for each in read_files(data / "rules/et-open") if ".rules" in each[0])
    return made("et-open.rules", lambda draft: draft.write_bytes(b"\n".join(f[1] for f in files)))


def plain_captures(data: Path) -> list[Path]:
    folder = WORK / "captures"
    if not folder.exists():
        folder.mkdir(parents=True)
        for file in read_files([data / each for each in ("attacks", "benign", "formats", "rules")]):
            if (
                isinstance(file, RuleFile)
                and formats.recognise(file.content[:64]) in formats.CAPTURES
            ):
                name = file.name.removeprefix(f"{data}/").removesuffix(".xz")
                (folder / name.replace("/", "--")).write_bytes(file.content)
    return sorted(folder.iterdir())


def unwrapped(captures: list[Path]) -> list[Path]:
    """Copies without what Suricata cannot read: mixed interfaces, offload's length 0, GTP."""
    (folder := WORK / "unwrapped").mkdir(exist_ok=True)
    for capture in captures:
        convert = ["editcap", "-F", "pcap", capture, copy := folder / capture.name]
        if subprocess.run(convert, stderr=subprocess.DEVNULL).returncode:
            subprocess.run([*convert, "-T", "ether"], stderr=subprocess.DEVNULL)
        data, at = copy.read_bytes() if copy.exists() else b"", 24
        parts = [data[:at]]
        while at + 16 <= len(data):
            size, on_wire = struct.unpack_from("<II", data, at + 8)
            frame = data[at + 16 : at + 16 + size]
            plain = _plain(frame, on_wire) if data[20] == 1 else frame
            sizes = struct.pack("<II", len(plain), on_wire - size + len(plain))
            parts += data[at : at + 8], sizes, plain
            at += 16 + size
        copy.write_bytes(b"".join(parts))
    return sorted(folder.iterdir())


def _plain(frame: bytes, on_wire: int) -> bytes:
    if frame[:5] in (b"\2\0\0\0E", b"\0\0\0\2E"):  # from a loopback interface
        return bytes(12) + b"\x08\0" + frame[4:]
    if frame[12:15] != b"\x08\0E":
        return frame
    if frame[16:18] == b"\0\0":
        return frame[:16] + min(on_wire - 14, 0xFFFF).to_bytes(2) + frame[18:]
    if frame[23:24] == b"\x11" and frame[36:38] == (2152).to_bytes(2) and frame[43:44] == b"\xff":
        return frame[:14] + frame[frame.find(b"E", 50) :]
    return frame


def run_suricata(captures: list[Path], rules: Path) -> Hits:
    """Through its socket, so that it loads the rules once and forgets all between files."""
    logs = WORK / "suricata-logs"
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir()
    socket = logs / "socket"
    command = ["suricata", f"--unix-socket={socket}", "-S", rules, "-l", logs, *LIKE_OURS]

    def ask(words: str) -> object:
        return json.loads(subprocess.check_output(["suricatasc", "-c", words, socket]))["message"]

    with subprocess.Popen(
        [*command, "--runmode=single"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as suricata:
        try:
            while not socket.exists() and suricata.poll() is None:
                time.sleep(1)
            for capture in captures:
                (logs / capture.name).mkdir()
                ask(f"pcap-file {capture} {logs / capture.name}")
            while ask("pcap-file-number") or ask("pcap-current") != "None":
                time.sleep(1)
        finally:
            suricata.terminate()
    return {
        (log.parent.name, alert["alert"]["signature_id"])
        for log in logs.glob("*/eve.json")
        for alert in _alerts(log)
    }


def _alerts(log: Path) -> list[dict]:
    lines = log.read_text(errors="replace").split("\n")
    return [json.loads(line) for line in lines if '"event_type":"alert"' in line]


def _compared(name: str, theirs: Hits, ours: Hits, left_out: set[int]) -> list[object]:
    theirs = {hit for hit in theirs if hit[1] not in left_out}
    for who, hits in (("Suricata", theirs - ours), ("Vedette", ours - theirs)):
        for id, _ in Counter(id for _, id in sorted(hits)).most_common():
            places = sorted(place for place, each in hits if each == id)
            print(f"{name}: only {who} has {id} in", *places, file=sys.stderr)
    both = len(ours & theirs)
    return [
        name,
        len(theirs),
        len(ours),
        both,
        f"{both / len(theirs):.2%}",
        f"{both / len(ours):.2%}",
    ]


def agreement(data: Path) -> None:
    captures, rules = plain_captures(data), joined_rules(data)
    rulebook = vedette.load_rules(rules)
    left_out = {int(each.rule) for each in rulebook.refusals}
    ours: Hits = set()
    for capture in captures:
        with suppress(vedette.VedetteError):  # it holds no packet
            found = vedette.scan(capture, rules=rulebook, settings=RULES_ALONE).findings
            ours |= {(capture.name, each.evidence["rule_id"]) for each in found}
    rows = [["", "Suricata", "Vedette", "Both", "Recall", "Precision"]]
    for name, files in (
        (f"{len(captures)} captures", captures),
        ("Unwrapped", unwrapped(captures)),
    ):
        rows.append(_compared(name, run_suricata(files, rules), ours, left_out))

    synthetic = made("from-rules.pcap", lambda draft: rule_traffic.write(rules, draft))
    options = ["--set", "packet-alert-max=200", "--runmode=single", *LIKE_OURS]
    once(["suricata", "-r", synthetic, "-S", rules, "-l", ".", *options])
    theirs = {
        (" ".join(sorted((each["src_ip"], each["dest_ip"]))), each["alert"]["signature_id"])
        for each in _alerts(OUTPUT / "eve.json")
    }
    matches = vedette.scan(synthetic, rules=rulebook, settings=RULES_ALONE).events("match")
    ours = {(" ".join(sorted(ends)), id) for id, *ends in matches["rule_id", "src", "dst"].rows()}
    print(table([*rows, _compared("Synthetic", theirs, ours, left_out)]))

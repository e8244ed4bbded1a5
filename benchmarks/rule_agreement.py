"""Which rules hit in which of the public captures, by Vedette and by Suricata."""

import json
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path

from timing import WORK, made, table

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


def run_suricata(captures: list[Path], rules: Path, draft: Path) -> None:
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
    hits = {
        (log.parent.name, json.loads(line)["alert"]["signature_id"])
        for log in logs.glob("*/eve.json")
        for line in log.read_bytes().splitlines()
        if b'"event_type":"alert"' in line
    }
    draft.write_text(json.dumps(sorted(hits)))


def run_vedette(captures: list[Path], rules: Path) -> tuple[Hits, set[int]]:
    """Also returns the ids of the rules that are left out."""
    rulebook, hits = vedette.load_rules(rules), set()
    for capture in captures:
        try:
            result = vedette.scan(capture, rules=rulebook)
        except vedette.VedetteError:  # it holds no packet
            continue
        found = (each for each in result.findings if each.detector == "suricata-rule")
        hits |= {(capture.name, each.evidence["rule_id"]) for each in found}
    return hits, {int(each.rule) for each in rulebook.refusals}


def agreement(data: Path) -> None:
    captures, rules = plain_captures(data), joined_rules(data)
    stored = made("suricata-hits.json", lambda draft: run_suricata(captures, rules, draft))
    ours, left_out = run_vedette(captures, rules)
    theirs = {(name, id) for name, id in json.loads(stored.read_text()) if id not in left_out}
    both = len(ours & theirs)
    figures = [len(captures), len(theirs), len(ours), both]
    figures += [f"{both / len(theirs):.1%}", f"{both / len(ours):.1%}"]
    print(table([["Captures", "Suricata", "Vedette", "Both", "Recall", "Precision"], figures]))
    for who, hits in (("Suricata", theirs - ours), ("Vedette", ours - theirs)):
        for id, _ in Counter(id for _, id in sorted(hits)).most_common():
            print(f"Only {who}: {id} in", *sorted(name for name, each in hits if each == id))

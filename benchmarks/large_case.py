"""Write a synthetic case of 10 million events and 10,000 incidents: `large_case.py FOLDER`.

It is for timing only. The events are random, of 2,000 hosts over a week, and a few hosts have most.
The findings are the demo's, moved to the parties and times of random flows.
"""

import json
import re
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import vedette
from vedette.case import folder as cases
from vedette.case.account import Account
from vedette.demo.scenario import write_scenario
from vedette.events.store import EventStore
from vedette.events.tables import SCHEMAS, Table, conform
from vedette.incidents.assembly import rank
from vedette.readers.digests import Digests
from vedette.results import Finding, Incident, Input, RecordPointer, Severity, stable_id

START, WEEK, FILE = datetime(2024, 5, 1, tzinfo=UTC), 7 * 86_400, "synthetic.log"
SHARES = {"flow": 0.58, "dns": 0.2, "tls": 0.08, "http": 0.06, "auth": 0.02, "log": 0.06}
BATCHES = 100
RANDOM = np.random.default_rng(0)
HOSTS = pl.Series([f"10.0.{n // 250}.{n % 250 + 2}" for n in range(2000)])
PEERS = pl.Series([f"198.{18 + (n >> 16)}.{n >> 8 & 255}.{n & 255}" for n in range(100_000)])
DOMAINS = pl.Series([f"{stable_id(n)[:5]}.site{n // 4}.example" for n in range(200_000)])
USERS = pl.Series(["root", "admin", *(f"user{n}" for n in range(3000))])


def skewed(values, size):
    return pl.Series(values).gather((len(values) ** RANDOM.random(size) - 0.5).astype(int))


def rows_of(table, size, batch):
    def numbers(most):
        return pl.Series(RANDOM.integers(0, most, size))

    def amounts(typical):
        return pl.Series(RANDOM.lognormal(np.log(typical), 1.5, size))

    seconds = START.timestamp() + (batch + np.sort(RANDOM.random(size))) * WEEK / BATCHES
    is_inside = pl.Series(RANDOM.random(size) < (1 if table == "auth" else 0.3))
    ports, services = [443, 80, 53, 22, 445, 3389, 8080], ["tls", "http", "dns", "ssh", "smb"]
    kind, user, src = skewed(range(8), size), skewed(USERS, size), skewed(HOSTS, size)
    columns = {
        "time": (seconds * 1e9).astype(np.int64),
        "uid": "C" + numbers(1 << 56).cast(pl.String),
        "protocol": "udp" if table == "dns" else "tcp",
        "src": src,
        "src_port": 32768 + numbers(28_000),
        "dst": skewed(HOSTS, size).zip_with(is_inside, skewed(PEERS, size)),
        "dst_port": pl.Series(ports).gather(kind.clip(0, 6)),
        "file": FILE,
        "offset": np.arange(size) * 200 + batch * 10**8,
    }
    if table == "flow":
        columns |= {n: amounts(20) for n in SCHEMAS[Table.FLOW] if n not in columns and "_" in n}
        columns |= {f"{side}_ttl": 64 for side in ("src", "dst")}
        columns |= {f"{side}_window": numbers(65_535) for side in ("src", "dst")}
        columns |= {"src_bytes": amounts(900), "dst_bytes": amounts(9000), "duration": amounts(1)}
        columns |= {"service": pl.Series([*services, None, None, None]).gather(kind)}
        columns |= {"state": skewed(["SF", "S0", "REJ", "RSTO"], size), "history": "ShADdFf"}
        columns |= {"community_id": "1:" + numbers(1 << 62).cast(pl.String) + "AbCdEfGh="}
    elif table == "dns":
        columns |= {"dst": "10.0.0.2", "dst_port": 53, "query": skewed(DOMAINS, size)}
        columns |= {"query_type": 1, "response_code": 0}
        columns |= {"answers": skewed(PEERS, size).reshape((-1, 1)).arr.to_list()}
    elif table == "tls":
        columns |= {"dst_port": 443, "server_name": skewed(DOMAINS, size), "version": "TLSv1.3"}
        columns |= {"ja3": skewed([stable_id(n) * 2 for n in range(300)], size)}
    elif table == "http":
        columns |= {"dst_port": 80, "method": "GET", "host": skewed(DOMAINS, size), "status": 200}
        columns |= {"uri": "/catalogue/item?id=" + numbers(10**9).cast(pl.String)}
        agents = [f"Mozilla/5.0 (X11; Linux x86_64) Firefox/{n}.0" for n in range(90, 130)]
        columns |= {"user_agent": skewed(agents, size), "response_bytes": amounts(9000)}
    elif table == "auth":
        success = numbers(10) > 0
        columns |= {"dst_port": 22, "service": "ssh", "user": user}
        columns |= {"success": success, "failures": ~success}
    else:
        port = columns["src_port"].cast(pl.String)
        columns |= {"message": "Accepted publickey for " + user + " from " + src + " port " + port}
        columns |= {"host": skewed([f"server{n}" for n in range(200)], size), "program": "sshd"}
    return conform(Table(table), pl.DataFrame(columns))


def moved(finding, flow, number):
    """A finding as if it were of this flow's parties and time."""
    text = finding.model_dump_json(exclude={"records"})
    parties = {finding.sources[0]: flow["src"], finding.targets[0]: flow["dst"]}
    text = re.sub(r"\w+(?:\.\w+)+", lambda word: parties.get(word[0], word[0]), text)
    changes = {
        "id": stable_id(number, finding.id),
        "start": flow["time"],
        "end": flow["time"] + timedelta(minutes=float(RANDOM.lognormal(3, 1.5))),
        "records": [RecordPointer(file=FILE, offset=flow["offset"])],
        "severity": RANDOM.choice(list(Severity), p=[0.05, 0.55, 0.3, 0.09, 0.01]).item(),
    }
    return Finding(**json.loads(text) | changes)


def incidents_of(flows, demo):
    for number, flow in enumerate(flows.iter_rows(named=True)):
        chosen = RANDOM.choice(len(demo.findings), RANDOM.choice([1, 1, 2, 6]), replace=False)
        findings = [moved(demo.findings[at], flow, number) for at in chosen]
        yield Incident(
            id=stable_id(number),
            title=findings[0].title,
            severity=max(each.severity for each in findings),
            start=flow["time"],
            end=max(each.end for each in findings),
            advice=demo.incidents[0].advice,
            stages=list(dict.fromkeys(each.tactic for each in findings if each.tactic)),
            host_names={},
            findings=findings,
        )


def write(folder, events=10_000_000, incidents=10_000):
    with tempfile.TemporaryDirectory() as scratch:
        demo = vedette.scan(write_scenario(Path(scratch)))
    with cases.opened(Path(folder), to_write=True) as case:
        store, flows = EventStore(vedette.Settings().event_memory_bytes, case.events_folder), []
        for batch in range(BATCHES):
            for table, share in SHARES.items():
                rows = rows_of(table, round(events * share / BATCHES), batch)
                store.add(Table(table), rows)
                flows += [rows.sample(incidents // BATCHES, seed=0)] if table == "flow" else []
        digests = Digests(())
        read = Input(path=FILE, format="zeek-tsv", records=events, bytes=0, sha256=digests.whole)
        case.add(store, [read], {FILE: digests})
        case.record(sorted(incidents_of(pl.concat(flows), demo), key=rank))
        case.keep(Account(provenance=demo.provenance))


if __name__ == "__main__":
    write(sys.argv[1])

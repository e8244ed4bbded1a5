"""Runs a folder of Sigma rules through pySigma's SQLite backend, on JSON events from stdin."""

import json
import re
import sqlite3
import sys
import time
from pathlib import Path

from sigma.backends.sqlite import sqliteBackend
from sigma.collection import SigmaCollection

events = [json.loads(line) for line in sys.stdin.buffer]
names = sorted({name for event in events for name in event})
database = sqlite3.connect(":memory:")
database.create_function("regexp", 2, lambda p, text: bool(text and re.search(p, text)))
database.execute(f"create table logs ({', '.join(f'{n} text collate nocase' for n in names)})")
rows = ([event.get(name) for name in names] for event in events)
database.executemany(f"insert into logs values ({', '.join('?' * len(names))})", rows)
queries = {}
for path in sorted(Path(sys.argv[1]).glob("*.yml")):
    rules = SigmaCollection.from_yaml(path.read_text())
    query = sqliteBackend().convert(rules)[0].partition(" WHERE ")[2]
    queries[str(rules.rules[0].id)] = f"select rowid - 1 from logs where {query}"
began, ran, hits = (time.perf_counter(), time.process_time()), [], []
for id, query in queries.items():
    try:
        hits += [(id, row) for (row,) in database.execute(query)]
        ran.append(id)
    except sqlite3.OperationalError as error:
        print(id, error, file=sys.stderr)
print(json.dumps([time.perf_counter() - began[0], time.process_time() - began[1], ran, hits]))

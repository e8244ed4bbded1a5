"""Time whole commands on logs of a million records, beside a bare read by Polars.

python benchmarks/log_speed.py DATA
"""

import sys
from functools import partial
from pathlib import Path

from access_logs import access_log
from auth_log import auth_log
from timing import VEDETTE, WORK, made, table, timed
from zeek_logs import conn_log

ROWS = 1_000_000
BARE = "import sys, polars; polars.{}"
LINES = "read_csv(sys.argv[1], separator='\\1', has_header=False, quote_char=None)"
TSV = (
    "read_csv(sys.argv[1], separator='\\t', comment_prefix='#', has_header=False, null_values='-')"
)


def main(data: Path) -> None:
    zeek = partial(conn_log, data=data, rows=ROWS)
    logs = {
        "Zeek conn.log": (made("conn.log", zeek), TSV),
        "The same as JSON": (
            made("conn.json", partial(zeek, as_json=True)),
            "read_ndjson(sys.argv[1])",
        ),
        "sshd's auth.log": (made("auth.log", partial(auth_log, data=data, rows=ROWS)), LINES),
        "Access log": (made("access.log", partial(access_log, rows=ROWS)), LINES),
    }
    rows = [["", "`scan`", "Records a second", "Times a bare read"]]
    for name, (path, read) in logs.items():
        bare = timed([sys.executable, "-c", BARE.format(read), path])
        scan = timed([VEDETTE, "scan", path])
        rate = f"{round(ROWS / scan.seconds, -3):,.0f}"
        rows.append([name, scan, rate, f"{scan.seconds / bare.seconds:.1f}"])
    print(table(rows))
    flows, baseline = logs["Zeek conn.log"][0], WORK / "site.baseline"
    learn = timed([VEDETTE, "baseline", flows, "-o", baseline])
    judge = timed([VEDETTE, "scan", flows, "--baseline", baseline])
    print(table([["Zeek conn.log", ""], ["`baseline`", learn], ["`scan --baseline`", judge]]))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())

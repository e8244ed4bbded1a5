"""The W3C extended format of IIS, whose `#Fields` line names the columns."""

import re

import polars as pl

from vedette.readers.lines import Lines
from vedette.readers.separated import Layout
from vedette.readers.tally import Tally

# #Fields: date time s-ip cs-method cs-uri-stem cs-uri-query s-port cs-username c-ip …
HEADER = re.compile(rb"^(?:\xef\xbb\xbf)?#Fields:.{0,2000}\bcs-uri", re.I | re.M)
_NAMES = {
    **{"date": "date", "time": "clock", "c-ip": "client", "c-port": "src_port"},
    **{"s-ip": "server", "s-port": "dst_port", "cs-method": "method", "cs-username": "user"},
    **{"cs-uri-stem": "path", "cs-uri": "path", "cs-uri-query": "query"},
    **{"cs-host": "host", "cs(host)": "host", "cs(referer)": "referrer", "cs(cookie)": "cookie"},
    **{"cs(user-agent)": "user_agent", "sc-status": "status", "sc-bytes": "response_bytes"},
    **dict.fromkeys(("x-forwarded-for", "cs(x-forwarded-for)"), "forwarded"),
}


def after(layout: Layout, directive: str) -> Layout:
    name, _, fields = directive.lower().partition(":")
    return Layout(" ", tuple(fields.split())) if name == "#fields" else layout


def parse(layout: Layout, lines: Lines, tally: Tally) -> tuple[pl.DataFrame, Lines]:
    used = {_NAMES[name]: at for at, name in enumerate(layout.fields) if name in _NAMES}
    if not {"date", "clock", "client", "path"} <= used.keys():
        lines.skip("not under a #Fields line with date, time, c-ip and cs-uri-stem", tally)
        return pl.DataFrame(), lines[lines.starts < 0]
    if b"\t" in lines.block[lines.starts[0] : lines.ends[0]]:  # as CloudFront writes it
        layout = Layout("\t", layout.fields)
    rows, lines = layout.split(lines, used, ["-"], tally)
    if not len(lines):
        return rows, lines
    # IIS writes a plus sign for each space in a header.
    spaced = (name for name in ("user_agent", "cookie", "forwarded") if name in used)
    return rows.with_columns(
        *(pl.col(name).str.replace_all("+", " ", literal=True) for name in spaced),
        written=pl.col("date") + "T" + pl.col("clock") + "Z",
    ), lines

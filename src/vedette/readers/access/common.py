"""The common and combined formats of Apache, nginx and Tomcat, with what sites add to them."""

import json
import re

import polars as pl

from vedette.readers.lines import Lines
from vedette.readers.tally import Tally

# 192.0.2.7 - ann [10/Oct/2024:13:55:36 +0200] "GET /a?b=c HTTP/1.1" 200 2326 "-" "curl/8.5"
# A virtual host, a chain of proxies or syslog's header may come first, and anything last.
_LINE = re.compile(
    r'.{1,400}? \[(?:\d\d?/\w{3}/\d{4}:|\d{4}-\d\d-\d\dT)[^\]]{8,30}\] (?:\S+ )?"+.*" \d{3}\b'
)
_SHARE = 0.5  # of lines: errors are often written to the same file
_ADDRESS = r"[0-9.]{7,15}(?::[0-9]+)?|\[?[0-9a-fA-F]*:[0-9a-fA-F.]*:[0-9a-fA-F:.]*(?:\]:[0-9]+)?"
_BEFORE_TIME = (
    r"^(?:.*?: )??(?:(?:(?P<site>[^ ,]*[g-zG-Z_][^ ,]*|[^ ,:]+:[0-9]+|[^ ,]+\.[a-fA-F]+) )?"
    rf"(?P<client>{_ADDRESS})(?P<others>(?:, ?[^ ,]+)*)"
    r"|(?:(?P<named_site>[^ ]+\.[^ ]+) )??(?P<name>[a-zA-Z0-9-]+\.[^ ]+|localhost))"
    r" (?:[^ ]+ )?(?P<user>.*)$"
)
_FORWARDED = r'"((?:[0-9a-fA-F:.]{3,45}|[^"]*,) ?(?:[0-9a-fA-F:.]{3,45})?)"'
# {"log":"192.0.2.7 - - […] \"GET / HTTP/1.1\" 200 2326\n","stream":"stdout","time":"…"}
_DOCKER = re.compile(r'\{\s*"log"\s*:\s*("(?:[^"\\]|\\.)*+")')
_STAND_INS = {"\\\\": "\\x5c", '\\"': "\x1f"}  # so that only the format's own quotes are left


def is_common(lines: list[str]) -> bool:
    lines = [line for line in map(_logged, lines) if line.strip()]
    found = sum(bool(_LINE.match(line[:8192])) for line in lines if line[0] != "{")
    return found > 0 and found >= _SHARE * len(lines)


def _logged(line: str) -> str:
    """What a container wrote, if this is a line of Docker's json-file log."""
    try:
        return str(json.loads(found[1])) if (found := _DOCKER.match(line)) else line
    except ValueError:
        return line


def parse(lines: Lines, tally: Tally) -> tuple[pl.DataFrame, Lines]:
    """Cutting at the quotes is several times quicker than a pattern for the whole line."""
    texts = lines.texts()
    if len(wrapped := texts.str.starts_with("{").arg_true()):
        logged = texts.gather(wrapped).str.json_path_match("$.log").fill_null("")
        texts = texts.clone().scatter(wrapped, logged.str.strip_chars_end("\r\n"))
    if texts.str.starts_with('"').any():
        texts = _unwrapped(texts)
    has_escapes = b"\\" in lines.block
    if has_escapes:
        texts = texts.str.replace_many(_STAND_INS)
    parts = _between_quotes(texts)
    if len(broken := (~parts["outcome"].str.contains("^ [0-9]{3}(?: |$)")).arg_true()):
        parts = _between_quotes(texts.clone().scatter(broken, _mended(texts.gather(broken))))
        has_escapes = True
    if has_escapes:
        parts = parts.with_columns(pl.all().str.replace_all("\x1f", '"', literal=True))
    before = parts["before"].str.splitn(" [", 2).struct.rename_fields(["who", "when"])
    if (is_odd := before.struct["when"].str.contains(" [", literal=True)).any():
        # The client chooses its user name, and may put a time in it: the last one is the server's.
        last = parts["before"].str.extract_groups(r"^(?P<who>.*) \[(?P<when>.*)$")
        before = last.zip_with(is_odd.fill_null(False), before)
    outcome = pl.col("outcome").str.strip_chars_start().str.splitn(" ", 3).struct
    rows = parts.with_columns(before.struct.unnest()).select(
        "who",
        "request",
        "referrer",
        "user_agent",
        written=pl.col("when").str.splitn("]", 2).struct[0],
        status=outcome[0],
        response_bytes=outcome[1],
        forwarded=pl.col("after").str.extract(_FORWARDED),
    )
    rows = rows.join(_parties(rows["who"]), on="who", how="left", maintain_order="left")
    is_whole = (rows["status"].str.len_bytes() == 3).fill_null(False)
    lines[~is_whole.to_numpy()].skip("not a request with its status", tally)
    rows = rows.filter(is_whole).with_columns(forwarded=pl.coalesce("chain", "forwarded"))
    return rows, lines[is_whole.to_numpy()]


def _between_quotes(texts: pl.Series) -> pl.DataFrame:
    names = ["before", "request", "outcome", "referrer", "gap", "user_agent", "after"]
    return texts.str.splitn('"', len(names)).struct.rename_fields(names).struct.unnest()


def _mended(texts: pl.Series) -> pl.Series:
    """Older Tomcats do not escape the quotes in a request, and payloads are full of them."""
    found = texts.str.extract_groups(r'^(.*?\] ")(.*)(" [0-9]{3} .*)$').struct
    return (found[0] + found[1].str.replace_all('"', "\x1f") + found[2]).fill_null(texts)


def _unwrapped(texts: pl.Series) -> pl.Series:
    """A spreadsheet or an export puts a line in quotes, and may double those within."""
    line = pl.col("line")
    inner = line.str.strip_prefix('"').str.strip_suffix('"')
    is_doubled = inner.str.contains('] ""[^ ]')
    inner = (
        pl.when(is_doubled).then(inner.str.replace_all('""', '"', literal=True)).otherwise(inner)
    )
    unwrapped = pl.when(line.str.starts_with('"')).then(inner).otherwise(line)
    return texts.to_frame("line").select(unwrapped).to_series()


def _parties(who: pl.Series) -> pl.DataFrame:
    """Where a chain of addresses stands for the client, its last is the one that was seen."""
    who = who.drop_nulls().unique()
    found = who.str.strip_chars().str.extract_groups(_BEFORE_TIME).struct.unnest()
    chain = pl.when(pl.col("others") != "").then(pl.col("client") + pl.col("others"))
    site = pl.coalesce("site", "named_site")
    return found.with_columns(who).select(
        "who",
        pl.col("user").replace('""', None),
        client=pl.coalesce(chain.str.extract(r"([^ ,]+)$"), "client", "name"),
        chain=chain.str.replace(r", ?[^ ,]+$", ""),
        server=site.str.replace(r":[0-9]+$", ""),
        dst_port=site.str.extract(r":([0-9]+)$"),
    )

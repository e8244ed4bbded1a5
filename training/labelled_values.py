"""The values on which the web model is trained, and those on which it is only measured."""

import json
import lzma
import re
from pathlib import Path
from random import Random

import polars as pl
from synthetic_payloads import COMMAND, KINDS, SQL, TRAVERSAL, XSS, payloads
from synthetic_values import harmless_values

import vedette
from vedette.web import fields
from vedette.web.decoding import decoded

HARMLESS = "harmless"
HTTP_PARAMS, SQL_SET, BROWSING, PROSE, SYNTHETIC = SOURCES = (
    *("HttpParams, training file", "SQL injection set", "RITA's office day"),
    *("VCDB summaries", "synthetic"),
)
_KIND_OF = {"norm": HARMLESS, "xss": XSS, "sqli": SQL, "path-traversal": TRAVERSAL, "cmdi": COMMAND}
_EACH_KIND, _SYNTHETIC_HARMLESS, _SUMMARIES = 9000, 50_000, 4000


def _text(path: Path) -> str:
    return lzma.decompress(path.read_bytes()).decode(errors="replace")


def _frame(values: list[str], kind: str, source: str) -> pl.DataFrame:
    return pl.DataFrame({"value": values}).with_columns(kind=pl.lit(kind), source=pl.lit(source))


def skeleton(value: pl.Expr) -> pl.Expr:
    """What is the same in two copies that differ in case, numbers or spacing."""
    return value.str.to_lowercase().str.replace_all(r"[\s+]", "").str.replace_all("[0-9]+", "0")


def http_params(data: Path, name: str) -> pl.DataFrame:
    rows = pl.read_csv(_text(data / f"web/httpparams/payload_{name}.csv.xz").encode())
    return rows.select(
        value=pl.col("payload").map_elements(decoded, pl.String),
        kind=pl.col("attack_type").replace_strict(_KIND_OF),
        source=pl.lit(HTTP_PARAMS),
    )


def deep_xss(data: Path, name: str) -> list[str]:
    """Its distinct query strings, less the two marks of its scraping that tell the label."""
    lines = _text(data / f"web/deepxss/{name}.csv.xz").splitlines()
    return sorted({line.replace("<br/>", "").replace("&amp;", "&") for line in lines} - {""})


def csic_normal(data: Path) -> list[str]:
    rows = pl.read_csv(
        _text(data / "web/csic2010/csic_database.csv.xz").encode(), infer_schema=False
    )
    query = pl.col("URL").str.extract(r"\?(\S*)")
    normal = rows.filter(classification="0").select(pl.coalesce("content", query))
    return sorted(normal.to_series().drop_nulls().unique())


def _sql_set(data: Path) -> pl.DataFrame:
    """Its harmless rows are whole statements or copies from HttpParams, and so are most attacks.

    Only the attacks that are in neither of HttpParams' files, in any spacing, are used.
    """
    rows = pl.read_csv(_text(data / "web/kaggle-sqli/Modified_SQL_Dataset.csv.xz").encode())
    known = pl.concat([http_params(data, "train"), http_params(data, "test")])

    def bare(name: str) -> pl.Expr:  # its copies have also lost or gained quotes and signs
        return skeleton(pl.col(name)).str.replace_all("[^a-z0-9]", "")

    known_shapes = known.select(bare("value")).to_series().implode()
    own = rows.filter(pl.col("Label") == 1, ~bare("Query").is_in(known_shapes))["Query"]
    tight = own.str.replace_all(" *([()=]) {2}| {2}([()=]) *", "$1$2")
    return _frame([decoded(value) for value in tight], SQL, SQL_SET)


def _browsing(data: Path) -> pl.DataFrame:
    requests = vedette.scan(data / "formats/zeek-rita-office-http-day/http.log.gz").events("http")
    values = {
        field.value
        for column in ("uri", "user_agent")
        for text in requests[column].drop_nulls().unique()
        for field in fields.OF_COLUMN[column](text)
    }
    return _frame(sorted(values), HARMLESS, BROWSING)


def training_values(data: Path) -> pl.DataFrame:
    lines = _text(data / "incidents/vcdb/vcdb.jsonl.xz").splitlines()
    summaries = sorted({json.loads(line).get("summary") or "" for line in lines})
    words = sorted(set(re.findall(r"\b[a-z]{1,10}\b", " ".join(summaries).lower())))
    return pl.concat(
        [
            http_params(data, "train"),
            _sql_set(data),
            _browsing(data),
            _frame(Random(1).sample(summaries, _SUMMARIES), HARMLESS, PROSE),
            _frame(harmless_values(_SYNTHETIC_HARMLESS, words), HARMLESS, SYNTHETIC),
            *(_frame(payloads(kind, _EACH_KIND, words), kind, SYNTHETIC) for kind in KINDS),
        ]
    ).unique(["value", "source"], keep="first", maintain_order=True)

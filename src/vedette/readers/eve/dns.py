"""EVE's DNS events, each query paired with its answer."""

import polars as pl

from vedette.events.store import Sink
from vedette.events.tables import SCHEMAS, Table, conform
from vedette.readers import values
from vedette.readers.summaries.records import turned

_MOST_WAITING = 1 << 16
_PORTS = (53, 5353, 5355)
_EXCHANGE = ("lookup", "turn")
QUERY_TYPES = {
    **{"A": 1, "NS": 2, "CNAME": 5, "SOA": 6, "NULL": 10, "WKS": 11, "PTR": 12, "HINFO": 13},
    **{"MX": 15, "TXT": 16, "SIG": 24, "KEY": 25, "AAAA": 28, "LOC": 29, "SRV": 33, "NAPTR": 35},
    **{"DNAME": 39, "OPT": 41, "DS": 43, "SSHFP": 44, "RRSIG": 46, "NSEC": 47, "DNSKEY": 48},
    **{"NSEC3": 50, "TLSA": 52, "SVCB": 64, "HTTPS": 65, "SPF": 99, "TKEY": 249, "TSIG": 250},
    **{"IXFR": 251, "AXFR": 252, "ANY": 255, "URI": 256, "CAA": 257},
}
RESPONSE_CODES = {
    **{"NOERROR": 0, "FORMERR": 1, "SERVFAIL": 2, "NXDOMAIN": 3, "NOTIMP": 4, "REFUSED": 5},
    **{"YXDOMAIN": 6, "YXRRSET": 7, "NXRRSET": 8, "NOTAUTH": 9, "NOTZONE": 10},
}


class Lookups:
    """Holds a query back until its answer comes or the file ends."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._waiting: list[pl.DataFrame] = []

    def add(self, events: pl.DataFrame) -> None:
        said = pl.concat([*self._waiting, _messages(events)])
        said = said.with_columns(turn=pl.int_range(pl.len()).over("lookup", "is_answer"))
        queries, answers = said.remove("is_answer"), said.filter("is_answer")
        outcomes = answers.select(*_EXCHANGE, "response_code", "answers")
        self._emit(queries.drop("response_code", "answers").join(outcomes, on=_EXCHANGE))
        self._emit(answers.join(queries, on=_EXCHANGE, how="anti"))
        unanswered = queries.join(answers, on=_EXCHANGE, how="anti", maintain_order="left")
        self._emit(unanswered.head(-_MOST_WAITING))
        self._waiting = [unanswered.tail(_MOST_WAITING).drop("turn")]

    def close(self) -> None:
        for queries in self._waiting:
            self._emit(queries)

    def _emit(self, rows: pl.DataFrame) -> None:
        self._sink(Table.DNS, conform(Table.DNS, rows))


def _number(name: pl.Expr, known: dict[str, int]) -> pl.Expr:
    return pl.coalesce(name.replace_strict(known, default=None), values.short(name))


def _messages(events: pl.DataFrame) -> pl.DataFrame:
    is_answer = pl.col("dns.type").is_in(["answer", "response"]).fill_null(False)
    question = pl.col("dns.queries").list.first().struct
    detailed = pl.col("dns.answers").list.eval(pl.element().struct.field("rdata"))
    none = pl.lit([], pl.List(pl.String))
    grouped = pl.concat_list(pl.col(r"^dns\.grouped\..*$").fill_null(none), "dns.rdata")
    answers = pl.coalesce(detailed, grouped).list.drop_nulls()
    # Suricata 7 logs an answer in its query's direction, and 8 in its own.
    from_server, to_server = (pl.col(name).is_in(_PORTS) for name in ("src_port", "dst_port"))
    is_backwards = (
        pl.when(from_server != to_server).then(from_server).otherwise(pl.col("dns.version") == "3")
    )
    rows = events.with_columns(
        id="dns.id",
        is_answer=is_answer,
        query=pl.coalesce("dns.rrname", question.field("rrname")).str.to_lowercase(),
        query_type=_number(pl.coalesce("dns.rrtype", question.field("rrtype")), QUERY_TYPES),
        response_code=pl.when(is_answer).then(_number(pl.col("dns.rcode"), RESPONSE_CODES)),
        answers=pl.when(answers.list.len() > 0).then(answers),
        is_from_server=is_answer & is_backwards,
    ).select(*SCHEMAS[Table.DNS], "id", "is_answer", "is_from_server")
    lookup = pl.concat_str("uid", "src", "src_port", "id", separator=" ", ignore_nulls=True)
    return turned(rows, pl.col("is_from_server")).with_columns(lookup=lookup)

"""The parsers' messages as rows: pairs each request with its reply, and names their fields."""

import base64
import binascii
from collections.abc import Iterator, Sequence

import polars as pl

from vedette.events.store import Sink
from vedette.events.tables import Table, conform
from vedette.readers import kerberos, ntlm
from vedette.readers.capture import columns, fingerprints
from vedette.readers.capture.excerpts.logins import account_in
from vedette.readers.capture.kernels import messages
from vedette.readers.capture.kernels.http import BODY_PIECE, HEADERS_PIECE
from vedette.readers.capture.kernels.index import FlowTable
from vedette.readers.capture.kernels.jit import Numbers
from vedette.readers.capture.kernels.kerberos import AS_REPLY, AS_REQUEST, ERROR
from vedette.readers.distinct import each_distinct

_MOST_WAITING = 1 << 16
_TEXTS = [f"text{number}" for number in range(messages.TEXT_FIELDS)]
_SAID = [*_TEXTS, "code", "detail"]
_EXCHANGE = ["flow", "service", "key"]


class MessageRows:
    """Holds a request back until its reply comes or its flow ends."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._waiting: list[pl.DataFrame] = []

    def add(
        self, out: messages.Output, table: FlowTable, files: Sequence[str], ending: Numbers
    ) -> None:
        frames = self._waiting
        if out.counts["messages"][0]:
            frames = [*frames, _messages(out, table, files)]
        self._waiting = []
        if not frames:
            return
        for (service,), said in pl.concat(frames).partition_by("service", as_dict=True).items():
            if service == messages.HTTP:
                said = self._with_pieces(said, ending)
            elif service not in (messages.DHCP, messages.ICMP_MESSAGE):
                said = self._paired(said, ending)
            for name, rows in _tables(service, said):
                self._sink(name, conform(name, rows))

    def _with_pieces(self, said: pl.DataFrame, ending: Numbers) -> pl.DataFrame:
        """HTTP's exchanges with their `headers` and `body`, which wait while the request does."""
        is_piece = ~pl.col("is_reply") & pl.col("code").is_not_null()
        pieces, said = said.filter(is_piece), self._paired(said.remove(is_piece), ending)
        if pieces.is_empty():
            return said
        self._waiting.append(
            pieces.join(self._waiting[-1], _EXCHANGE, "semi", maintain_order="left")
        )
        for name, code in (("headers", HEADERS_PIECE), ("body", BODY_PIECE)):
            text = pl.col("text0").str.join().str.replace_all(chr(messages.ITEM), "\n").alias(name)
            texts = pieces.filter(code=code).group_by(_EXCHANGE).agg(text)
            said = said.join(texts, _EXCHANGE, "left", maintain_order="left")
        return said

    def _paired(self, said: pl.DataFrame, ending: Numbers) -> pl.DataFrame:
        """A row for each exchange: the request's columns, and the reply's under `reply_`."""
        is_reply, is_request = pl.col("is_reply"), ~pl.col("is_reply")
        goes_on = pl.all_horizontal(pl.col(c).eq_missing(pl.col(c).shift(-1)) for c in _EXCHANGE)
        is_answered = is_request & goes_on & is_reply.shift(-1, fill_value=False)
        may_wait = is_request & ~goes_on & ~pl.col("flow").is_in(pl.Series(ending).implode())
        is_recent = pl.when(may_wait).then("time").rank("ordinal", descending=True) <= _MOST_WAITING
        said = said.sort("flow", "key", maintain_order=True).with_columns(
            is_answered=is_answered, waits=is_recent.fill_null(False)
        )
        self._waiting.append(said.filter("waits").drop("is_answered", "waits"))
        reply = (
            pl.when(is_reply).then(pl.col(_SAID)).when("is_answered").then(pl.col(_SAID).shift(-1))
        )
        return said.with_columns(
            reply.name.prefix("reply_"), pl.when(is_request).then(pl.col(_SAID))
        ).filter(~pl.col("waits") & ~pl.col("is_answered").shift(1, fill_value=False))


def _messages(out: messages.Output, table: FlowTable, files: Sequence[str]) -> pl.DataFrame:
    records = out.messages[: out.counts["messages"][0]]
    texts = pl.read_csv(
        "\t".join(_TEXTS).encode() + b"\n" + out.text[: out.counts["text"][0]].tobytes(),
        separator="\t",
        quote_char=None,
        infer_schema=False,
    )
    clients = records["client"]
    numbers = pl.DataFrame(
        {
            **{name: records[name] for name in ("time", "offset", "service", "is_reply", "key")},
            **{name: pl.Series(records[name]).replace(-1, None) for name in ("code", "detail")},
            "flow": records["uid"],
            "uid": columns.uids(records["uid"]),
            "protocol": columns.protocols(table.flows["protocol"][clients >> 1]),
            **columns.ends(table.sides.take(clients), table.sides.take(clients ^ 1)),
            "file": columns.named(records["file"], files),
        }
    )
    return numbers.hstack(texts)


def _tables(service: int, said: pl.DataFrame) -> Iterator[tuple[Table, pl.DataFrame]]:
    if service == messages.KERBEROS:
        yield from kerberos.tables(_kerberos(said))
        return
    yield _named(service, said)
    if service == messages.HTTP and said["text5"].count():
        offers, status = said.drop_nulls("text5"), pl.col("reply_code")
        yield (
            Table.AUTH,
            ntlm.logins(
                offers.with_columns(
                    user=each_distinct(offers["text5"], _ntlm_user),
                    client="text3",
                    success=status != 401,
                    error=pl.when(status == 401).then(pl.lit("refused")),
                )
            ),
        )


def _kerberos(said: pl.DataFrame) -> pl.DataFrame:
    is_error, number = pl.col("reply_code") == ERROR, pl.col("reply_detail")
    kind = pl.coalesce("code", pl.when(~is_error).then("reply_code"))
    return said.with_columns(
        is_login=kind.is_in([AS_REQUEST, AS_REPLY]),
        user=pl.coalesce("text0", "reply_text0"),
        service=pl.coalesce("text1", "reply_text1"),
        success=~is_error,
        error=pl.when(is_error).then(number.cast(pl.String)),
        cipher=pl.when(~is_error).then(number.cast(pl.String)),
    )


def _named(service: int, said: pl.DataFrame) -> tuple[Table, pl.DataFrame]:
    """The kernel module of each protocol says what its messages' texts and numbers are."""
    if service == messages.DNS:
        return Table.DNS, said.with_columns(
            query=pl.coalesce("text0", "reply_text0").str.to_lowercase(),
            query_type=pl.coalesce("code", "reply_code"),
            response_code=pl.coalesce("reply_detail", "detail"),
            answers=pl.coalesce("reply_text1", "text1").str.split(chr(messages.ITEM)),
        )
    if service == messages.HTTP:
        return Table.HTTP, said.with_columns(
            method="text0",
            uri="text1",
            host="text2",
            user_agent="text3",
            referrer="text4",
            user=each_distinct(said["text5"], _basic_user),
            request_bytes="detail",
            status="reply_code",
            content_type="reply_text0",
            response_bytes="reply_detail",
        )
    if service == messages.TLS:
        return Table.TLS, said.with_columns(
            server_name=pl.col("text0").str.to_lowercase(),
            version=each_distinct(said["reply_code"], fingerprints.version_name),
            ja3=each_distinct(said["text1"], fingerprints.ja3),
            ja4=fingerprints.ja4(said["text1"], said["text2"], said["code"], said["detail"]),
        )
    if service == messages.DHCP:
        return Table.DHCP, said.with_columns(
            address="text0", host_name="text1", mac=columns.macs(said["code"])
        )
    if service == messages.ICMP_MESSAGE:
        return Table.ICMP, said.with_columns(type="src_port", bytes="detail", filler="key")
    return Table.AUTH, said.with_columns(
        pl.col("text0").alias("client" if service == messages.SSH else "user"),
        service=pl.lit(messages.SERVICES[service]),
        success=pl.col("reply_code") == 1,
        failures=pl.col("reply_detail").fill_null(0),
    )


def _basic_user(credentials: str) -> str | None:
    """The name alone. With no password, the name is often a secret key, so it is withheld."""
    if not credentials.lower().startswith("basic"):
        return None
    name, _, password = _token(credentials).partition(b":")
    return name.decode(errors="backslashreplace") if password else "(withheld)"


def _ntlm_user(credentials: str) -> str | None:
    return None if credentials.lower().startswith("basic") else account_in(_token(credentials))


def _token(credentials: str) -> bytes:
    try:
        return base64.b64decode(credentials.partition(" ")[2])
    except binascii.Error:
        return b""

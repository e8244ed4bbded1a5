from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from vedette.detectors.carried_data import TYPE_NAMES, carried_data
from vedette.detectors.detector import (
    COMMAND_AND_CONTROL,
    EXFILTRATION,
    Context,
    Detector,
    threshold,
)
from vedette.detectors.episodes import Episode, commonest, in_episodes, measured
from vedette.detectors.lookups import ending, lookups, shortened
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import count, listing, size
from vedette.results import Finding, Severity

_SENT, _RECEIVED, _ADDRESS = pl.col("sent"), pl.col("received"), pl.col("address")
_IS_NEW, _IS_ENCODED = _SENT > 0, pl.col("is_encoded")
_IS_ROOMY = pl.col("is_roomy") & ~pl.col("is_published")
_DIGEST_SIZES = (26, 32, 40, 52, 64)  # MD5, SHA-1 and SHA-256, in hexadecimal or base 32
_LONGEST = pl.col("longest")
_IS_DIGEST = (_LONGEST.is_in(_DIGEST_SIZES) & (_SENT <= _LONGEST + 8)) | _SENT.is_in(_DIGEST_SIZES)
_TWO_DIGESTS = 80
_FULL_LABEL = 48  # three quarters of what a label can hold
_FEWEST_REPLIES = 5  # a domain may publish a few long keys
_SOME, _MOST = 0.1, 0.5
_WEAK = "many encoded names"
_PUBLIC_RESOLVERS = r"^(?:8\.8\.[48]\.[48]|1\.[01]\.[01]\.[123]|9\.9\.9\.\d+|208\.67\.22[02]\.\d+)$"


@dataclass(frozen=True)
class DnsTunnel(Detector):
    """A host passes data through look-ups under one domain, or straight to one server.

    The data shows as long names, encoded answers, or a stream of fresh names in a record type with
    room for data. Mail policies, service records, blocklists, single digests and names that
    lead to hosts do not count. Many encoded names with no other sign give a low finding.
    Where the data mainly goes out, the tactic is Exfiltration and T1048.003 is added.
    """

    id = "dns-tunnel"
    kind = "dns-tunnel"
    tactic = COMMAND_AND_CONTROL
    techniques = ("T1071.004", "T1572")
    tables = (Table.DNS, Table.FLOW)
    key = ("src", "channel")
    habit = ("source", "target")
    quiet_seconds = 6 * 3600
    harmless = "Security products that send more than a digest by DNS, and are not built in."
    advice = "Block the domain or server, and find the program on the source that asks."

    long_names: float = threshold(
        10, "names with over 64 new bytes", "That is more than any digest or tracking id needs."
    )
    exchanges: float = threshold(
        20,
        "encoded names or answers",
        "Under one domain, in a type such as TXT or NULL. Published records are a handful.",
    )
    download: float = threshold(
        2000, "bytes of encoded answers", "A small script; more than a domain's few keys."
    )
    stream: float = threshold(
        100, "fresh names", "With weaker signs. A large site has a few dozen host names in use."
    )
    upload: float = threshold(
        10_000, "bytes in names", "For exfiltration; a session's own set-up and polls are less."
    )

    def detect(self, events: Events, context: Context) -> Iterator[Finding]:
        least = min(self.long_names, self.exchanges, _FEWEST_REPLIES)
        rows = carried_data(events, least, self.stream)
        if rows.is_empty():
            return
        rows = in_episodes(rows, self.key, self.quiet_seconds)
        signs = self._signs(rows.with_columns(is_visited=False))
        rows = rows.join(signs, "episode", "semi", maintain_order="left")
        if rows.is_empty():
            return
        rows = _with_visits(rows, events)
        rows = rows.join(self._signs(rows), "episode", maintain_order="left")
        # A private zone's channel also holds the source's ordinary look-ups.
        is_telling = _IS_ROOMY | _IS_ENCODED | (_RECEIVED > 0) | pl.col("domain").is_not_null()
        rows = rows.filter(is_telling | ~is_telling.any().over("episode"))
        types = pl.col("query_type")
        for episode in measured(
            _with_direct_servers(rows, events, context),
            self.key,
            domain=pl.first("domain"),
            servers=commonest(pl.col("dst").filter("is_direct")),
            queries=pl.len(),
            names=pl.col("query").n_unique(),
            types=commonest(types.replace_strict(TYPE_NAMES, default=pl.format("type {}", types))),
            bytes_in_names=_SENT.sum(),
            bytes_in_answers=_RECEIVED.sum(),
            samples=pl.col("query")
            .sort_by(_SENT + _RECEIVED, descending=True, maintain_order=True)
            .head(3),
            signs=pl.first("signs"),
        ):
            yield self._told(episode)

    def _signs(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The `signs` of a tunnel, for each episode that has any."""
        is_fresh, is_data, is_poll = pl.col("is_fresh"), pl.col("is_data"), pl.col("is_poll")
        rows = rows.with_columns(is_fresh=_IS_NEW & ~pl.col("is_visited") & ~_names_a_host())
        is_served = pl.col("has_answer") | pl.col("response_code").is_null()
        rows = rows.with_columns(
            is_data=is_fresh & _IS_ENCODED, is_poll=is_fresh & _IS_ROOMY & is_served
        )
        replies = (_RECEIVED > 0).sum()

        def many(holds: pl.Expr, least: float, share: float = 0) -> pl.Expr:
            """So many fresh names, and this share of them."""
            return (is_fresh & holds).sum() >= pl.max_horizontal(least, share * is_fresh.sum())

        def is_uniform(values: pl.Expr) -> pl.Expr:
            return values.unique_counts().max() >= _MOST * values.len()

        is_chunk, is_long = is_data & ~_IS_DIGEST, max(_DIGEST_SIZES) < _SENT
        has_chunks = is_uniform(_LONGEST.filter(is_chunk))
        leads_nowhere = ~pl.col("has_answer") | _ADDRESS.is_in(["0.0.0.0", "::"]).fill_null(False)
        has_verdicts = _ADDRESS.str.starts_with("127.0.").any()
        # An eighth of all IPv4 addresses are such, so random data soon hits them.
        impossible = _ADDRESS.filter(_IS_NEW, ~_IS_DIGEST, "is_no_address").n_unique()
        signs = {
            "long names": many(is_long & _IS_ROOMY, self.long_names)
            | many(is_long & ~pl.col("is_published"), self.long_names, _SOME),
            "encoded answers": (replies >= self.exchanges)
            | ((replies >= _FEWEST_REPLIES) & (_RECEIVED.sum() >= self.download)),
            "a record type that nothing else uses": many(pl.col("is_exotic"), self.exchanges),
            "encoded names": many(is_chunk & _IS_ROOMY, self.exchanges, _SOME)
            | (has_chunks & many(is_chunk & (_LONGEST >= _FULL_LABEL), self.exchanges, _SOME))
            | (has_chunks & many(is_chunk & leads_nowhere, self.stream, _MOST)),
            "text in hexadecimal": many(pl.col("is_hex_text"), self.exchanges, _MOST),
            "polling with fresh names": many(is_poll & ~_IS_DIGEST, self.stream)
            & is_uniform(_SENT.filter(is_poll)),
            "addresses that no host can have": impossible
            >= pl.max_horizontal(self.long_names, _SOME / 2 * _ADDRESS.n_unique()),
            _WEAK: many(is_data & leads_nowhere, self.stream, _MOST) & ~has_verdicts,
        }
        said = (pl.when(holds).then(pl.lit(sign)) for sign, holds in signs.items())
        found = rows.group_by("episode").agg(**{str(at): each for at, each in enumerate(said)})
        listed = pl.concat_list(pl.exclude("episode")).list.drop_nulls()
        return found.select("episode", signs=listed).filter(pl.col("signs").list.len() > 0)

    def _told(self, episode: Episode) -> Finding:
        targets = [*filter(None, [episode["domain"]]), *episode["servers"]] or episode.targets
        sent, received = episode["bytes_in_names"], episode["bytes_in_answers"]
        signs = [sign for sign in episode["signs"] if sign != _WEAK]
        # Polls add up too, but each holds no more than a counter and a session's number.
        is_upload = sent >= max(self.upload, 2 * received, min(_DIGEST_SIZES) * episode["names"])
        where = f" under {episode['domain']}" if episode["domain"] else ""
        where += f" straight to {listing(episode['servers'])}" if episode["servers"] else ""
        reason = (
            f"Sent {count(episode['queries'], 'query', 'queries')} ({listing(episode['types'])})"
            f" for {count(episode['names'], 'name')}{where} in {episode.length}, such as"
            f" {shortened(episode['samples'][0])}. The names held {size(sent)}"
            + (f" and the answers {size(received)}" if received else "")
            + f" as encoded. Signs: {listing(signs or [_WEAK], len(episode['signs']))}."
        )
        did = f"sent {size(sent)} out" if is_upload else "tunnelled"
        return self.finding(
            episode,
            f"{episode.who} {did} through DNS to {targets[0]}",
            reason,
            Severity.MEDIUM if signs else Severity.LOW,
            targets=targets,
            tactic=EXFILTRATION if is_upload else self.tactic,
            techniques=[*self.techniques, *["T1048.003"] * is_upload],
        )


def _names_a_host() -> pl.Expr:
    """Marks the address look-ups under a domain whose names lead to hosts, as a CDN's do.

    Any large domain has some odd names. A tunnel that answers with an address has little else.
    """
    is_plain = ~pl.col("is_roomy")
    is_hosted = _IS_NEW & pl.col("is_hosted")
    is_full = (_SENT > _TWO_DIGESTS) | ((_LONGEST >= _FULL_LABEL) & ~_IS_DIGEST)
    is_full = (is_full & _IS_ENCODED) | pl.col("is_hex_text")
    has_hosts = (is_hosted & ~is_full).sum() > _MOST / 2 * (_IS_NEW & is_plain).sum()
    return is_plain & has_hosts.over("episode")


def _with_visits(rows: pl.DataFrame, events: Events) -> pl.DataFrame:
    """A name was for connecting if its address got a connection for every other name it had."""
    visits = (
        events[Table.FLOW]
        .filter(pl.col("dst_port") != 53, pl.col("dst").is_in(rows["address"].unique().implode()))
        .group_by("src", address="dst")
        .agg(visits=pl.len())
    )
    rows = rows.join(visits.collect(), ["src", "address"], "left", maintain_order="left")
    names = _IS_NEW.sum().over("episode", "address")
    rows = rows.with_columns(is_visited=pl.col("visits").fill_null(0) >= _MOST * names.clip(1))
    return rows.with_columns(pl.col("is_visited").any().over("episode", "query"))


def _with_direct_servers(rows: pl.DataFrame, events: Events, context: Context) -> pl.DataFrame:
    """A server is the tunnel's end if it answers for private names or outside, and nothing else."""
    server = pl.col("dst")
    others = (
        lookups(events)
        .filter(server.is_in(rows["dst"].unique().implode()))
        .select("dst", ending=ending(pl.lit(".") + pl.col("query")))
        .unique()
        .join(rows.lazy().select("dst", "ending"), ["dst", "ending"], "anti")
    )
    is_resolver = server.is_in(others.collect()["dst"].implode())
    is_resolver |= server.str.contains(_PUBLIC_RESOLVERS)
    servers = rows["dst"].drop_nulls().unique()
    is_outside = server.is_in(servers.filter(~context.is_home(servers)).implode())
    is_direct = pl.col("domain").is_null() | (~is_resolver & (is_outside | pl.col("is_private")))
    return rows.with_columns(is_direct=is_direct)

"""What each of the site's hosts did in each window of time, peer by peer."""

from collections.abc import Callable, Iterable
from datetime import timedelta

import polars as pl

from vedette.baseline.measures import IS_ADMIN, Measure, View
from vedette.events.addresses import is_group
from vedette.events.logins import IS_ON_WIRE
from vedette.events.site import Site
from vedette.events.tables import Table

WINDOW = timedelta(minutes=10)
_LONG_NAME = 64  # characters; half of what a tunnel's names have, twice those of most CDNs
_RARE_TYPES = (5, 10, 15, 16, 25, 255)  # CNAME, NULL, MX, TXT, KEY and ANY
_FIRST_EPHEMERAL = 49152

# Rows of `host`, `window`, `kind` and `value` to whether each is new for its host.
Novelty = Callable[[pl.DataFrame], pl.Series]


def window() -> pl.Expr:
    return pl.col("time").dt.truncate(WINDOW)


def hour() -> pl.Expr:
    return pl.col("window").dt.truncate("1h")


def rows_of(site: Site, view: View) -> pl.LazyFrame:
    """The events of a view, with its `host` and `peer`."""
    rows = site.events[view.table].filter(~is_group(pl.col("dst")))
    if view == View.AUTH:  # a server's log shows too little of a client to measure it by
        rows = rows.filter(IS_ON_WIRE)
    if view.table == Table.FLOW:
        # What a host never sent it did not open: an answer to a forged request is one.
        is_unasked = pl.col("src_packets") == 0
        rows = rows.with_columns(
            src=pl.when(is_unasked).then("dst").otherwise("src"),
            dst=pl.when(is_unasked).then("src").otherwise("dst"),
        )
    host, peer = ("dst", "src") if view == View.IN else ("src", "dst")
    return rows.with_columns(host=host, peer=peer, window=window())


class Activity:
    """A frame for each view: sums by `host`, `window` and `peer`, and for flows by service too."""

    def __init__(self, site: Site) -> None:
        flows, *others = pl.collect_all(
            [_flows(site), *(_others(site, view) for view in (View.DNS, View.AUTH, View.ARP))]
        )
        addresses = pl.concat(
            [flows["peer"], *(each["host"] for each in (flows, *others))]
        ).unique()
        ours = addresses.filter(site.is_ours(addresses)).implode()
        flows = flows.with_columns(is_inside=pl.col("peer").is_in(ours))
        inbound = flows.filter("is_inside").rename({"host": "peer", "peer": "host"})
        self.views = {
            view: rows.filter(pl.col("host").is_in(ours))
            for view, rows in zip(View, (flows, inbound, *others), strict=True)
        }

    def facts(self) -> dict[tuple[View, str], pl.DataFrame]:
        """For each flag of novelty, the fact that each row of its view states."""
        service = pl.format("{}/{}", pl.col("port").clip(0, _FIRST_EPHEMERAL), "protocol")
        stated = {
            (View.OUT, "is_new_peer"): ("peer", pl.col("peer")),
            (View.OUT, "is_new_service"): ("service", service),
            (View.OUT, "is_new_use"): (
                "use",
                pl.when(IS_ADMIN).then(pl.format("{} {}", "peer", service)),
            ),
            (View.IN, "is_new_service"): ("served", pl.when(pl.col("served") > 0).then(service)),
        }
        return {
            (view, flag): self.views[view].select("host", "window", kind=pl.lit(kind), value=value)
            for (view, flag), (kind, value) in stated.items()
        }

    def mark(self, is_new: Novelty) -> None:
        for (view, flag), facts in self.facts().items():
            self.views[view] = self.views[view].with_columns(is_new(facts).alias(flag))

    def measured(self, measures: Iterable[Measure]) -> pl.DataFrame:
        """A row for each `host`, `window` and `measure` whose `value` is not zero."""
        measures = list(measures)
        parts = [
            rows.lazy()
            .group_by("host", "window")
            .agg(each.value().cast(pl.Float64) for each in own)
            .unpivot(index=["host", "window"], variable_name="measure")
            .filter(pl.col("value") > 0)
            for view, rows in self.views.items()
            if (own := [each for each in measures if each.view == view])
        ]
        return pl.concat(parts).collect()

    def hours(self) -> pl.DataFrame:
        """Each `host` that acted, the first `hour` that it was in view, and the `hours` of evidence
        from then on. Time asleep counts: that it was quiet then is knowledge too."""
        has_acted = {
            view: pl.col("served") > 0 if view == View.IN else pl.lit(True) for view in View
        }
        seen = pl.concat(
            rows.select("host", hour=hour(), has_acted=has_acted[view])
            for view, rows in self.views.items()
        )
        left = seen.select(pl.col("hour").unique().sort()).with_columns(
            hours=pl.len() - pl.int_range(pl.len())
        )
        hosts = seen.group_by("host").agg(pl.min("hour"), pl.col("has_acted").any())
        return hosts.filter("has_acted").drop("has_acted").join(left, "hour")


def _flows(site: Site) -> pl.LazyFrame:
    is_tcp, history = pl.col("protocol") == "tcp", pl.col("history")
    is_empty = pl.col("src_bytes") + pl.col("dst_bytes") == 0
    return (
        rows_of(site, View.OUT)
        .with_columns(
            port=pl.when(pl.col("protocol") == "icmp").then(0).otherwise("dst_port"),
            failed=is_tcp & is_empty & history.str.contains(r"^[SRr]+$"),
            served=is_tcp & (pl.col("dst_bytes") > 0) & history.str.contains("S", literal=True),
        )
        .group_by("host", "window", "peer", "protocol", "port")
        .agg(pl.sum("failed"), pl.sum("served"), flows=pl.len(), sent=pl.sum("src_bytes"))
    )


def _others(site: Site, view: View) -> pl.LazyFrame:
    query = pl.col("query")
    is_forward = ~query.str.ends_with(".arpa") & query.str.contains(".", literal=True)
    sums = {
        View.DNS: {
            "lookups": pl.len(),
            "unknown": (is_forward & (pl.col("response_code") == 3)).sum(),
            "long": (is_forward & (query.str.len_bytes() >= _LONG_NAME)).sum(),
            "rare": pl.col("query_type").is_in(_RARE_TYPES).sum(),
        },
        View.AUTH: {"failures": pl.col("failures").filter(~pl.col("success")).sum()},
        View.ARP: {"requests": (~pl.col("is_reply")).sum()},
    }
    return rows_of(site, view).group_by("host", "window", "peer").agg(**sums[view])

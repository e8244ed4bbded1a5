"""The measures of what one host did in ten minutes, each with the words that tell it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

import polars as pl

from vedette.events.tables import Table
from vedette.phrases import count, size

# FTP, SSH, Telnet, Kerberos, RPC, SMB, RDP, VNC and WinRM.
ADMIN_PORTS = (21, 22, 23, 88, 135, 139, 445, 3389, 5900, 5985, 5986)
IS_ADMIN = pl.col("port").is_in(ADMIN_PORTS) & (pl.col("protocol") == "tcp")


class View(StrEnum):
    """A kind of activity. `vedette.baseline.activity` gives each one's columns."""

    OUT = "out"
    IN = "in"
    DNS = "dns"
    AUTH = "auth"
    ARP = "arp"

    @property
    def table(self) -> Table:
        return Table.FLOW if self in (View.OUT, View.IN) else Table(self)


def _number(value: float) -> str:
    return f"{value:,.0f}"


@dataclass(frozen=True)
class Measure:
    """Over a view's rows: the sum of `amount`, its most in one, or their distinct values."""

    name: str
    view: View
    floor: float  # less than this is not worth telling, however quiet the host has been
    words: str
    amount: pl.Expr
    is_peak: bool = False
    distinct: str | None = None
    needs_past: bool = False
    shown: Callable[[float], str] = _number

    def value(self) -> pl.Expr:
        if self.distinct:
            return pl.col(self.distinct).filter(self.amount > 0).n_unique().alias(self.name)
        return (self.amount.max() if self.is_peak else self.amount.sum()).alias(self.name)


_flows, _sent, _port = pl.col("flows"), pl.col("sent"), pl.col("port")
_is_inside, _is_new_peer = pl.col("is_inside"), pl.col("is_new_peer")
_is_dns, _is_icmp = _port == 53, pl.col("protocol") == "icmp"
_OUT, _IN = View.OUT, View.IN

# fmt: off
_MEASURES = (
    Measure("connections", _OUT, 300, "opened {} connections", _flows * ~_is_dns),
    Measure("peers", _OUT, 100, "contacted {} hosts", _flows, distinct="peer"),
    Measure("inside_peers", _OUT, 10, "contacted {} hosts of the site", _flows * _is_inside,
            distinct="peer"),
    Measure("ports", _OUT, 20, "tried {} ports", _flows, distinct="port"),
    Measure("failures", _OUT, 30, "failed to connect {} times", pl.col("failed")),
    Measure("repeats", _OUT, 60, "connected to one service {} times", _flows * ~_is_dns,
            is_peak=True),
    Measure("upload", _OUT, 20e6, "sent {}", _sent, shown=size),
    Measure("dns_bytes", _OUT, 30e3, "sent {} of DNS queries", _sent * _is_dns, shown=size),
    Measure("ping_bytes", _OUT, 40e3, "sent {} in ICMP", _sent * _is_icmp, shown=size),
    Measure("new_peers", _OUT, 50, "contacted {} new hosts", _flows * _is_new_peer,
            distinct="peer", needs_past=True),
    Measure("new_repeats", _OUT, 30, "connected to one new host {} times", _flows * _is_new_peer,
            is_peak=True, needs_past=True),
    Measure("new_upload", _OUT, 5e6, "sent {} to one new host", _sent * _is_new_peer,
            is_peak=True, needs_past=True, shown=size),
    Measure("new_service", _OUT, 10, "made {} connections to one host on a port that it never uses",
            _flows * pl.col("is_new_service"), is_peak=True, needs_past=True),
    Measure("new_resolver", _OUT, 5e3, "sent {} of DNS queries to a new server",
            _sent * (_is_dns & _is_new_peer), is_peak=True, needs_past=True, shown=size),
    Measure("new_admin", _OUT, 1, "used a login service of {} for the first time",
            _flows * (IS_ADMIN & pl.col("is_new_use")), distinct="peer", needs_past=True,
            shown=partial(count, noun="host")),
    Measure("visits", _IN, 300, "received {} connections", _flows * ~_is_dns),
    Measure("visitors", _IN, 100, "was contacted by {} hosts", _flows, distinct="peer"),
    Measure("new_server", _IN, 1, "accepted connections on {} for the first time",
            pl.col("served") * pl.col("is_new_service"), distinct="port", needs_past=True,
            shown=partial(count, noun="port")),
    Measure("lookups", View.DNS, 500, "looked up {} names", pl.col("lookups")),
    Measure("unknown_names", View.DNS, 30, "asked {} times for names that do not exist",
            pl.col("unknown")),
    Measure("long_names", View.DNS, 20, "looked up {} very long names", pl.col("long")),
    Measure("rare_types", View.DNS, 20, "made {} look-ups of TXT, NULL or other rare types",
            pl.col("rare")),
    Measure("failed_logins", View.AUTH, 10, "failed {} logins", pl.col("failures")),
    Measure("arp_requests", View.ARP, 15, "asked by ARP for {} addresses", pl.col("requests"),
            distinct="peer"),
)
# fmt: on
MEASURES = {measure.name: measure for measure in _MEASURES}

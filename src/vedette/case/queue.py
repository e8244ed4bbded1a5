"""The queue of incidents: filters, counts and pages."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from ipaddress import ip_network

import polars as pl

from vedette.case.standing import Standings
from vedette.errors import QueryError, SettingsError
from vedette.events.addresses import in_network
from vedette.events.domains import is_under
from vedette.incidents.narrowing import Time, in_utc
from vedette.phrases import listing
from vedette.results import Incident, Severity

STATES = ("open", "real", "false", "suppressed")
ORDERS = ("rank", "newest", "oldest")
MOST_PER_PAGE = 1000


@dataclass(frozen=True)
class Filter:
    """An incident must meet every condition that is given, and one value of each."""

    severities: Collection[str] = ()
    kinds: Collection[str] = ()  # or detectors
    states: Collection[str] = ()  # of STATES; by default, all that are not suppressed
    # An address, network, host name, account, or domain with its subdomains; or several.
    party: str | Collection[str] = ""
    text: str = ""  # words that must all be in its titles, reasons, parties, ids or notes
    since: Time = None
    until: Time = None


@dataclass(frozen=True)
class Queue:
    """A page of the incidents that pass a filter.

    Each count is of what the filter would give if that one condition had just this value.
    """

    incidents: list[Incident]
    total: int
    page: int  # from 1; the last one if a later one was asked for
    pages: int
    severities: dict[str, int]  # the worst first
    kinds: dict[str, int]  # the commonest first
    states: dict[str, int]


def paged(total: int, page: int, size: int) -> tuple[int, int]:
    """The nearest page that there is, and how many there are."""
    if not 1 <= size <= MOST_PER_PAGE:
        raise QueryError(f"a page holds from 1 to {MOST_PER_PAGE:,} rows")
    pages = max(-(-total // size), 1)
    return min(max(page, 1), pages), pages


def passing(
    standings: Standings, filter: Filter, order: str
) -> tuple[list[str], list[dict[str, int]]]:
    """The ids of the incidents that pass, and the counts by severity, kind and state."""
    _check("order", [order], ORDERS)
    names = [severity.value for severity in Severity]
    kinds = _listed(filter.kinds)
    rows = _narrowed(standings, filter).with_columns(
        has_kind=pl.col("kind").is_in(kinds) | pl.col("detector").is_in(kinds) | (not kinds),
        severity=pl.col("incident_severity").replace_strict(
            dict(enumerate(names)), return_dtype=pl.String
        ),
    )
    by_kind = pl.col("has_kind")
    by_severity = pl.col("severity").is_in(_check("severity", filter.severities, names) or names)
    by_state = pl.col("state").is_in(_check("state", filter.states, STATES) or STATES[:-1])

    def counted(column: str, *others: pl.Expr) -> dict[str, int]:
        pairs = rows.filter(*others).select("incident", column).unique()
        counts = pairs.group_by(column).len().sort("len", column, descending=[True, False])
        return dict(counts.iter_rows())

    if order != "rank":
        is_newest = order == "newest"
        time = pl.max("end") if is_newest else pl.min("start")
        rows = rows.sort(time.over("incident"), descending=is_newest, maintain_order=True)
    ids = rows.filter(by_kind, by_severity, by_state)["incident"].unique(maintain_order=True)
    return ids.to_list(), [
        dict.fromkeys(reversed(names), 0) | counted("severity", by_kind, by_state),
        counted("kind", by_severity, by_state),
        dict.fromkeys(STATES, 0) | counted("state", by_kind, by_severity),
    ]


def _narrowed(standings: Standings, filter: Filter) -> pl.DataFrame:
    findings = standings.findings
    state = pl.when("is_suppressed").then(pl.lit("suppressed")).otherwise("verdict")
    states = standings.incidents.select("incident", state=state.fill_null("open"))

    def among(*found: pl.DataFrame) -> pl.Expr:
        return pl.col("incident").is_in(pl.concat(each["incident"] for each in found).implode())

    if wanted := _listed(filter.party):
        parties = findings.select("incident", "parties").explode("parties")
        states = states.filter(among(parties.filter(pl.any_horizontal(map(_is_party, wanted)))))
    for word in filter.text.lower().split():
        noted = pl.col("text").str.to_lowercase().str.contains(word, literal=True)
        told = pl.col("words").str.contains(word, literal=True)
        states = states.filter(among(findings.filter(told), standings.notes.filter(noted)))
    try:
        since, until = in_utc("since", filter.since or None), in_utc("until", filter.until or None)
    except SettingsError as error:
        raise QueryError(str(error)) from None
    if since:
        states = states.filter(among(findings.filter(pl.col("end") >= since)))
    if until:
        states = states.filter(among(findings.filter(pl.col("start") <= until)))
    kept = findings.select("incident", "incident_severity", "kind", "detector", "start", "end")
    return kept.join(states, "incident", maintain_order="left")


def _is_party(party: str) -> pl.Expr:
    parties = pl.col("parties")
    try:
        return in_network(parties, ip_network(party, strict=False))
    except ValueError:
        is_named = is_under(parties, party) if "." in party else parties == party
        return is_named | parties.str.starts_with(f"{party}@")  # an account, with its place


def _listed(given: str | Collection[str]) -> list[str]:
    texts = (each.strip().lower() for each in ([given] if isinstance(given, str) else given))
    return [each for each in texts if each]


def _check(name: str, given: Collection[str], known: Sequence[str]) -> list[str]:
    if unknown := [each for each in _listed(given) if each not in known]:
        raise QueryError(
            f"no {name} is called {unknown[0]}; there are {listing(known, len(known))}"
        )
    return _listed(given)

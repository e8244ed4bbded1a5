"""What each look-up could carry, in its name and in its answer, and for which domain."""

import polars as pl

from vedette.detectors.episodes import of_busy
from vedette.detectors.lookups import ADDRESS, ending, lookups, without_relayed
from vedette.events.domains import is_public, is_under, owned
from vedette.events.store import Events

# These put a file's digest or a whole URL into a name, and some sign their answers. That is a
# tunnel in all but purpose, so only a list can tell. Nobody else can serve names under them.
REPUTATION_SERVICES = (
    "sophosxl.net sophosxl.com mcafee.com trellix.com e5.sk eset.com trendmicro.com"
    " barracudabrts.com senderbase.org spamhaus.net spamhaus.org cymru.com sonicwall.com"
    " webcfs00.com webcfs03.com spameatingmonkey.net surbl.org uribl.com rspamd.com mailshell.net"
    " zvelo.com"
).split()
TYPE_NAMES = {
    **{1: "A", 5: "CNAME", 10: "NULL", 15: "MX", 16: "TXT", 25: "KEY", 28: "AAAA", 33: "SRV"},
    255: "ANY",
}
_ROOMY_TYPES = (5, 15, 16, 33, 255)
# A, NS, SOA, PTR, AAAA and NAPTR; those of DNSSEC and key fingerprints; SVCB, HTTPS, SPF and CAA;
# and those of signed updates and zone transfers.
_EVERYDAY_TYPES = (1, 2, 6, 12, 28, 35, 43, 44, 46, 47, 48, 50, 51, 52, 59, 60, 64, 65, 99, 257)
_HOUSEKEEPING_TYPES = (249, 250, 251, 252)
_QUERY, _TYPE = pl.col("query"), pl.col("query_type")
_IS_ROOMY = ~_TYPE.is_in(_EVERYDAY_TYPES + _HOUSEKEEPING_TYPES).fill_null(True)
_LONG_NAME = 40  # a domain, and more than a host's name before it
# Service records, mail policies and keys, DNSCrypt's certificates, and the addresses that
# blocklists and providers spell out. Base64 has underscores too, hence the full forms.
_HAS_PURPOSE = (
    r"(?:^|\.)_(?:tcp|udp|tls|msdcs|domainkey|dmarc|spf\w*|mta-sts|bimi|acme-challenge)\."
    r"|^_ta-|^2\.dnscrypt-cert\.|^(?:[0-9a-f]\.){32}|^\D{0,12}(?:\d{1,3}[.-]){4}"
)
# A mail policy or key, a proof of ownership, a peer's record, or a mail server's name.
_IS_PUBLISHED = (
    r"(?i)\bv=[a-z]+\d|\bk=rsa|spf2\.0|verif\w+=|^(?:TXT \d+ )?enr(?::|tree)"
    r"|(?:^|[.-])(?:\w*mx\d*|mail\w*|smtp\w*|inbound)[.-]"
)
# A run without separators that mixes letters and digits, or is longer than words get, or holds
# what no host name may.
_ENCODED = r"[^.\s-]{28}|(?:[a-z]+[0-9]+){2}|\\x|[+/=]"
# Multicast, reserved and unassigned space. `0.0.0.0` and `::` just mean no.
_NO_HOSTS_ADDRESS = r"^(?:0\.[1-9]|2(?:2[4-9]|[3-5]\d)\.|[014-9a-e][0-9a-f]{3}:)"
_RUN = r"[^.\s-]{16,}"


def carried_data(events: Events, least: float, many: float) -> pl.DataFrame:
    """The look-ups under each ending with `least` long names or roomy types, or `many` names."""
    rows = lookups(events).filter(~_TYPE.is_in(_HOUSEKEEPING_TYPES).fill_null(False))
    is_long = _QUERY.str.len_bytes() >= _LONG_NAME
    names = rows.group_by("query").agg(roomy=_IS_ROOMY.sum()).with_columns(ending=ending(_QUERY))
    # All sources together first: ordinary traffic repeats its names, so this is the cheaper test.
    is_busy = ((pl.sum("roomy") >= least) | (is_long.sum() >= least) | (pl.len() >= many)).over(
        "ending"
    )
    busy = names.collect().filter(is_busy).remove(_QUERY.str.contains(_HAS_PURPOSE))
    busy = busy.remove(is_under(_QUERY, *REPUTATION_SERVICES)).filter(is_busy)
    if busy.is_empty():
        return pl.DataFrame()
    columns = "time src dst query query_type response_code answers file offset".split()
    found = of_busy(
        rows.select(columns).join(busy.lazy().select("query", "ending"), "query"),
        ["src", "ending"],
        (_IS_ROOMY.sum() >= least)
        | (_QUERY.filter(is_long).n_unique() >= least)
        | (_QUERY.n_unique() >= many),
    )
    if found.is_empty():
        return found
    found = _without_searches(without_relayed(found, events), rows)
    return _with_answers(_with_names(_with_domains(found)))


def _without_searches(rows: pl.DataFrame, asked: pl.LazyFrame) -> pl.DataFrame:
    """Drops a fruitless name that is another of the source's with a search suffix appended."""
    is_fruitless = pl.col("answers").list.len().fill_null(0) == 0
    stems = pl.concat(
        rows.lazy()
        .filter(is_fruitless)
        .select("src", "query", stem=_QUERY.str.replace(rf"(?:\.[^.]+){{{labels}}}$", ""))
        for labels in range(1, 5)
    ).filter(pl.col("stem") != _QUERY)
    searches = stems.join(asked.select("src", stem="query"), ["src", "stem"], "semi")
    return rows.join(searches.collect(), ["src", "query"], "anti")


def _with_domains(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds the public `domain`, if there is one, and `text`, which is what comes before it."""
    # Only a server that is asked directly answers for `data.example.com.office.local`.
    inner = _QUERY.str.extract(r"^(.+\.[^.]+\.(?:com|net|org|info|biz|xyz|top|io|ru|cn|tk))\.")
    rows = rows.with_columns(is_private=~is_public(_QUERY))
    rows = rows.with_columns(name=pl.when("is_private").then(inner).otherwise(_QUERY))
    name, domain = pl.col("name"), pl.col("domain")
    return (
        rows.with_columns(domain=owned(rows["name"]))
        .remove(is_under(name, *REPUTATION_SERVICES).fill_null(False))
        .with_columns(
            channel=pl.coalesce(domain, "dst"),
            text=pl.coalesce(name, _QUERY)
            .str.strip_suffix(pl.coalesce(domain, "ending"))
            .str.strip_suffix("."),
        )
        .filter(pl.col("text") != "")
    )


def _with_names(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds `sent`: the length of a name's labels that the channel has not had before."""
    text, label = pl.col("text"), pl.col("label")
    rows = rows.sort("time", "offset").with_row_index("row")
    sent = (
        rows.lazy()
        .select("row", channel=pl.struct("src", "channel").hash(), label=text.str.split("."))
        .explode("label")
        .filter(pl.struct("channel", label.hash()).is_first_distinct())
        .group_by("row")
        .agg(sent=_size(label).sum(), longest=_size(label).max())
    )
    return rows.join(sent.collect(), "row", "left", maintain_order="left").with_columns(
        pl.col("sent").fill_null(0),
        is_roomy=_IS_ROOMY,
        is_exotic=_IS_ROOMY & ~_TYPE.is_in(_ROOMY_TYPES),
        is_encoded=_is_encoded(text),
        is_hex_text=text.str.contains(r"(?:[2-7][0-9a-f]|0[9ad]){12}")
        & text.str.contains(r"\d[a-f]"),
    )


def _with_answers(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds the first `address` answered, and `received`: the size of a new, encoded answer."""
    answers, each, address = pl.col("answers"), pl.element(), pl.col("address")
    # Zeek puts the type and length before a text, and a note in place of an unknown type.
    said = answers.list.eval(each.str.replace_all(r"^<unknown type.*|\bTXT \d+ ", ""))
    addresses = answers.list.eval(each.filter(each.str.contains(ADDRESS)))

    def holds(texts: pl.Expr, pattern: str) -> pl.Expr:
        return texts.list.eval(each.str.contains(pattern)).list.any().fill_null(False)

    rows = rows.with_columns(
        address=addresses.list.first(),
        reply=said.list.sort().list.join(" "),
        has_answer=(answers.list.len() > 0).fill_null(False),
        is_published=holds(answers, _IS_PUBLISHED),
        is_no_address=holds(addresses, _NO_HOSTS_ADDRESS),
    ).drop("answers")
    reply = pl.col("reply")
    is_reply = address.is_null() & ~pl.col("is_published") & _is_encoded(reply)
    # An address look-up may end at an alias, and a CDN's aliases hold hashes.
    is_reply &= pl.col("is_roomy") | reply.str.contains(r"^\S*[^.\s]{56}\.\S{40,}$")
    is_new = pl.struct("src", "channel", reply.hash()).is_first_distinct()
    is_local = address.str.contains(r"^(?:0\.|127\.|::)").fill_null(False)
    return rows.with_columns(
        received=pl.when(is_reply & is_new).then(_size(reply)).fill_null(0),
        is_hosted=pl.col("has_answer") & ~(pl.col("is_roomy") | is_reply | is_local),
    ).drop("reply")


def _size(text: pl.Expr) -> pl.Expr:
    """In bytes as sent: readers write an unprintable one as four characters."""
    escapes = text.str.count_matches(r"\x", literal=True)
    return text.str.len_bytes().cast(pl.Int64) - 3 * escapes


def _is_encoded(text: pl.Expr) -> pl.Expr:
    runs = text.str.extract_all(_RUN).list.join(" ").str.to_lowercase()
    return runs.str.contains(_ENCODED).fill_null(False)

import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sites import Logs

import vedette
from vedette.case import search
from vedette.case.query import FIELDS, parse, term
from vedette.case.queue import Filter
from vedette.errors import QueryError
from vedette.events.tables import Table

ATTACKER, SERVER = "203.0.113.66", "10.0.0.20"
src, dst, port = pl.col("src"), pl.col("dst"), pl.col("dst_port")


@pytest.fixture(scope="module", params=["from disk", "warm"])
def opened(request, demo_case):
    opened = vedette.Investigation(demo_case)
    if request.param == "warm":
        opened.warm()
    return opened


@pytest.fixture(scope="module")
def result(demo_case):
    return vedette.open_case(demo_case)


def test_the_queue_filters_counts_and_pages(opened, result):
    def kinds(**conditions):
        found = opened.queue(Filter(**conditions))
        return [each.findings[0].kind for each in found.incidents]

    assert opened.queue().incidents == result.incidents
    assert kinds(severities=["critical"]) == kinds(party="WEB-01") == ["scan"]
    assert kinds(party="statsync.example") == kinds(party="203.0.113.0/24") == ["scan"]
    assert kinds(kinds=["syn-flood"]) == kinds(text="SYN packets 10.0.0.25") == ["flood"]
    assert kinds(states=["real"]) == kinds(since="2025-01-01") == kinds(until="2020-01-01") == []
    floods = opened.queue(Filter(kinds=["flood"]))
    assert (floods.severities["medium"], floods.severities["critical"]) == (1, 0)
    assert (floods.kinds["brute-force"], floods.states["open"]) == (2, 1)
    last = opened.queue(order="oldest", size=2, page=9)
    assert (last.page, last.pages, last.total) == (2, 2, 3)
    assert last.incidents == [max(result.incidents, key=lambda each: each.start)]
    for bad in (Filter(severities=["dire"]), Filter(since="soon"), Filter(states=["shut"])):
        with pytest.raises(QueryError):
            opened.queue(bad)


def test_the_events_behind_a_finding_are_its_own(opened, result):
    by_detector = {finding.detector: finding for finding in result.findings}
    for finding in result.findings:
        rows = opened.events_behind(finding).rows.values()
        places = {place for each in rows for place in each.select("file", "offset").rows()}
        assert places >= {(record.file, record.offset) for record in finding.records}
    assert opened.events_behind(by_detector["dns-tunnel"]).totals == {"dns": 240}
    assert opened.events_behind(by_detector["beacon"]).totals == {"flow": 120, "tls": 120}
    sample = result.events_behind(by_detector["syn-flood"], most=10)
    assert (sample.totals, len(sample.rows["flow"])) == ({"flow": 2500}, 10)
    assert sample.rows["flow"].equals(
        opened.events_behind(by_detector["syn-flood"], 10).rows["flow"]
    )


def test_a_host_by_address_or_name(opened, result):
    profile, flows = opened.host(SERVER), result.events("flow")
    assert "web-01" in profile.names and opened.host("Web-01").events == profile.events
    assert profile.events["flow"] == len(flows.filter((src == SERVER) | (dst == SERVER)))
    assert sum(profile.activity.counts) == sum(profile.events.values())
    assert profile.first_seen < profile.last_seen and profile.incident_count == 1
    peer, own = profile.peers[0], flows.filter(src=ATTACKER, dst=SERVER)
    assert (peer.address, peer.flows, peer.received) == (ATTACKER, len(own), own["src_bytes"].sum())
    assert {each.port for each in profile.services_offered} == {22, 80}
    assert profile.logins[0].source == ATTACKER and profile.logins[0].successes == 1
    assert opened.host("10.9.9.9").activity is None


def test_an_account_has_the_incidents_that_name_it_with_its_place(public_data, tmp_path):
    vedette.scan(public_data / "logs/cloudtrail-invictus", case=tmp_path / "cloud")
    assert vedette.Investigation(tmp_path / "cloud").account("bert-jan").incident_count


def test_an_account(add, case):
    line = "2024-05-01T10:00:0{}Z web sshd[7]: {} password for Alice from 10.0.0.9 port 4{} ssh2\n"
    add("".join(line.format(n, "Failed" if n < 3 else "Accepted", n) for n in range(4)))
    (logins,) = vedette.Investigation(case).account("ALICE").logins
    assert (logins.source, logins.successes, logins.failures) == ("10.0.0.9", 1, 3)
    assert vedette.Investigation(case).host("web").events == {"auth": 4, "log": 4}


@pytest.mark.parametrize(
    ("text", "table", "condition"),
    [
        (ATTACKER, "flow", (src == ATTACKER) | (dst == ATTACKER)),
        ("203.0.113[.]66 port:22,80", "flow", (src == ATTACKER) & port.is_in([22, 80])),
        (
            "src:10.0.0.96/27 -dst_port:53",
            "flow",
            src.str.contains(r"^10.0.0.1\d\d$") & (port != 53),
        ),
        (
            "dst_port = 20..25 AND NOT state:rej",
            "flow",
            port.is_between(20, 25) & (pl.col("state") != "REJ"),
        ),
        (
            "dst_bytes>10k or dst_port!=53 service:DNS",
            "flow",
            pl.col("service").eq("dns") & (port != 53),
        ),
        ("-service:*", "flow", pl.col("service").is_null()),
        ("domain:EXAMPLE.net", "dns", pl.col("query").str.ends_with(".example.net")),
        ("domain:ample.net", "dns", pl.lit(False)),
        ("192.0.2.11 in:dns", "dns", pl.col("answers").list.contains("192.0.2.11")),
        ("https://cdn.statsync.example/x", "tls", pl.col("server_name") == "cdn.statsync.example"),
        ('uri:"/item/7" -table:flow', "http", pl.col("uri").str.starts_with("/item/7")),
        ("success:yes", "auth", pl.col("success")),
        ("02-00-0A-00-00-14", "dhcp", pl.col("mac") == "02:00:0a:00:00:14"),
        (
            "since:2024-05-01T12:10+02:00 until:2024-05-01T10:11",
            "flow",
            pl.col("time").dt.minute().is_in([10, 11]),
        ),
        ("time:2024-05-01", "arp", pl.lit(True)),
        ("C:\\Windows OR sekurlsa::pth OR table:arp", "arp", pl.lit(True)),
    ],
)
def test_a_search_finds_what_a_filter_of_the_table_does(opened, result, text, table, condition):
    assert opened.search(text).tables.get(table, 0) == len(result.events(table).filter(condition))


def test_several_words_find_what_each_does_alone(opened):
    def found(text):
        events = opened.search(f"table:dns,tls,http,dhcp {text}", size=1000).events
        return {(each.table, each.fields["offset"]) for each in events}

    everything, (one, two, three) = found(""), map(found, ("statsync", "EXAMPLE", "cdn"))
    assert found("statsync EXAMPLE cdn") == one & two & three != set()
    assert found("statsync OR nothing OR cdn OR port:80") == one | three | found("port:80")
    assert found("-statsync -nothing -cdn example") == two - one - three != set()
    assert found("-example OR cdn OR -statsync") == (everything - (one & two)) | three


def test_a_file_is_found_by_name_or_whole_hash(add, case):
    logs, digest = Logs(), "cafe" + "0" * 28
    logs.add(0, "10.0.0.5", "192.0.2.1", 80, fuid="F1", filename="Setup.exe", md5=digest)
    add(logs)
    search = vedette.Investigation(case).search
    for text in ("name:setup.exe", digest.upper(), f"hash:{digest}", f"md5:{digest.upper()}"):
        assert search(text).tables == {"file": 1}, text
    assert search("cafe").total == 0


def test_a_bare_identifier_finds_its_flow(opened, result):
    for identifier in result.events("flow").filter(service="ssh")["uid", "community_id"].row(0):
        assert opened.search(identifier).tables["flow"] == 1


def test_pages_cover_every_event_once_and_pivots_narrow(opened, result, monkeypatch):
    found = opened.search("-table:flow", size=400)
    events = [e for n in (1, 2, 3) for e in opened.search("-table:flow", size=400, page=n).events]
    assert (
        len({(each.table, each.fields["offset"]) for each in events}) == len(events) == found.total
    )
    assert [each.time for each in events] == sorted(each.time for each in events)
    assert opened.search("-table:flow", newest_first=True).events[0].time == events[-1].time
    for field, ((value, number), *_) in found.pivots.items():
        assert opened.search(f"-table:flow {term(field, value)}").total == number, field
    whole = opened.search("")
    assert whole.total == sum(len(result.events(table)) for table in Table)
    monkeypatch.setattr(search, "MOST_COUNTED", 1000)
    estimated = opened.search("")
    assert estimated.are_pivots_estimated and not whole.are_pivots_estimated
    assert estimated.pivots["dst"][0][1] == pytest.approx(whole.pivots["dst"][0][1], rel=0.05)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("protcol:tcp", "did you mean protocol"),
        ("port:web", "takes a number"),
        ("port:", "needs a value"),
        ('"open', "not closed"),
        ("(a OR b)", "no brackets"),
        ("a OR", "must follow"),
        ("table:flows", "no table"),
        ("since:yesterday", "not like 2024-05-01"),
        ("since:9999-01-01", "not between"),
        ("10.0.0.0/40", "no network"),
        ("user>3", "not a number"),
        ("a " * 33, "32 terms"),
    ],
)
def test_a_search_without_meaning_says_why(text, message):
    with pytest.raises(QueryError, match=message):
        parse(text)


PIECES = [
    *FIELDS,
    *':=<>!-"\\*,./ ([',
    " OR ",
    "10.0.0.1",
    "::1",
    "2024-05-01",
    "..",
    "9" * 30,
    "é",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=6).map("".join))
@example("é*" * 1000)
@example("port:, fe80::/10 \ud800 time:.. state:* table:*")
def test_any_text_is_searched_or_refused(demo_case, text):
    try:
        assert vedette.Investigation(demo_case).search(text, size=1).total >= 0
    except QueryError as error:
        assert str(error)


@given(
    st.text(min_size=1, max_size=8) | st.sampled_from(["a*", "a,b", 'a"\\', "a[.]b", "“a”", "x)"])
)
def test_a_pivots_term_finds_exactly_its_value(value):
    (((check,), *_),) = [[each.checks for each in terms] for terms in parse(term("user", value))]
    users = pl.DataFrame({"user": [value, f"{value}x", f"x{value}"]})
    assert users.filter(check.test(pl.col("user")))["user"].to_list() == [value]

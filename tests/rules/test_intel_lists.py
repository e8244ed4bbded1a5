import gzip
import json
import os
import time
from datetime import UTC, datetime
from ipaddress import ip_address, ip_network

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vedette.errors import RuleError
from vedette.rules.intel import compiling
from vedette.rules.intel.indicators import Seen
from vedette.rules.intel.loading import load_intel

MD5, SHA1, SHA256 = "a1" * 16, "b2" * 20, "c3" * 32
JA4 = "t13d1516h2_8daaf6152771_02713d6af862"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("lists") / "feed"

    def load(content):
        content = json.dumps(content, indent=1) if isinstance(content, dict | list) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_intel(path)

    return load


def entries(intel, *columns):
    rows = intel.entries.collect().sort("line", "key").select(columns or "key")
    return rows.rows() if columns else rows["key"].to_list()


def causes(intel):
    return [(each.line, each.cause) for each in intel.refusals]


WRITTEN = {
    "203.0.113.7": ("203.0.113.7", "address", None),
    "203[.]0[.]113[.]8[:]8080": ("203.0.113.8", "address", 8080),
    "203.000.113.009": ("203.0.113.9", "address", None),
    "2001:DB8:0:0::1": ("2001:db8::1", "address", None),
    "[2001:db8::2]:443": ("2001:db8::2", "address", 443),
    "::ffff:203.0.113.10": ("203.0.113.10", "address", None),
    "198.51.100.0/24": ("198.51.100.0/24", "network", None),
    "192.0.2.0/255.255.255.128": ("192.0.2.0/25", "network", None),
    "192.0.2.128 - 192.0.2.191": ("192.0.2.128/26", "network", None),
    "192.0.2.250/32": ("192.0.2.250", "address", None),
    "2001:db8::9/128": ("2001:db8::9", "address", None),
    "2001:db8::/32": ("2001:db8::/32", "network", None),
    "2001:db8:5::/48": ("2001:db8:5::/48", "network", None),
    "Evil.Example.": ("evil.example", "domain", None),
    "*.wild(dot)example": ("wild.example", "domain", None),
    "||blocked.example^": ("blocked.example", "domain", None),
    "Bücher-straße.example": ("xn--bcher-strae-46a18a.example", "domain", None),
    "hxxps[://]Site[.]example/": ("site.example", "domain", None),
    "hxxp://u:p@A.example:81/Load,1.exe?x=1#top": ("a.example/Load,1.exe?x=1", "URL", None),
    "b.example/é": ("b.example/%C3%A9", "URL", None),
    "203.0.113.11/gate.php": ("203.0.113.11/gate.php", "URL", None),
    MD5.upper(): (MD5, "MD5 or JA3", None),
    f"{SHA1}  dropper.exe": (SHA1, "file hash", None),
    SHA256: (SHA256, "file hash", None),
    JA4: (JA4, "JA4", None),
}


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_a_plain_list_as_people_write_it(load, start, end):
    intel = load(start + end.join(["# Our list", "", *WRITTEN]))
    assert entries(intel, "key", "kind", "port") == list(WRITTEN.values())
    assert (intel.notes, intel.summary.files[0].title) == ([], "Our list")


FEEDS = {
    "hosts": (
        "127.0.0.1\tlocalhost\n::1 ip6-localhost\n0.0.0.0 a.example b.example # adware\n",
        [("a.example", None, "adware"), ("b.example", None, "adware")],
    ),
    "spamhaus": (
        "; DROP, a list of networks\n198.51.100.0/24 ; SBL1\n",
        [("198.51.100.0/24", None, "SBL1")],
    ),
    "dshield": (
        "# top\nStart\tEnd\tNetblock\n198.51.100.0\t198.51.100.255\t24\t9\n",
        [("198.51.100.0/24", None, "9")],
    ),
    "one line": ("192.0.2.1 192.0.2.2", [("192.0.2.1", None, None), ("192.0.2.2", None, None)]),
    "one column": ("IP address\n192.0.2.1\n", [("192.0.2.1", None, None)]),
    "zeek": (
        "#fields\tindicator\tindicator_type\tmeta.source\tmeta.desc\tmeta.url\n"
        "a.example/x\tIntel::URL\tus\tloader\thttp://read.example/more\n"
        "a.zip\tIntel::FILE_NAME\tus\t-\t-\n",
        [("a.example/x", None, "loader")],
    ),
    "threatfox": (
        '####\n# ThreatFox IOCs, by ip, domain #\n# "first_seen_utc","ioc_value","ioc_type",'
        '"threat_type","malware_printable","reference"\n"2024-05-01 10:00:00", "192.0.2.1:443",'
        ' "ip:port", "botnet_cc", "Some, RAT", "https://read.example/1"\n# 1 entry\n',
        [("192.0.2.1", 443, "Some, RAT, botnet_cc")],
    ),
    "feodo": (
        '"first_seen_utc","dst_ip","dst_port","c2_status","malware"\n'
        '"2024-05-01","192.0.2.1","447","online","Bot"\n',
        [("192.0.2.1", 447, "Bot")],
    ),
    "urlhaus": (
        "# id,dateadded,url,host,threat,urlhaus_link\n"
        '"1","2024","http://a.example/x","a.example","download","https://read.example/1"\n',
        [("a.example/x", None, "download")],
    ),
    "bazaar": (
        f'# "sha256_hash","md5_hash","imphash","tags"\n"{SHA256}", "{MD5}", "{"d" * 32}", "n/a"',
        [(MD5, None, None), (SHA256, None, None)],
    ),
    "spreadsheet": (
        'Indicators of May;;\n;;\nType;Value;Notes\nC2;a[.]example;"two\nlines"\n;;\n',
        [("a.example", None, "two lines")],
    ),
    "no header": (
        "2024-05-01,a.example,Used by a bot,http://read.example/x\n"
        "2024-05-01,b.example,Used by a worm,http://read.example/y\n",
        [("a.example", None, "Used by a bot"), ("b.example", None, "Used by a worm")],
    ),
    "json lines": (
        '{"cidr":"198.51.100.0/24","sblid":"SBL1"}\n',
        [("198.51.100.0/24", None, "SBL1")],
    ),
    "json records": (
        {"7": [{"ioc_value": "192.0.2.1:80", "ioc_type": "ip:port", "malware": "Bot"}]},
        [("192.0.2.1", 80, "Bot")],
    ),
    "names on one line": (
        "a.example b[.]example\nc.example#bot\n",
        [("a.example", None, None), ("b.example", None, None), ("c.example", None, None)],
    ),
    "report": (
        "1. `a.example`\nIP: 192.0.2.1\nhttp://b.example/*\nhttp://c.example/x/*\n",
        [("a.example", None, None), ("192.0.2.1", None, None), ("b.example", None, None)],
    ),
    "ad blocker": (
        "news.example##.ad\nnews.example#@#.ad\n@@||news.example^\n||a.example/x.exe^$all\n",
        [("a.example/x.exe", None, None)],
    ),
    "response policy zone": (
        "a.example CNAME .\nours.example CNAME rpz-passthru.\n",
        [("a.example", None, "CNAME .")],
    ),
    "defender": (
        "IndicatorType,IndicatorValue,Action\nDomainName,ours.example,Allowed\n"
        "DomainName,a.example,Block\n",
        [("a.example", None, None)],
    ),
    "misp csv": (
        "type,value,to_ids\ntarget-machine,ours.example,1\ntext,b.example,1\ndomain,a.example,1\n",
        [("a.example", None, None)],
    ),
    "ports": (
        'ip,port\n192.0.2.1,443/tcp\n192.0.2.2,any\n192.0.2.3,"80, 81"\n192.0.2.4,\n',
        [
            *(("192.0.2.1", 443, None), ("192.0.2.2", None, None)),
            *(("192.0.2.3", 80, None), ("192.0.2.3", 81, None), ("192.0.2.4", None, None)),
        ],
    ),
    "honeypot": ("src_ip,dst_port\n192.0.2.1,22\n", [("192.0.2.1", None, None)]),
    "json lists": (
        {"name": "May", "ips": ["192.0.2.1"], "domains": ["a.example"]},
        [("192.0.2.1", None, None), ("a.example", None, None)],
    ),
    "compressed": (gzip.compress(b"a.example\n"), [("a.example", None, None)]),
}


@pytest.mark.parametrize("name", FEEDS)
def test_feeds(load, name):
    content, expected = FEEDS[name]
    assert entries(load(content), "key", "port", "about") == expected


def test_a_table_says_when_an_entry_expires(load):
    intel = load("domain,ExpirationTime\na.example,2024-05-01T10:00:00Z\nb.example,0\n")
    assert entries(intel, "until") == [(datetime(2024, 5, 1, 10, tzinfo=UTC),), (None,)]


def test_a_header_says_whether_32_digits_are_a_ja3_or_a_file(load):
    seen = {Seen.HASH: pl.Series([MD5]), Seen.FINGERPRINT: pl.Series([MD5])}
    for content, expected in {
        f"# ja3_md5,Firstseen,Listingreason\n{MD5},2024,Bot": ["fingerprint"],
        f"md5,note\n{MD5},Bot": ["hash"],
        MD5: ["fingerprint", "hash"],
    }.items():
        assert sorted(load(content).matches(seen)["seen"]) == expected


def test_what_is_left_out_is_counted_with_its_place(load):
    refused = {
        "999.1.1.1": "not understood",
        "a@mail.example": "not understood",
        "dropper.exe": "not understood",
        "192.0.2.1:99999": "not understood",
        "com": "not understood",
        "0.0.0.0": "private or reserved",
        "127.0.0.1": "private or reserved",
        "192.168.0.0/16": "private or reserved",
        "ff02::1": "private or reserved",
        "0.0.0.0/0": "too wide a network",
        "::/0": "too wide a network",
        "co.uk": "public suffix",
        "https://duckdns.org/": "public suffix",
        "d41d8cd98f00b204e9800998ecf8427e": "hash of an empty file",
    }
    intel = load("\n".join(["x.duckdns.org", *refused]))
    assert (intel.loaded, causes(intel)) == ({"domain": 1}, [*enumerate(refused.values(), 2)])
    assert intel.notes[0].startswith("Left out 14 indicators: not understood (5, first at ")
    assert "feed:2)" in intel.notes[0]


def test_a_stray_quote_costs_one_row(load):
    intel = load('"domain","note"\n"a.example","5" disk"\n"b.example","fine"\n')
    assert (entries(intel), causes(intel)) == (["b.example"], [(2, "stray quote")])


@pytest.mark.parametrize(
    ("content", "why"),
    [
        ("", "it is empty"),
        ("# nothing today\n", "it holds no indicator"),
        ("a.example".encode("utf-16"), "save it as UTF-8"),
        ('{"objects": [\n{"id"', "line 2: damaged JSON"),
        ("[" * 100_000, "nested too deeply"),
        ("Dear reader", "not understood"),
    ],
    ids=range(6),
)
def test_no_usable_indicator_is_an_error_that_says_why(load, content, why):
    with pytest.raises(RuleError, match=why):
        load(content)


def indicator(number, pattern, **more):
    return {"type": "indicator", "id": f"indicator--{number}", "pattern": pattern, **more}


def test_stix_patterns_apply_whole_or_not_at_all(load):
    end = "network-traffic:dst_ref"
    patterns = {
        "[ipv4-addr:value = '192.0.2.1' OR ipv4-addr:value ISSUBSET '198.51.100.0/24']": None,
        "[domain-name:value IN ('a.example','b.example')] OR [url:value='c.example/\\'x']": None,
        f"[{end}.type = 'ipv4-addr' AND {end}.value = '192.0.2.2' AND "
        "network-traffic:dst_port = 443]": None,
        f"[file:hashes.MD5 = '{MD5}' AND file:hashes.'SHA-256' = '{SHA256}']": None,
        f"[file:hashes.'SHA-1' = '{SHA1}' AND file:size = 5]": "pattern with AND",
        "[domain-name:value = 'd.example'] AND [ipv4-addr:value = '192.0.2.3']": "pattern with AND",
        "[url:value = 'http://e.example/x'] FOLLOWEDBY [file:size = 1]": "pattern with FOLLOWEDBY",
        f"([file:hashes.MD5='{MD5}']) AND ([file:hashes.SHA1='{SHA1}'])": "pattern with AND",
        "[domain-name:value = 'f.example'] REPEATS 5 TIMES": "pattern with REPEATS",
        "[domain-name:value NOT = 'g.example']": "pattern with NOT =",
        "[domain-name:value LIKE 'h.example']": "pattern with LIKE",
        "[domain-name:value = 'k.example' OR EXISTS file:name]": "pattern with EXISTS",
        "[domain-name:resolves_to_refs[*].value = '192.0.2.4' OR file:x[0] = 1]": "type file",
        "[file:name = 'i.example']": "type file",
        "[domain-name:value = 'j.example'": "damaged pattern",
        "(" * 500: "too large a pattern",
    }
    intel = load({"type": "bundle", "objects": [*map(indicator, range(99), patterns)]})
    assert set(entries(intel, "key", "port")) == {
        *(("192.0.2.1", None), ("198.51.100.0/24", None), ("192.0.2.2", 443), (SHA256, None)),
        *(("a.example", None), ("b.example", None), ("c.example/'x", None)),
        *(("k.example", None), ("192.0.2.4", None)),
    }
    assert [each.cause for each in intel.refusals] == [*filter(None, patterns.values())]
    assert intel.refusals[0][1::3] == (26, "indicator--4")


def test_stix_versions_and_relations(load):
    old, new = {"modified": "2024-01-01T00:00:00Z"}, {"modified": "2024-01-01T00:00:00.5Z"}
    link = {"relationship_type": "indicates", "source_ref": "indicator--2", "target_ref": "m--1"}
    objects = [
        indicator(1, "[domain-name:value = 'a.example']", revoked=True, **new),
        indicator(1, "[domain-name:value = 'a.example']", **old),
        indicator(2, "[domain-name:value = 'b.example']", name="Panel"),
        indicator(3, "rule x {}", pattern_type="yara"),
        indicator(4, "[domain-name:value = 'ours.example']", labels=["benign"]),
        {"type": "domain-name", "id": "domain-name--1", "value": "victim.example"},
        {"type": "malware", "id": "m--1", "name": "Bot"},
        {"type": "relationship", "id": "relationship--1", **link},
    ]
    intel = load({"type": "bundle", "id": "bundle--1", "objects": objects})
    assert entries(intel, "key", "about") == [("b.example", "Bot, Panel")]
    assert [each.cause for each in intel.refusals] == [
        "revoked",
        "type yara",
        "not meant for detection",
    ]


def test_misp_events(load):
    def attribute(type, value, **more):
        return {"type": type, "value": value, "to_ids": True, **more}

    event = {
        "info": "A campaign",
        "Attribute": [
            attribute("ip-dst|port", "192.0.2.1|8443", comment="panel"),
            attribute("domain|ip", "a.example|192.0.2.2"),
            attribute("filename|sha1", f"a|b.zip|{SHA1}"),
            attribute("ja3-fingerprint-md5", MD5),
            attribute("domain", "victim.example", to_ids=False),
            attribute("domain", "gone.example", deleted=True),
            attribute("imphash", "d" * 32),
        ],
        "Object": [
            {
                "name": "ip-port",
                "Attribute": [
                    attribute("ip-dst", "192.0.2.3", object_relation="ip"),
                    attribute("port", "81", object_relation="dst-port", to_ids=False),
                ],
            }
        ],
    }
    intel = load({"response": [{"Event": event}]})
    assert entries(intel, "key", "kind", "port") == [
        *(("192.0.2.1", "address", 8443), ("192.0.2.2", "address", None)),
        *(("a.example", "domain", None), (SHA1, "file hash", None), (MD5, "JA3", None)),
        ("192.0.2.3", "address", 81),
    ]
    assert entries(intel, "about")[0] == ("A campaign, panel",)
    assert [each.cause for each in intel.refusals] == ["not meant for detection", "type imphash"]


@settings(max_examples=15)
@given(st.lists(st.tuples(st.ip_addresses(), st.integers(0, 16)), min_size=1, max_size=8))
def test_networks_hold_what_the_standard_library_says(load, drawn):
    drawn = [(a, bits) for a, bits in drawn if not getattr(a, "ipv4_mapped", None)]
    listed = [ip_network((a, a.max_prefixlen - bits), strict=False) for a, bits in drawn]
    intel = load("\n".join(["192.0.2.77/25", *map(str, listed)]))
    edges = {int(n[0]) + step for n in listed for step in (-1, 0, n.num_addresses - 1)}
    seen = [ip_address(edge) for edge in edges | {0xC0000201} if edge > 0]
    found = intel.matches({Seen.ADDRESS: pl.Series(map(str, seen))})
    assert set(found.select("value", "key").rows()) == {
        (str(a), key) for a in seen for key in entries(intel) if a in ip_network(key, strict=False)
    }


PIECES = [
    *'\n\n\t ,;|"#[]{}:/-',
    "a.example",
    "192.0.2.1",
    "url",
    "ip",
    "type",
    "é",
    "0.0.0.0",
    MD5,
]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_loads_or_is_refused_in_words(load, text):
    try:
        assert sum(load(text).loaded.values()) > 0
    except RuleError as error:
        assert "feed" in str(error)


def test_compiled_lists_are_kept_until_a_file_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("VEDETTE_CACHE_DIR", str(cache := tmp_path / "cache"))
    path = tmp_path / "feed"
    padding = "".join(f"name-{n}.example\n" for n in range(5000))

    def written(first):
        path.write_text(f"{first}\n198.51.100.0/24\nwhat\n{padding}")
        os.utime(path, (0, 0))  # as a download that keeps the server's time does
        time.sleep(0.03)
        return load_intel(path)

    fresh = written("a.example")
    with monkeypatch.context() as patch:
        patch.delattr(compiling, "compiled")
        kept = load_intel(path)
    assert entries(written("b.example"))[0] == "b.example"
    assert len(list(cache.glob("*/*"))) == 4
    assert (entries(kept), kept.refusals) == (entries(fresh), fresh.refusals)
    assert (kept.summary, kept.networks.rows()) == (fresh.summary, fresh.networks.rows())
    next(cache.glob("*/*-entries")).write_bytes(b"damaged")
    assert entries(load_intel(path))[0] == "b.example"

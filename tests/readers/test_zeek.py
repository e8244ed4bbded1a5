import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vedette.errors import InputError

ENDS = {
    **{"ts": 1714557600.25, "uid": "C1"},
    **{"id.orig_h": "10.0.0.5", "id.orig_p": 40000, "id.resp_h": "2001:db8::7", "id.resp_p": 443},
}
CONN = ENDS | {
    **{"proto": "tcp", "service": "ssl", "duration": 1.5, "orig_bytes": 100, "resp_bytes": 200},
    **{"conn_state": "SF", "history": "ShADadFf", "orig_pkts": 5, "orig_ip_bytes": 300},
    **{"resp_pkts": 4, "resp_ip_bytes": 360},
}
DNS = ENDS | {"proto": "udp", "query": "A.example", "qtype": 1, "rcode": 0, "answers": ["b", "c"]}
COLUMNS = [
    "time",
    "src",
    "dst",
    "dst_port",
    "service",
    "duration",
    "state",
    "src_bytes",
    "dst_packets",
]
WHEN = datetime(2024, 5, 1, 10, 0, 0, 250_000, UTC)
FLOW = (WHEN, "10.0.0.5", "2001:db8::7", 443, "tls", 1.5, "SF", 100, 4)


def cell(value):
    return ",".join(value) if isinstance(value, list) else str(value)


def tsv(*records, separator="\t"):
    escaped = "".join(f"\\x{ord(letter):02x}" for letter in separator)
    rows = [["#fields", *records[0]], *(map(cell, record.values()) for record in records)]
    return f"#separator {escaped}\n" + "".join(separator.join(row) + "\n" for row in rows)


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def bare(separator, quote=""):
    rows = [CONN, map(cell, CONN.values())]
    return "".join(separator.join(quote + v + quote for v in row) + "\r\n" for row in rows)


SPELLINGS = {
    "tsv": tsv(CONN),
    "json": jsonl(CONN),
    "own separator": tsv(CONN, separator="|"),
    "long separator": tsv(CONN, separator="::|"),
    "underscores": jsonl({key.replace(".", "_"): value for key, value in CONN.items()}),
    "iso time": jsonl(CONN | {"ts": "2024-05-01T10:00:00.250000Z"}),
    "iso time with a zone": tsv(CONN | {"ts": "2024-05-01T12:00:00.25+0200"}),
    "time with a space": tsv(CONN | {"ts": "2024-05-01 10:00:00.25"}),
    "milliseconds": jsonl(CONN | {"ts": 1714557600250}),
    "extra and reordered columns": tsv({"label": "x"} | dict(reversed(CONN.items()))),
    "capitals": tsv({key.upper(): cell(value).upper() for key, value in CONN.items()}),
    "windows": "\ufeff" + tsv(CONN).replace("\n", "\r\n"),
    "empty rows": tsv(CONN).replace("\n", "\n\n\t\t\t\n"),
    "no last newline": tsv(CONN).rstrip(),
    "zeek-cut": bare("\t"),
    "spreadsheet": bare(",", '"'),
    "spaces after commas": bare(", "),
    "semicolons": bare(";").replace("1.5", "1,5"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_flow(scan, name):
    result = scan(SPELLINGS[name])
    assert result.events("flow").select(COLUMNS).rows() == [FLOW]
    assert result.inputs[0].skipped == 0


def test_a_title_above_the_header_is_accounted_for(scan):
    result = scan("Connections, May\n" + tsv(CONN))
    assert result.events("flow").select(COLUMNS).rows() == [FLOW]
    assert result.inputs[0].problem.startswith("line 1:")


@given(st.integers(1, 300))
def test_concatenated_logs_in_chunks_of_any_size(scan, chunk_bytes):
    weird = ENDS | {"name": "bad_checksum"}
    text = (
        tsv(CONN, CONN)
        + tsv(DNS)
        + "#close\tx\n"
        + jsonl(DNS, weird, CONN)
        + tsv(weird)
        + tsv(CONN)
    )
    result = scan(text, chunk_bytes=chunk_bytes)
    flows = result.events("flow")
    assert flows.select(COLUMNS).rows() == [FLOW] * 4
    assert [each.reason for each in result.passed_over] == ["2 records of kinds that are not used"]
    assert all(text[offset:].startswith(("1714", '{"ts"')) for offset in flows["offset"])
    assert result.events("dns").select("query", "answers").rows() == [("a.example", ["b", "c"])] * 2


@pytest.mark.parametrize(("write", "line"), [(tsv, 5), (jsonl, 3)])
def test_a_half_written_last_line_is_skipped(scan, write, line):
    (account,) = scan(write(CONN, CONN, CONN)[:-40]).inputs
    assert (account.records, account.skipped) == (2, 1)
    assert account.problem.startswith(f"line {line}:")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"ts": "01/02/2024"}, "ts is '01/02/2024', not seconds since 1970 or an ISO 8601 time"),
        ({"id.orig_h": "10.0.0.256"}, "id.orig_h is '10.0.0.256', not an address"),
        ({"id.resp_p": 70000}, "id.resp_p is '70000', not a port"),
    ],
)
def test_a_bad_record_is_skipped_with_its_cause(scan, fault, message):
    (account,) = scan(jsonl(CONN, CONN | fault, CONN)).inputs
    assert (account.records, account.skipped, account.problem) == (2, 1, f"line 2: {message}")


@pytest.mark.parametrize(
    "line", ["x" * (3 << 20), '{"a":' + "[" * 5000 + "]" * 5000 + "}"], ids=len
)
def test_endless_and_deep_lines_are_skipped(scan, line):
    (account,) = scan(jsonl(CONN) + line + "\n" + jsonl(CONN), chunk_bytes=1 << 16).inputs
    assert (account.records, account.skipped) == (2, 1)


def test_a_record_that_quotes_field_names_is_no_header(scan):
    sly = CONN | {"uid": "ts", "service": "id.orig_h"}
    assert scan(tsv(sly, CONN)).inputs[0].records == 2


def test_absurd_byte_counts_are_capped(scan):
    flows = scan(tsv(CONN | {"orig_bytes": 4_294_967_000, "resp_bytes": "-"})).events("flow")
    assert flows.select("src_bytes", "dst_bytes").rows() == [(300, 0)]


def test_missing_counts_are_the_least_that_the_state_proves(scan):
    flows = scan(tsv(ENDS | {"proto": "tcp", "conn_state": "REJ"})).events("flow")
    assert flows.select("history", "src_packets", "dst_packets").rows() == [("Sr", 1, 1)]


def test_a_broadcast_address_is_never_the_source(scan):
    turned = CONN | {"id.orig_h": "255.255.255.255", "id.resp_h": "10.0.0.1", "proto": "udp"}
    flows = scan(tsv(turned | {"history": "^d", "orig_pkts": 0})).events("flow")
    assert flows.select("src", "dst", "src_packets").rows() == [("10.0.0.1", "255.255.255.255", 4)]


def test_the_other_logs(scan):
    result = scan(
        jsonl(
            ENDS | {"method": "GET", "uri": "/", "status_code": 200, "request_body_len": 0},
            ENDS | {"server_name": "a.example", "version": "TLSv13", "established": True},
            ENDS | {"auth_success": True, "auth_attempts": 3, "version": 2},
            ENDS | {"ts": 1714557601, "user": "ada", "command": "PASS", "reply_code": 530},
            {"ts": 1, "uids": ["C1"], "mac": "02:00:00:00:00:01", "host_name": "pc"},
            ENDS | {"method": "INVITE", "uri": "sip:a", "call_id": "1", "request_body_len": 0},
        )
    )
    assert result.events("http").select("method", "status").rows() == [("GET", 200)]
    assert result.events("tls").select("server_name", "version").rows() == [("a.example", "TLSv13")]
    assert result.events("auth").select("service", "success", "failures").rows() == [
        ("ssh", True, 2),
        ("ftp", False, 1),
    ]
    assert result.events("dhcp")["host_name"].to_list() == ["pc"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps([CONN], indent=2), "one object a line"),
        (tsv(CONN).encode("utf-16"), "UTF-16"),
        (tsv(CONN).splitlines()[-1], "without its #fields line"),
        (tsv(CONN).replace("\n", "\r"), "carriage return"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(scan, content, cause):
    with pytest.raises(InputError, match=cause):
        scan(content)


@given(st.data(), st.sampled_from([tsv, jsonl]))
def test_damage_to_one_line_spares_the_others(scan, data, write):
    line = write(CONN).encode().splitlines()[-1]
    at = data.draw(st.integers(1, len(line)))
    damaged = (
        line[:at] + data.draw(st.binary(max_size=8)) + line[at + data.draw(st.integers(0, 9)) :]
    )
    result = scan(write(CONN).encode() + damaged + b"\n" + line + b"\n")
    assert result.events("flow").select(COLUMNS).rows().count(FLOW) >= 2

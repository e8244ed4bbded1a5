import struct
from ipaddress import ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st
from summaries import (
    FIELDS,
    NOW,
    UPTIME,
    Half,
    a_set,
    ipfix_message,
    record,
    specifiers,
    template,
    v5_message,
    v9_message,
)

import vedette
from vedette.demo import packets
from vedette.readers.netflow import collector
from vedette.readers.netflow.templates import _ELEMENTS

DATA = a_set(256, record(Half(packets=3, size=120)))
SWAPPED = [FIELDS[1], FIELDS[0], *FIELDS[2:]]
SOUND = v9_message(template(0), DATA)


def sent(exporter, message):
    return packets.udp(exporter, 50000, "10.9.9.9", 7777, message)


def tcp_flows(result, *columns):
    return result.events("flow").filter(protocol="tcp").select(columns).sort(columns).rows()


def test_templates_belong_to_an_exporter_and_a_source_id(scan):
    result = scan(
        [
            sent("10.1.1.1", v9_message(template(0))),
            sent("10.1.1.2", v9_message(template(0, SWAPPED))),
            *(sent(f"10.1.1.{n}", v9_message(DATA)) for n in (1, 2, 3)),
            sent("10.1.1.1", v9_message(DATA, source_id=1)),
        ]
    )
    assert tcp_flows(result, "src") == [("10.0.0.5",), ("10.0.0.9",)]
    assert "2 records read, 2 skipped" in result.notes[0]
    assert "whose template, 256, is not in the evidence" in result.notes[0]
    assert result.inputs[0].records == 6


def test_exports_can_be_left_unread_and_look_alikes_are(scan):
    assert not tcp_flows(scan([sent("10.1.1.1", SOUND)], captured_exports=False), "src")
    assert scan([sent("10.1.1.1", SOUND + b"more")]).notes == []


def test_a_file_borrows_a_template_only_if_the_others_agree(tmp_path):
    (tmp_path / "a").write_bytes(v9_message(DATA))
    (tmp_path / "b").write_bytes(v9_message(template(0)))
    assert vedette.flows(tmp_path)["src"].to_list() == ["10.0.0.5"]
    (tmp_path / "c").write_bytes(v9_message(template(0, SWAPPED)))
    with pytest.raises(vedette.VedetteError, match="differs between files"):
        vedette.flows(tmp_path)


def test_a_template_that_is_sent_anew_applies_from_there(scan):
    result = scan(SOUND + v9_message(template(0, SWAPPED), DATA))
    assert tcp_flows(result, "src") == [("10.0.0.5",), ("10.0.0.9",)]


OPTIONS = a_set(1, struct.pack(">HHH", 257, 4, 4) + specifiers([(1, 4), (34, 4)]))


@pytest.mark.parametrize(
    "export",
    [
        v5_message([Half(packets=3, size=120)], sampling=0x4000 | 100),
        v9_message(OPTIONS, a_set(257, struct.pack(">II", 0, 100))) + SOUND,
        ipfix_message(template(2, [*FIELDS, (305, 1), (306, 1)]), a_set(256, DATA[4:] + b"\1c")),
    ],
    ids=["header", "options", "record"],
)
def test_sampled_counts_are_scaled(scan, export):
    result = scan(export)
    assert tcp_flows(result, "src_packets", "src_ip_bytes") == [(201, 8040)]
    assert "sampled" in result.notes[0]


def test_one_sampled_syn_is_no_flood(scan):
    assert scan(v5_message([Half()], sampling=8192)).incidents == []


def test_uptime_wraps(scan):
    before_the_wrap = NOW - UPTIME / 1000 - 5
    ((time,),) = tcp_flows(scan(v5_message([Half(start=before_the_wrap)])), "time")
    assert time.timestamp() == before_the_wrap


def test_ipfix_with_ipv6_two_ways_ntp_times_and_variable_fields(scan):
    reverse = [(0x8000 | element, 1, 29305) for element in (1, 2, 6)]
    fields = [(27, 16), (82, 0xFFFF), (28, 16), (0x8001, 1, 9), *FIELDS[2:8], (156, 8), *reverse]

    def one(port, name):
        src, dst = (ip_address(text).packed for text in ("2001:db8::5", "2001:db8::9"))
        start = struct.pack(">II", NOW + 2_208_988_800, 1 << 31)
        return src + name + dst + b"x" + record(Half(dst_port=port))[8:22] + start + b"<\1\x14"

    body = one(1, b"\2ab") + one(2, b"\xff\1\0" + bytes(256)) + bytes(3)
    result = scan(ipfix_message(template(2, fields), a_set(256, body)))
    assert tcp_flows(result, "src", "dst_port", "state", "dst_ip_bytes") == [
        ("2001:db8::5", port, "REJ", 60) for port in (1, 2)
    ]
    assert result.events("flow")["time"][0].timestamp() == NOW + 0.5


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (b"garbage", "a message that is damaged or cut short"),
        (v9_message(template(0, [(8, 0)], 300)), "a template for records of no length"),
        (v9_message(template(0, [(1, 1)] * 600, 300)), "too many fields"),
        (v9_message(template(0, [(1, 0xFFFF)] * 99, 300)), "too many fields of variable length"),
        (v9_message(a_set(0, struct.pack(">HH", 300, 9))), "a template that is cut short"),
        (v9_message(a_set(256, b"abc")), "shorter than its template's record"),
    ],
    ids=range(6),
)
def test_damage_is_counted_and_reading_goes_on(scan, damage, problem):
    (account,) = scan(SOUND + damage + SOUND).inputs
    assert (account.format, account.records, account.skipped) == ("netflow", 2, 1)
    assert account.problem.startswith(f"byte {len(SOUND)}: ") and problem in account.problem


def test_templates_and_waiting_sets_are_bounded(scan, monkeypatch):
    monkeypatch.setattr(collector, "MOST_TEMPLATES", 2)
    monkeypatch.setattr(collector, "MOST_WAITING_BYTES", 1)
    others = (template(0, id=id) for id in (300, 301))
    (account,) = scan(SOUND + v9_message(*others, DATA, DATA, DATA, template(0))).inputs
    assert (account.records, account.skipped) == (2, 2)
    assert "too many sets are waiting" in account.problem


@given(
    fields=st.lists(
        st.tuples(st.sampled_from(sorted(_ELEMENTS)), st.sampled_from([0, 1, 4, 8, 16, 0xFFFF]))
    ),
    body=st.binary(min_size=200, max_size=300),
)
def test_any_template_with_any_data_gives_sane_flows(scan, fields, body):
    forged = ipfix_message(template(2, [*FIELDS[:2], *fields]), a_set(256, body))
    flows = scan(SOUND + forged).events("flow")
    assert len(flows)
    assert all(flows[name].min() >= 0 for name in ("duration", "src_packets", "dst_bytes"))


def test_an_ipfix_file_may_open_with_an_empty_message(scan):
    result = scan(ipfix_message() + ipfix_message(template(2), DATA) + ipfix_message())
    assert (result.inputs[0].records, result.inputs[0].problem) == (1, None)

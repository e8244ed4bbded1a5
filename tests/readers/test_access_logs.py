import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from visits import line

import vedette

TIME = datetime(2024, 10, 10, 11, 55, 36, tzinfo=UTC)
COMMON = '192.0.2.7 - ann [10/Oct/2024:13:55:36 +0200] "GET /a?b=c HTTP/1.1" 404 23'
COMBINED = f'{COMMON} "http://r.example/" "Fox 1.0"'
IIS = (
    "#Software: Microsoft Internet Information Services 10.0\r\n#Fields: date time s-ip cs-method"
    " cs-uri-stem cs-uri-query s-port cs-username c-ip cs(User-Agent) cs(Referer) sc-status\r\n"
    "2024-10-10 11:55:36 10.0.0.8 GET /a b=c 443 ann 192.0.2.7 Fox+1.0 - 404\r\n"
)
NGINX = {
    **{"time_local": "10/Oct/2024:13:55:36 +0200", "remote_addr": "192.0.2.7", "status": "404"},
    **{"request": "GET /a?b=c HTTP/1.1", "http_user_agent": "Fox 1.0", "remote_user": ""},
}
CADDY = {
    **{"ts": TIME.timestamp(), "msg": "handled request", "status": 404, "size": 23},
    "request": {
        **{"remote_ip": "192.0.2.7", "method": "GET", "uri": "/a?b=c"},
        "headers": {"User-Agent": ["Fox 1.0"]},
    },
}
TRAEFIK = {
    **{"StartUTC": "2024-10-10T11:55:36Z", "ClientHost": "192.0.2.7", "DownstreamStatus": 404},
    **{"RequestMethod": "GET", "RequestPath": "/a?b=c", "request_User-Agent": "Fox 1.0"},
}
APACHE = {
    **{"time": "2024-10-10T11:55:36.000Z", "remoteIP": "192.0.2.7", "request": "/a"},
    **{"query": "?b=c", "method": "GET", "status": "404", "userAgent": "Fox 1.0"},
}
LOGS = {
    "common": (COMMON, {"user": "ann", "response_bytes": 23, "user_agent": None}),
    "combined": (COMBINED, {"referrer": "http://r.example/", "dst": "web-server"}),
    "virtual host": (f"shop.example:443 {COMBINED}", {"dst": "shop.example", "dst_port": 443}),
    "server's address": (f"10.0.0.8:80 {COMBINED}", {"dst": "10.0.0.8", "dst_port": 80}),
    "extra fields": (f'{COMBINED} "203.0.113.5" rt=0.004', {"user_agent": "Fox 1.0"}),
    "wrapped": (f'"{COMBINED}"\r\n', {"user_agent": "Fox 1.0"}),
    "as a CSV field": ('"' + COMBINED.replace('"', '""') + '"', {"user_agent": "Fox 1.0"}),
    "through syslog": (f"Oct 10 13:55:36 web1 nginx[7]: {COMBINED}", {"user": "ann"}),
    "ISO time": (COMBINED.replace("10/Oct/2024:13:55:36 ", "2024-10-10T13:55:36"), {}),
    "IPv6": (COMMON.replace("192.0.2.7", "2001:DB8:0::7"), {"src": "2001:db8::7"}),
    "mapped": (COMMON.replace("192.0.2.7", "::ffff:192.0.2.7"), {}),
    "looked up": (COMMON.replace("192.0.2.7", "pc.isp.example"), {"src": "pc.isp.example"}),
    "escapes": (COMBINED.replace("b=c", r"b=\" 200 \\"), {"uri": r'/a?b=" 200 \x5c'}),
    "bare quotes": (COMBINED.replace("b=c", 'b="><i>"'), {"uri": '/a?b="><i>"'}),
    "another format's field": (COMMON.replace("b=c", "id.orig_h"), {"uri": "/a?id.orig_h"}),
    "forged time": (COMMON.replace("ann", "x [01/Jan/2001:00:00:00 +0000]"), {}),
    "forged client": (COMMON.replace("ann", "x: 10.9.9.9 - y"), {}),
    "forged by name": (
        COMMON.replace("192.0.2.7 - ann", "pc.isp.example - x: 10.9.9.9 - y"),
        {"src": "pc.isp.example"},
    ),
    "IIS": (IIS, {"dst": "10.0.0.8", "dst_port": 443, "user_agent": "Fox 1.0", "user": "ann"}),
    **{
        name: (json.dumps(record), {"user_agent": "Fox 1.0", "user": None})
        for name, record in zip(
            ("nginx", "Caddy", "Traefik", "Apache"), (NGINX, CADDY, TRAEFIK, APACHE), strict=True
        )
    },
}


@pytest.mark.parametrize(("log", "own"), LOGS.values(), ids=LOGS)
def test_each_layout_gives_the_same_request(scan, log, own):
    (row,) = scan(log).events("http").to_dicts()
    shared = {"time": TIME, "src": "192.0.2.7", "method": "GET", "uri": "/a?b=c", "status": 404}
    assert {name: row[name] for name in shared | own} == shared | own


def test_bad_lines_are_counted_and_requests_that_are_not_http_are_kept(scan):
    odd = COMMON.replace("GET /a?b=c HTTP/1.1", r"\x16\x03\x01")
    result = scan("\n".join([COMMON, odd, COMMON[:60], COMMON.replace("10/Oct", "40/Oct")]))
    assert (result.inputs[0].records, result.inputs[0].skipped) == (2, 2)
    assert result.inputs[0].problem.startswith("line 3:")


def test_old_line_ends_are_refused_with_the_reason(scan):
    with pytest.raises(vedette.VedetteError, match="carriage return"):
        scan(f"{COMMON}\r{COMMON}\r")


def test_iis_may_change_its_fields(scan):
    later = "#Fields: c-ip date time cs-uri-stem\n192.0.2.9 2024-10-10 12:00:00 /b\n"
    assert scan(IIS + later).events("http")["src"].to_list() == ["192.0.2.7", "192.0.2.9"]


@pytest.mark.parametrize(
    ("peer", "forwarded", "client"),
    [
        ("10.0.0.2", "198.51.100.1", "198.51.100.1"),
        ("10.0.0.2", "1.2.3.4, 2001:db8::1, 10.0.0.3", "2001:db8::1"),
        ("10.0.0.2", "' or 1=1, 198.51.100.1", "198.51.100.1"),
        ("10.0.0.2", "-", "10.0.0.2"),
        ("192.0.2.7", "198.51.100.1", "192.0.2.7"),
    ],
)
def test_only_a_named_proxy_is_believed(scan, peer, forwarded, client):
    log = f'{COMBINED.replace("192.0.2.7", peer)} "{forwarded}"'
    assert scan(log, trusted_proxies=["10.0.0.0/24"]).events("http")["src"][0] == client
    assert scan(log).events("http")["src"][0] == peer


def test_visitors_are_neither_the_sites_hosts_nor_beacons(scan):
    log = "".join(
        line(300 * n + n % 7, "/feed", src=src)
        for n in range(300)
        for src in ("10.0.0.5", "198.51.100.7")
    )
    result = scan(log, disabled=(), web_server="203.0.113.80")
    assert not result.findings
    assert not (result.still_learning and result.still_learning.hosts)


def test_a_case_keeps_a_log_without_its_passwords(tmp_path):
    (log := tmp_path / "log").write_text(
        line(target="/in?user=a&password=hunter2&f=../../etc/passwd")
    )
    result = vedette.scan(log, case=tmp_path / "case", hosts="203.0.113.9")
    assert result.incidents == vedette.open_case(tmp_path / "case").incidents != []
    assert "password=*******&" in result.events("http")["uri"][0]


@given(st.sampled_from(sorted(LOGS)), st.integers(0, 300), st.integers(0, 9), st.data())
def test_a_damaged_line_is_read_or_counted(scan, name, at, cut, data):
    log = LOGS[name][0].strip()
    last = log.splitlines()[-1]
    at %= len(last)
    damage = data.draw(st.text('"\\ []{}:,%-é\0\t9', max_size=4))
    result = scan(f"{log}\n{last}\n{last[:at]}{damage}{last[at + cut :]}\n")
    assert result.inputs[0].records >= 2
    assert result.inputs[0].records + result.inputs[0].skipped == 3


def test_access_lines_in_dockers_log_are_requests(scan):
    written = ["starting\n", line(0, "/a?b=<c>", agent='x \\"y\\"'), line(1, "/d")]
    log = "".join(json.dumps({"log": each, "stream": "stdout"}) + "\n" for each in written)
    rows = scan(log + '{"log":"192.0.2.7 - - [').events("http")
    assert rows["uri"].to_list() == ["/a?b=<c>", "/d"]
    assert rows["user_agent"][0] == 'x "y"'

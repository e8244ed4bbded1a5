"""Synthetic conversations made from rules, so that most rules have something to match.

Each puts a rule's texts where it asks for them and ignores its other tests, so near misses are
common too. They show agreement between two engines, and nothing about real attacks.
"""

import gzip
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path

import vedette
from vedette.demo import packets, payloads
from vedette.demo.traffic import Traffic
from vedette.rules.suricata.buffers import PAYLOAD
from vedette.rules.suricata.judge import Judge
from vedette.rules.suricata.prefilter import required
from vedette.rules.suricata.ranges import IPV4, Ranges
from vedette.rules.suricata.rule import TCP, UDP, Rule
from vedette.rules.suricata.steps import Step

HEADERS = {
    **{"http.host": "Host", "http.user_agent": "User-Agent", "http.referer": "Referer"},
    **{"http.accept": "Accept", "http.accept_enc": "Accept-Encoding", "http.server": "Server"},
    **{"http.content_type": "Content-Type", "http.location": "Location", "http.cookie": "Cookie"},
}


def spelled(steps: list[Step]) -> bytes:
    text = b""
    for content in required(steps):
        gap = content.distance if content.is_relative else content.offset
        gap = gap if isinstance(gap, int) and gap < 2000 else 0
        text = text.ljust(gap + len(text) * content.is_relative, b"x") + content.text
    return text


def http(parts: dict[str, bytes], number: int) -> tuple[bytes, bytes]:
    lines = [f"{name}: ".encode() + parts[key] for key, name in HEADERS.items() if key in parts]
    lines += [b"Host: a.example"] * ("http.host" not in parts)
    names = parts.get("http.header_names", b"").split()
    lines += [name + b": 1" for name in names if not any(each.startswith(name) for each in lines)]
    for text in (parts.get(key, b"") for key in ("http.header", "http.header.raw", PAYLOAD)):
        lines += [each if b":" in each else b"X: " + each for each in text.splitlines() if each]
    lines = [each for each in lines if not each.lower().startswith((b"content-l", b"transfer-"))]
    head = b"".join(line + b"\r\n" for line in lines)
    uri = parts.get("http.uri.raw") or parts.get("http.uri", b"").replace(b" ", b"%20")
    line = b"%b /%b HTTP/1.1" % (parts.get("http.method", b"POST"), uri.removeprefix(b"/"))
    sent = parts.get("http.request_body", b"")
    page = parts.get("file.data") or parts.get("http.response_body") or parts.get(PAYLOAD, b"-")
    page, packing = (
        (gzip.compress(page), b"Content-Encoding: gzip\r\n") if number % 2 else (page, b"")
    )
    answer = b"HTTP/1.1 %b OK" % parts.get("http.stat_code", b"200")
    form = b"%b\r\n%bContent-Length: %d\r\n\r\n%b"
    return (
        form % (line, head, len(sent), sent),
        form % (answer, head.replace(b"Cookie", b"Set-Cookie") + packing, len(page), page),
    )


def certificate_flight(parts: dict[str, bytes]) -> bytes:
    chain = payloads.sized(payloads.sized(parts.get("tls.certs", b"-"), 3), 3)
    return payloads.server_hello() + payloads.tls_record(22, b"\x0b" + payloads.sized(chain, 3))


def address(allowed: Ranges, number: int) -> str:
    for first in ("10.0.0.1", "100.64.0.1"):
        if IPV4.start + int(IPv4Address(first)) + number in allowed:
            return str(IPv4Address(first) + number)
    return str(IPv6Address(allowed.edges[0]).ipv4_mapped or "100.127.0.1")


def converse(traffic: Traffic, rule: Rule, number: int) -> None:
    parts = {buffer.name: spelled(steps) for buffer, steps in rule.inspections.items()}
    is_answer = rule.senders == {False}
    ends = address(rule.src, 2 * number), address(rule.dst, 2 * number + 1)
    client, server = ends[::-1] if is_answer else ends
    ports = rule.src_ports if is_answer else rule.dst_ports
    usual = {"http": 80, "tls": 443, "dns": 53}.get(rule.service or "", 4444)
    port = usual if usual in ports else max(ports.edges[0], 1)
    name = (parts.get("dns.query") or parts.get("tls.sni", b"")).decode("ascii", "ignore")
    name = f"a{name}" if name.startswith(".") else name.rstrip(".") or "a.example"
    time, raw = number / 100, parts.get(PAYLOAD, b"-")
    if "dns.query" in parts and max(map(len, name.split("."))) < 64:
        traffic.look_up(time, client, server, name, "192.0.2.1")
    elif TCP in rule.protocols and rule.service in (None, "http", "tls"):
        said = (b"-", raw) if is_answer else (raw, b"-")
        said = http(parts, number) if rule.service == "http" else said
        if rule.service == "tls":
            said = payloads.client_hello(name), certificate_flight(parts)
        connection = traffic.connection(time, client, server, port)
        connection.exchange(*said)
        connection.close()
    elif UDP in rule.protocols and rule.service is None:
        own = traffic.port() if 40_000 in rule.src_ports else rule.src_ports.edges[0]
        traffic.add(time, packets.udp(client, own, server, port, raw[:1400]))


def write(rules: Path, path: Path) -> None:
    ruleset, traffic = vedette.load_rules(rules).suricata, Traffic()
    judge = Judge(ruleset, print)
    for number, rule in enumerate(
        sorted(map(judge.rule, range(ruleset.loaded)), key=lambda r: r.id)
    ):
        converse(traffic, rule, number)
    path.write_bytes(packets.pcap(traffic.frames()))

"""The demo: half an hour at a small office, in which an outsider breaks in. All of it is synthetic.

Outside addresses are from the ranges that are kept for documentation.
"""

import base64
import json
from pathlib import Path

from vedette.atomic import replacing
from vedette.demo import packets, payloads, windows
from vedette.demo.traffic import START, Traffic
from vedette.errors import OutputError

GATEWAY, WEB, FILES, BRANCH = "10.0.0.1", "10.0.0.20", "10.0.0.30", "10.0.9.5"
INTRUDER, STRANGER = "203.0.113.66", "198.51.100.23"
CONTROLLER, _CONTROLLER_NAME, _DROP_DOMAIN = "203.0.113.90", "cdn.statsync.example", "example.net"
DESKS = {"10.0.0.101": "ada-laptop", "10.0.0.102": "ben-desktop", "10.0.0.103": "reception"}
_SITES = {
    f"{name}.example.com": f"192.0.2.{n}" for n, name in enumerate(["mail", "news", "cdn"], 10)
}
_LENGTH = 1800


def write_scenario(folder: Path) -> list[Path]:
    traffic = Traffic(seed=1)
    _ordinary_day(traffic)
    _break_in(traffic)
    _flood(traffic)
    files = {
        folder / "synthetic-office.pcap": packets.pcap(traffic.frames()),
        folder / "synthetic-branch-ssh.log": _branch_log(),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"cannot be made: {error.strerror}", folder) from error
    for path, content in files.items():
        with replacing(path) as draft:
            draft.write_bytes(content)
    return list(files)


def _ordinary_day(traffic: Traffic) -> None:
    random = traffic.random
    for time, (address, name) in enumerate(({WEB: "web-01", FILES: "files-01"} | DESKS).items()):
        traffic.lease(time, address, name)
        mac, gateway = packets.mac_of(address), packets.mac_of(GATEWAY)
        traffic.add(time + 0.1, packets.arp(mac, address, GATEWAY, is_reply=False))
        traffic.add(time + 0.2, packets.arp(gateway, GATEWAY, address, is_reply=True, to=mac))
    for _ in range(150):
        moment, desk = random.uniform(10, _LENGTH), random.choice(list(DESKS))
        name, address = random.choice(list(_SITES.items()))
        traffic.look_up(moment, desk, GATEWAY, name, address)
        traffic.https(moment + 0.1, desk, address, name, random.randint(500, 15_000))
    for _ in range(60):
        visitor = f"198.51.100.{random.randint(100, 200)}"
        visit = traffic.connection(random.uniform(10, _LENGTH), visitor, WEB, 80)
        request = payloads.http_request("shop.example.com", f"/item/{random.randint(1, 99)}")
        visit.exchange(request, payloads.http_response(b"." * random.randint(900, 9000)))
        visit.close()
    traffic.ssh(95, "10.0.0.101", WEB, refusals=2, gets_in=True)  # a mistyped password


def _break_in(traffic: Traffic) -> None:
    for port in range(1, 1001):
        traffic.probe(240 + port / 400, INTRUDER, WEB, port, "SA" if port in (22, 80) else "RA")
    for attempt in range(24):
        traffic.ssh(400 + 6 * attempt, INTRUDER, WEB, refusals=3, gets_in=attempt == 23)
    time = 600.0
    while time < _LENGTH:
        traffic.https(time, WEB, CONTROLLER, _CONTROLLER_NAME, 300, sent=420)
        time += traffic.random.uniform(8, 12)
    web = packets.mac_of(WEB)
    for host in range(1, 255):
        traffic.add(720 + host / 100, packets.arp(web, WEB, f"10.0.0.{host}", is_reply=False))
    windows.install_service(traffic, 900, WEB, FILES)
    for number in range(240):
        piece = base64.b32encode(traffic.random.randbytes(70)).decode().lower()
        name = f"{piece[:56]}.{piece[56:]}.{_DROP_DOMAIN}"
        traffic.look_up(1100 + number / 2, FILES, GATEWAY, name, "0.0.0.0")


def _flood(traffic: Traffic) -> None:
    for number in range(2500):
        forged = f"198.18.{traffic.random.randrange(256)}.{traffic.random.randrange(1, 255)}"
        traffic.probe(1500 + number / 500, forged, "10.0.0.25", 443)


def _branch_log() -> bytes:
    """Zeek's ssh.log from a second site, where a stranger guesses slowly and fails."""
    records = (
        {
            **{"ts": START + 60 + 130 * number, "uid": f"Cdemo{number}"},
            **{"id.orig_h": STRANGER, "id.orig_p": 50_000 + number},
            **{"id.resp_h": BRANCH, "id.resp_p": 22},
            **{"auth_success": False, "auth_attempts": 3, "client": "SSH-2.0-libssh_0.9.6"},
        }
        for number in range(12)
    )
    return "".join(json.dumps(record) + "\n" for record in records).encode()

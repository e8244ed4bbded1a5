"""Lines of auth logs, CloudTrail's events and a database of places, for tests."""

import json
import struct
from datetime import UTC, datetime
from ipaddress import ip_network

from vedette.demo.traffic import START

HOUR, DAY = 3600, 86_400


def stamp(at):
    return datetime.fromtimestamp(START + at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def line(at, message, program="sshd", host="web-01", process=None):
    return f"{stamp(at)} {host} {program}[{process or 1000 + int(at) % 30_000}]: {message}\n"


def login(at, user, source, works=True, method="password", host="web-01", port=None):
    outcome, port = "Accepted" if works else "Failed", port or 30_000 + int(at) % 30_000
    return line(at, f"{outcome} {method} for {user} from {source} port {port} ssh2", host=host)


def call(at, name, user="ada", source="198.51.100.7", asked=None, **more):
    who = {"type": "IAMUser", "userName": user, "accountId": "111122223333"}
    return {
        "eventVersion": "1.08",
        "userIdentity": who,
        "eventTime": stamp(at),
        "eventSource": "example.amazonaws.com",
        "eventName": name,
        "sourceIPAddress": source,
        "requestParameters": asked,
    } | more


def console(at, user, source, works=True):
    outcome = {"ConsoleLogin": "Success" if works else "Failure"}
    more = {"eventSource": "signin.amazonaws.com", "responseElements": outcome}
    return call(at, "ConsoleLogin", user, source, **more)


def trail(events):
    return json.dumps({"Records": events})


def places(networks):
    """A MaxMind database of IPv4 networks, each with a country, latitude and longitude."""
    nodes, data = [[None, None]], b""
    for text, (country, latitude, longitude) in networks.items():
        network, node = ip_network(text), nodes[0]
        *path, last = map(int, f"{int(network[0]):032b}"[: network.prefixlen])
        for bit in path:
            if node[bit] is None:
                node[bit] = len(nodes)
                nodes.append([None, None])
            node = nodes[node[bit]]
        node[last] = -16 - len(data)
        location = {"latitude": latitude, "longitude": longitude, "accuracy_radius": 50}
        data += _encoded({"country": {"iso_code": country}, "location": location})
    size = len(nodes)
    records = (size if to is None else to if to > 0 else size - to for each in nodes for to in each)
    about = {"node_count": size, "record_size": 24, "ip_version": 4, "database_type": "City"}
    about |= {"binary_format_major_version": 2, "binary_format_minor_version": 0}
    about |= {"build_epoch": 1, "description": {}, "languages": []}
    tree = b"".join(record.to_bytes(3) for record in records)
    return tree + bytes(16) + data + b"\xab\xcd\xefMaxMind.com" + _encoded(about)


def _encoded(value):
    match value:
        case str():
            return bytes([0x40 | len(value)]) + value.encode()
        case float():
            return b"\x68" + struct.pack(">d", value)
        case int():
            return b"\xc4" + value.to_bytes(4)
        case []:
            return b"\x00\x04"
    return bytes([0xE0 | len(value)]) + b"".join(_encoded(x) for kv in value.items() for x in kv)

"""Feeds cut and mutated synthetic captures to the whole packet path, with bounds checks on.

NUMBA_BOUNDSCHECK=1 python tests/fuzz_captures.py --rounds 1000 --seed 1
"""

import argparse
import faulthandler
import random
import sys
import tempfile
import warnings
from pathlib import Path

import domain
import numpy as np
import quic_packets
import wrappers

import vedette
from vedette.demo import packets, payloads, windows
from vedette.demo.traffic import Traffic
from vedette.errors import InputError
from vedette.readers.capture.kernels.text import write_addresses

RULES = ["", "flags:S;", 'content:"Host"; nocase;', 'content:"|00|"; offset:2; depth:9;']
RULES += [f'{name}; pcre:"/a/";' for name in ("dns.query", "tls.sni", "tls.certs", "file.data")]
SECONDS_A_ROUND = 240  # the first round compiles
EDGES = [b"\0", b"\xff", b"\x7f", b"\x80", b"\xc0\x0c", b"\xff\xff\xff\xff", b"\0\0", b"\r\n", b" "]


def are_bounds_checked():
    """Ask a real, cached kernel to read past an array. The memory there is ours, to be safe."""
    numbers = np.zeros(2, np.int64)[:1]
    try:
        write_addresses(numbers, numbers, np.zeros((2, 39), np.uint8))
    except IndexError:
        return True
    return False


def add_domain_and_quic(traffic):
    client, server = domain.CLIENT, domain.SERVER
    windows.install_service(traffic, 0, client, server)
    domain.old_service(traffic, 0, "cmd /c x")
    domain.kerberos(traffic, 0, "a", domain.WRONG_PASSWORD, "udp")
    domain.kerberos(traffic, 0, "a", service="b/c")
    domain.winrm(traffic, 0, "/wsman?PSVersion=5", user="a")
    domain.calls(traffic, 0, "epmapper", domain.request(3), reply=domain.mapping("atsvc", 49700))
    unbound = domain.activation("WMI"), domain.wmi_method("Win32_Process", "Create")
    domain.calls(
        traffic, 0, None, *unbound, domain.task("a", "b"), domain.request(0, b"x", 1, True)
    )
    traffic.connection(0, client, server, 389).exchange(*domain.ldap_bind("a", 49))
    hello = quic_packets.crypto(0, payloads.client_hello("a.example")[5:])
    traffic.add(0, packets.udp(client, 50000, server, 443, quic_packets.initial(hello)))


def seeds():
    """Sound (link, frame) pairs that reach every decoder and parser."""
    traffic, (client, server) = Traffic(), (wrappers.CLIENT, wrappers.SERVER)
    traffic.lease(0, client, "host")
    traffic.look_up(0, wrappers.CLIENT6, wrappers.SERVER6, "a.example", "192.0.2.1")
    traffic.https(0, client, server, "a.example", 300)
    traffic.ssh(0, client, server, 2, True)
    traffic.ftp(0, client, server, [("a", False), ("b", True)])
    traffic.add(0, packets.icmp(client, server, 8))
    traffic.add(0, packets.arp(packets.mac_of(client), client, server, is_reply=True))
    web = traffic.connection(0, client, server, 80)
    web.exchange(
        payloads.http_request("a", "/", "Authorization: Basic YTpi\r\nContent-Length: 0\r\n"),
        b"HTTP/1.1 401 No\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n",
    )
    names = traffic.connection(0, client, server, 53)
    names.exchange(*(payloads.sized(payloads.dns("a.b", 1, to), 2) for to in (None, "192.0.2.1")))
    add_domain_and_quic(traffic)
    frames = [frame for _, frame in traffic.frames()]
    six = packets.udp(wrappers.CLIENT6, 9, wrappers.SERVER6, 53, payloads.dns("a." * 30 + "b"))
    frames += wrappers.fragments(six, 16) + wrappers.fragments(wrappers.LINKS["gtp"][1], 24)
    return [(1, frame) for frame in frames] + list(wrappers.LINKS.values())


def mutated(data, pick):
    data = bytearray(data)
    for _ in range(pick.randint(1, 4)):
        at, kind = pick.randint(0, len(data)), pick.random()
        if kind < 0.15:
            del data[at:]
        elif kind < 0.25:
            piece = data[pick.randint(0, at) : at]
            data[at:at] = piece * pick.choice([1, 1, 200 if len(piece) < 10_000 else 2])
        else:
            patch = pick.choice(EDGES) if kind < 0.6 else pick.randbytes(pick.randint(1, 2))
            data[at : at + len(patch)] = patch
    return bytes(data)


def capture(sound, pick):
    """Many damaged copies of the seeds, each between its own hosts, in a file that may be too."""
    frames = []
    for copy in range(20):
        chance = pick.choice([0.02, 0.2, 1])
        for link, frame in sound:
            frame = frame.replace(packets.packed(wrappers.CLIENT), bytes([10, 1, 1, copy]))
            frame = frame.replace(packets.packed(domain.CLIENT), bytes([10, 1, 2, copy]))
            frames += [
                (link, mutated(frame, pick) if pick.random() < chance else frame)
            ] * pick.choice([0, *[1] * 20, 2])
    for _ in range(pick.choice([0, 300])):
        one, other = pick.randrange(len(frames)), pick.randrange(len(frames))
        frames[one], frames[other] = frames[other], frames[one]
    if pick.random() < 0.3:
        content = packets.pcap(
            (n / 100, frame) for n, (link, frame) in enumerate(frames) if link == 1
        )
    else:
        links = sorted({link for link, _ in sound})
        content = wrappers.section() + b"".join(
            [
                mutated(wrappers.interface(link, 0, 6, 0), pick)
                if pick.random() < 0.02
                else wrappers.interface(link)
                for link in links
            ]
            + [
                wrappers.packet_block(f, n * 10**4, links.index(link))
                for n, (link, f) in enumerate(frames)
            ]
        )
    return mutated(content, pick) if pick.random() < 0.4 else content


def check_cic_flows(path, settings):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", UserWarning)  # of the damage
        flows = vedette.flows(path, features="cic", settings=settings)
    numbers = flows.drop("Flow ID", "^... IP$", "Timestamp", "^ICMP .*$").to_numpy()
    assert np.isfinite(numbers).all() and (numbers >= 0).all()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if not are_bounds_checked():
        sys.exit("bounds checks are off")
    sound, records = seeds(), 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "fuzzed"
        path.write_text(
            "".join(
                f"alert ip any any -> any any ({each} sid:{sid};)\n"
                for sid, each in enumerate(RULES, 1)
            )
        )
        rules = vedette.load_rules(path)
        for round in range(options.rounds):
            faulthandler.dump_traceback_later(SECONDS_A_ROUND, exit=True)
            pick = random.Random(f"{options.seed} {round}")
            path.write_bytes(capture(sound, pick))
            settings = vedette.Settings(
                max_flows=pick.choice([128, 4096]), chunk_bytes=pick.choice([20_000, 1 << 20])
            )
            try:
                records += vedette.scan(path, settings=settings, rules=rules).inputs[0].records
                check_cic_flows(path, settings)
            except InputError:
                continue
            except BaseException as error:
                error.add_note(f"in round {round} of seed {options.seed}")
                raise
    print(f"bounds checks were on; {records} packets in {options.rounds} captures")


if __name__ == "__main__":
    main()

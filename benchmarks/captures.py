"""The captures that are timed: grown ones, and synthetic ones that stress what those do not."""

import random
import subprocess
import sys
from collections.abc import Iterable, Iterator
from itertools import count, islice
from pathlib import Path

from timing import made

from vedette.demo import packets, payloads
from vedette.demo.traffic import START, Traffic


def _write(path: Path, frames: Iterable[packets.Timed], number: int) -> None:
    with path.open("wb") as file:
        file.write(packets.pcap_header())
        file.writelines(packets.pcap_record(*timed) for timed in islice(frames, number))


def distinct_names(path: Path, number: int) -> None:
    """Look-ups, HTTP requests and TLS hellos in which no name, URL or JA3 comes twice."""

    def frames() -> Iterator[packets.Timed]:
        for visit in count():
            traffic = Traffic(seed=visit)
            pick, time = traffic.random, visit / 30
            name = f"{pick.getrandbits(64):x}.site{visit}.example"
            client = f"10.1.{pick.randrange(8)}.{pick.randrange(1, 255)}"
            server = f"198.{18 + visit % 2}.{visit // 2 % 256}.{1 + visit // 512 % 254}"
            traffic.ports_used = visit
            traffic.look_up(time, client, "10.0.0.1", name, server)
            if visit % 2:
                connection = traffic.connection(time, client, server, 80)
                request = payloads.http_request(name, f"/{pick.getrandbits(256):x}")
                connection.exchange(request, payloads.http_response(bytes(600)))
            else:
                kinds = pick.sample([5, 18, 21, 23, 27, 35, 45, 51, 17513, 65281], 10)
                hello = payloads.client_hello(name, extensions=dict.fromkeys(kinds, b""))
                connection = traffic.connection(time, client, server, 443)
                connection.exchange(hello, payloads.server_hello())
            connection.close()
            yield from traffic.frames()

    _write(path, frames(), number)


def one_packet_flows(path: Path, number: int) -> None:
    """SYNs from forged sources to a subnet's hosts, 20,000 a second."""
    pick = random.Random(1)

    def frames() -> Iterator[packets.Timed]:
        for index in count():
            source = ".".join(str(pick.randrange(11, 224)) for _ in range(4))
            ends = source, pick.randrange(1024, 65536), f"10.0.0.{pick.randrange(1, 255)}", 443
            yield START + index / 20_000, packets.tcp(*ends, "S")

    _write(path, frames(), number)


def for_timing(data: Path, grow_capture: Path) -> dict[str, Path]:
    def grown(packets: int) -> Path:
        sources = sorted((data / "benign/apps").iterdir())
        command = [sys.executable, grow_capture, f"--packets={packets}", *sources, "-o"]
        return made(
            f"grown-{packets}.pcap",
            lambda path: subprocess.run([*command, path], check=True, stdout=sys.stderr),
        )

    return {
        "2 million packets": grown(2_000_000),
        "10 million packets": grown(10_000_000),
        "Distinct names": made("names.pcap", lambda path: distinct_names(path, 2_000_000)),
        "One-packet flows": made("tiny.pcap", lambda path: one_packet_flows(path, 1_000_000)),
    }

"""Writes down conversations between synthetic hosts."""

import random
from collections.abc import Iterable, Sequence

from vedette.demo import packets, payloads
from vedette.demo.packets import Timed

START = 1_714_557_600.0  # 2024-05-01 10:00 UTC
_LATENCY, _SEGMENT = 0.01, 1460


class Traffic:
    """Times are seconds after `START`."""

    def __init__(self, seed: int = 1) -> None:
        self.random = random.Random(seed)
        self._frames: list[Timed] = []
        self.ports_used = 0

    def add(self, time: float, frame: bytes) -> None:
        self._frames.append((START + time, frame))

    def frames(self) -> list[Timed]:
        return sorted(self._frames, key=lambda timed: timed[0])

    def port(self) -> int:
        self.ports_used += 1
        return 40_000 + self.ports_used % 25_000

    def connection(self, time: float, client: str, server: str, port: int) -> "Connection":
        return Connection(self, time, (client, self.port()), (server, port))

    def probe(self, time: float, client: str, server: str, port: int, answer: str = "") -> None:
        """A SYN, answered with these flags or not at all."""
        own_port, sequence = self.port(), self.random.getrandbits(32)
        self.add(time, packets.tcp(client, own_port, server, port, "S", b"", sequence))
        if answer:
            reply = packets.tcp(server, port, client, own_port, answer, b"", 0, sequence + 1)
            self.add(time + _LATENCY, reply)

    def look_up(self, time: float, client: str, resolver: str, name: str, address: str) -> None:
        port, number = self.port(), self.random.getrandbits(16)
        self.add(time, packets.udp(client, port, resolver, 53, payloads.dns(name, number)))
        answer = payloads.dns(name, number, address)
        self.add(time + _LATENCY, packets.udp(resolver, 53, client, port, answer))

    def lease(self, time: float, address: str, host_name: str) -> None:
        request = payloads.dhcp_request(address, host_name)
        self.add(time, packets.udp("0.0.0.0", 68, "255.255.255.255", 67, request))

    def https(
        self, time: float, client: str, server: str, name: str, size: int, sent: int = 0
    ) -> None:
        connection = self.connection(time, client, server, 443)
        connection.exchange(payloads.client_hello(name), payloads.server_hello())
        request, page = map(self.random.randbytes, (sent or self.random.randint(200, 900), size))
        connection.exchange(payloads.tls_record(23, request), payloads.tls_record(23, page))
        connection.close()

    def ssh(
        self, time: float, client: str, server: str, refusals: int, gets_in: bool, port: int = 22
    ) -> None:
        """The sizes are those of OpenSSH with ChaCha20-Poly1305."""
        connection, noise = self.connection(time, client, server, port), self.random.randbytes
        new_keys = payloads.ssh_packet(21, 16)
        connection.exchange(b"SSH-2.0-OpenSSH_9.6\r\n", b"SSH-2.0-OpenSSH_9.2p1\r\n")
        connection.exchange(payloads.ssh_packet(20, 1200), payloads.ssh_packet(20, 1080))
        connection.exchange(payloads.ssh_packet(30, 48), payloads.ssh_packet(31, 192) + new_keys)
        connection.exchange(new_keys + noise(44), noise(44))
        connection.exchange(noise(60), noise(52))  # which methods are there?
        for _ in range(refusals):
            connection.exchange(noise(84), noise(52), pause=1)
        if gets_in:
            connection.exchange(noise(84), noise(28), pause=1)
            for _ in range(self.random.randint(5, 15)):
                connection.exchange(noise(36), noise(self.random.randint(36, 900)), pause=2)
        connection.close()

    def ftp(
        self, time: float, client: str, server: str, logins: Iterable[tuple[str, bool]]
    ) -> None:
        connection = self.connection(time, client, server, 21)
        connection.exchange(b"", b"220 Ready\r\n")
        for user, is_accepted in logins:
            connection.exchange(f"USER {user}\r\n".encode(), b"331 Password required\r\n")
            verdict = b"230 Logged in\r\n" if is_accepted else b"530 Login incorrect\r\n"
            connection.exchange(b"PASS not-a-real-one\r\n", verdict, pause=0.5)
        connection.close()


class Connection:
    """A TCP connection whose handshake is done."""

    def __init__(self, traffic: Traffic, time: float, *ends: tuple[str, int]) -> None:
        self._traffic, self._time = traffic, time
        self._ends: Sequence[tuple[str, int]] = ends
        self._next = [traffic.random.getrandbits(32) for _ in ends]
        for sender, flags in ((0, "S"), (1, "SA"), (0, "A")):
            self._send(sender, flags)

    def _send(self, sender: int, flags: str, payload: bytes = b"") -> None:
        numbers = self._next[sender], self._next[1 - sender] * ("A" in flags)
        frame = packets.tcp(*self._ends[sender], *self._ends[1 - sender], flags, payload, *numbers)
        self._traffic.add(self._time, frame)
        self._next[sender] += len(payload) + (flags[0] in "SF")
        self._time += _LATENCY

    def exchange(self, request: bytes, reply: bytes, pause: float = 0) -> None:
        self._time += pause
        for sender, data in enumerate((request, reply)):
            for at in range(0, len(data), _SEGMENT):
                self._send(sender, "PA", data[at : at + _SEGMENT])
        self._send(0 if reply else 1, "A")

    def close(self) -> None:
        for sender, flags in ((0, "FA"), (1, "FA"), (0, "A")):
            self._send(sender, flags)

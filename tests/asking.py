"""Synthetic DNS traffic for the tests of the DNS detectors."""

import base64
from string import ascii_lowercase

from vedette.demo import packets, payloads

HOST, RESOLVER, UPSTREAM = "10.0.0.5", "10.0.0.1", "198.51.100.53"
A, CNAME, NULL, PTR, MX, TXT, KEY, AAAA, SRV, DS, DNSKEY = 1, 5, 10, 12, 15, 16, 25, 28, 33, 43, 48
SERVFAIL, NXDOMAIN = 2, 3
WORDS = (
    "garden river window market silver forest travel winter bridge letter yellow school coffee"
    " island doctor music paper stone light house dream north table child water money night"
    " green horse cloud"
).split()


class Asking:
    """Look-ups, one after another."""

    def __init__(self, traffic):
        self.traffic, self.pick, self.time = traffic, traffic.random, 0.0

    def __call__(self, name, answer=None, kind=A, code=0, src=HOST, dst=RESOLVER, port=53, gap=0.5):
        """With `code=None` nothing comes back."""
        self.time += gap
        own, number = self.traffic.port(), self.pick.getrandbits(16)
        query = payloads.dns(name, number, kind=kind)
        self.traffic.add(self.time, packets.udp(src, own, dst, port, query))
        if code is not None:
            response = payloads.dns(name, number, answer, kind, code)
            self.traffic.add(self.time + 0.02, packets.udp(dst, port, src, own, response))

    def letters(self, least, most=None):
        return "".join(
            self.pick.choices(ascii_lowercase, k=self.pick.randint(least, most or least))
        )

    def hex(self, length):
        return self.pick.randbytes(length).hex()[:length]

    def base32(self, length):
        return base64.b32encode(self.pick.randbytes(length)).decode().lower()[:length]

    def base64(self, length):
        return base64.b64encode(self.pick.randbytes(length)).decode()[:length]

    def address(self):
        return ".".join(str(self.pick.randint(11, 99)) for _ in range(4))

    def site(self):
        return "".join(self.pick.sample(WORDS, 2)) + self.pick.choice([".com", ".org", ".de"])

    def browse(self, pages, **how):
        for _ in range(pages):
            self(self.pick.choice(["www.", "cdn.", ""]) + self.site(), self.address(), **how)


def labels(data, size=60):
    return ".".join(data[at : at + size] for at in range(0, len(data), size))

"""Synthetic Zeek logs of a small site, for behaviour that takes hours to show."""

import json
import random

from vedette.demo.traffic import START

HOUR, DAY = 3600, 86_400
DESKS = [f"10.0.0.{n}" for n in range(101, 109)]
RESOLVER = "10.0.0.1"
BROWSER = "Mozilla/5.0 (Windows NT 10.0; Win64; x64)"


class Logs:
    """Times are seconds after `START`."""

    def __init__(self, seed=1):
        self.random, self.records = random.Random(seed), []

    def __str__(self):
        return "".join(json.dumps(record) + "\n" for record in self.records)

    def add(self, time, src, dst, port, like=None, **fields):
        number = len(self.records)
        ends = {"uid": f"C{number}", "id.orig_h": src, "id.orig_p": 30_000 + number % 30_000}
        ends |= {name: like[name] for name in ends} if like else {}
        record = {"ts": START + time, **ends, "id.resp_h": dst, "id.resp_p": port, **fields}
        self.records.append(record)
        return record

    def conn(self, time, src, dst, port=443, sent=900, received=4000, state="SF", **more):
        if state != "SF":
            sent = received = 0
        sizes = {"orig_bytes": sent, "resp_bytes": received, "orig_pkts": 1 + sent // 1000}
        sizes["resp_pkts"] = 0 if state == "S0" else 1 + received // 1000
        fields = {"proto": "tcp", "conn_state": state, "duration": 0.2, **sizes, **more}
        return self.add(time, src, dst, port, **fields)

    def look_up(self, time, src, name, address=None, resolver=RESOLVER):
        answer = {"rcode": 0, "answers": [address]} if address else {"rcode": 3}
        self.add(time, src, resolver, 53, proto="udp", query=name, qtype=1, **answer)

    def https(self, time, src, dst, name, with_flow=True, **sizes):
        like = self.conn(time, src, dst, **sizes) if with_flow else None
        self.add(time, src, dst, 443, like, established=True, server_name=name)

    def visit(self, time, src, dst, name, **sizes):
        self.look_up(time - 0.05, src, name, dst)
        self.https(time, src, dst, name, **sizes)

    def request(self, time, src, dst, host, uri="/", port=80, method="GET", **more):
        fields = {"method": method, "host": host, "uri": uri, "user_agent": BROWSER, **more}
        self.add(time, src, dst, port, request_body_len=0, response_body_len=300, **fields)

    def beat(self, start, length, sleep, jitter=0.0, missed=0.0):
        time = start
        while time < start + length:
            if self.random.random() >= missed:
                yield time
            time += sleep * self.random.uniform(1 - jitter, 1 + jitter)

    def office(self, length, start=0, desks=DESKS, visits_an_hour=20):
        """People browse at random, mostly the same few sites."""
        pick = self.random
        for desk in desks:
            self.visit(start, desk, "192.0.2.1", "www.site1.example")
            for _ in range(int(length / HOUR * visits_an_hour)):
                site = min(int(pick.paretovariate(0.6)), 250)
                self.visit(
                    *(start + pick.uniform(0, length), desk),
                    *(f"192.0.2.{site}", f"www.site{site}.example"),
                    sent=pick.randint(500, 5000),
                    received=pick.randint(1000, 300_000),
                )
        return self


def alarms(result):
    return [finding for finding in result.findings if finding.severity >= "medium"]

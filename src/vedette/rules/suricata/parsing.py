"""The text of a rule to a `Rule`. What is not understood refuses the whole rule."""

import re
from collections.abc import Callable, Mapping
from functools import cache, partial

from vedette.rules.suricata.buffers import PAYLOAD, SENDERS
from vedette.rules.suricata.classes import LEAST_PRIORITY, RuleClass
from vedette.rules.suricata.payload_options import PayloadOptions, is_snort3
from vedette.rules.suricata.ranges import ANY, Ranges, Variables, compared
from vedette.rules.suricata.rule import COMPARISONS, TCP, UDP, Bit, Count, Rule, Threshold
from vedette.rules.suricata.syntax import Header, Unusable, number, shown, split, words


def _only(*numbers: int) -> Ranges:
    return Ranges((each, each + 1) for each in numbers)


_TCP, _ICMP = _only(TCP), _only(1, 58)
_PROTOCOLS = {
    **dict.fromkeys(("ip", "pkthdr"), ANY),
    **dict.fromkeys(("tcp", "tcp-pkt", "tcp-stream"), _TCP),
    **{"udp": _only(UDP), "icmp": _ICMP, "icmpv4": _only(1), "icmpv6": _only(58)},
    "sctp": _only(132),
}
# As rules name them, and as the meter does.
_SERVICES = {
    **{name: name for name in "http dns tls ssh ftp smtp smb dhcp quic ldap".split()},
    **{"http1": "http", "ssl": "tls", "dcerpc": "dce_rpc", "krb5": "krb"},
}
_ALERTING = "alert drop sdrop block reject rejectsrc rejectdst rejectboth".split()
_WITHOUT_EFFECT = ("tag", "target", "prefilter", "rem", "service")
_FLAG_BITS = {**{letter: 1 << bit for bit, letter in enumerate("FSRPAUEC")}, "2": 64, "1": 128}
_TRACKS = ("by_src", "by_dst", "by_both", "by_rule", "by_flow")
_BIT_TRACKS = {"ip_src": "by_src", "ip_dst": "by_dst", "ip_pair": "by_both"}
_MOST_REFERENCES = 5


def parse(text: str, variables: Variables, classes: Mapping[str, RuleClass]) -> Rule:
    header, options = split(text)
    rule, payload = _from_header(header, variables), PayloadOptions(is_snort3(options))
    for name, value in options:
        if name in _OPTIONS:
            _OPTIONS[name](rule, value)
        elif name == "classtype":
            if not re.fullmatch(r"[\w-]+", value):
                raise Unusable(f"{value[:40]!r} is not the name of a class")
            rule.category, priority = classes.get(value.lower(), (value, LEAST_PRIORITY))
            rule.priority = rule.priority or priority
        elif not (payload.take(name, value) or name in _WITHOUT_EFFECT):
            raise Unusable(f"the keyword {name[:40]} is not supported", f"keyword {name[:40]}")
    if not 0 < rule.id < 1 << 32:
        raise Unusable("it needs a sid between 1 and 4,294,967,295")
    rule.priority = min(max(rule.priority or LEAST_PRIORITY, 1), 255)
    rule.inspections = payload.inspections()
    for buffer in rule.inspections:
        rule.senders &= set(SENDERS[buffer.name])
        if buffer.name != PAYLOAD and rule.service not in (None, *buffer.services):
            cause = f"{buffer.name} in {rule.service}"
            raise Unusable(f"{cause} is not supported", cause)
        if buffer.name != PAYLOAD and len(buffer.services) == 1:
            (rule.service,) = buffer.services
    if not rule.senders or not rule.protocols.edges:
        raise Unusable("its buffers, direction and protocol rule one another out")
    if rule.has_buffers and rule.on_packets and rule.service != "dns":
        raise Unusable("it tests both a single packet and a reassembled message")
    return rule


def _from_header(header: Header, variables: Variables) -> Rule:
    if header.action not in (*_ALERTING, "pass"):
        raise Unusable(f"the action {header.action[:40]} is not supported", "action")
    if header.protocol not in (*_PROTOCOLS, *_SERVICES):
        cause = f"protocol {header.protocol[:40]}"
        raise Unusable(f"the {cause} is not supported", cause)
    if header.arrow not in ("->", "<>"):
        raise Unusable(f"the direction {header.arrow[:40]} is not supported", "direction")
    rule = Rule(
        *(variables.addresses(header.src), variables.ports(header.src_ports)),
        *(variables.addresses(header.dst), variables.ports(header.dst_ports)),
        is_two_way=header.arrow == "<>",
        protocols=_PROTOCOLS.get(header.protocol, ANY),
        service=_SERVICES.get(header.protocol),
        on_packets=header.protocol == "tcp-pkt",
        on_streams=header.protocol == "tcp-stream",
        alerts=header.action != "pass",
        passes=header.action == "pass",
    )
    if {header.src_ports.lower(), header.dst_ports.lower()} != {"any"}:
        rule.protocols = _with_ports(rule.protocols)
    return rule


@cache
def _with_ports(protocols: Ranges) -> Ranges:
    return protocols & _only(TCP, UDP, 132)


def _describe(name: str, rule: Rule, value: str) -> None:
    setattr(rule, name, number(value.strip('"')))


def _message(rule: Rule, value: str) -> None:
    text = re.sub(r'\\([;:"\\])', r"\1", value.removeprefix('"').removesuffix('"'))
    rule.message = shown(text)


def _reference(rule: Rule, value: str) -> None:
    kind, _, name = shown(value).partition(",")
    if len(rule.references) < _MOST_REFERENCES:
        prefix = {"url": "", "cve": "CVE-"}.get(kind := kind.strip().lower(), f"{kind} ")
        rule.references.append(prefix + name.strip().removeprefix("CVE-"))


def _metadata(rule: Rule, value: str) -> None:
    rule.techniques += re.findall(r"mitre_technique_id (T[\d.]+)", value)
    if tactic := re.search(r"mitre_tactic_name ([A-Za-z_]+)", value):
        rule.tactic = tactic[1]


def _flow(rule: Rule, value: str) -> None:
    rule.has_flow = True
    for word in words(value.lower()):
        if word in ("to_server", "from_client", "to_client", "from_server"):
            rule.senders &= {word in ("to_server", "from_client")}
        elif word in ("established", "not_established"):
            rule.is_established = word == "established"
        elif word in ("no_stream", "only_stream"):
            rule.on_packets |= word == "no_stream"
            rule.on_streams |= word == "only_stream"
        elif word != "stateless":
            raise Unusable(f"flow:{word[:40]} is not supported", f"flow {word[:40]}")


def _of_packet(name: str, protocols: Ranges, rule: Rule, value: str) -> None:
    rule.conditions.append((name, compared(value)))
    rule.protocols &= protocols
    rule.on_packets = True


def _payload_size(rule: Rule, value: str) -> None:
    if value.startswith("!"):  # in Suricata, this asks for some payload
        _of_packet("size", ANY, rule, ">0")
    _of_packet("size", ANY, rule, value)


def _flags(rule: Rule, value: str) -> None:
    wanted, *ignored = words(value.upper().strip('"'))
    if not re.fullmatch(
        r"[+*!]?[FSRPAUEC120]+[+*!]?(,[FSRPAUEC12]+)?", ",".join([wanted, *ignored])
    ):
        raise Unusable(f"{value[:40]!r} is not a test of TCP's flags")
    bits, mask = (sum({_FLAG_BITS.get(c, 0) for c in each}) for each in (wanted, "".join(ignored)))
    tests: dict[str, Callable[[int], bool]] = {
        "": lambda flags: flags == bits,
        "+": lambda flags: flags & bits == bits,
        "*": lambda flags: flags & bits != 0,
        "!": lambda flags: flags & bits != bits,
    }
    test = tests[next((sign for sign in "+*!" if sign in wanted), "")]
    rule.conditions.append(("flags", _only(*(each for each in range(256) if test(each & ~mask)))))
    rule.protocols &= _TCP
    rule.on_packets = True


def _ip_protocol(rule: Rule, value: str) -> None:
    names = {"icmp": "1", "igmp": "2", "tcp": "6", "udp": "17", "gre": "47", "esp": "50"}
    rule.protocols &= compared(re.sub(r"[a-z]+", lambda n: names.get(n[0], n[0]), value.lower()))
    rule.conditions.append(("protocol", rule.protocols))


def _stream_size(rule: Rule, value: str) -> None:
    whose, *comparison = words(value)
    if whose not in ("client", "server", "both"):
        raise Unusable(f"stream_size of {whose[:40]} is not supported", "keyword stream_size")
    for side in ("client", "server") if whose == "both" else (whose,):
        rule.conditions.append((f"{side}_bytes", compared("".join(comparison))))
    rule.protocols &= _TCP


def _silence(rule: Rule, value: str) -> None:
    rule.alerts = False


def _bits(is_of_hosts: bool, rule: Rule, value: str) -> None:
    verb, *rest = words(value)
    if verb == "noalert":
        return _silence(rule, value)
    if verb not in ("set", "unset", "toggle", "isset", "isnotset") or not rest or not rest[0]:
        raise Unusable(f"{value[:40]!r} is not a test or change of a bit", "flowbits")
    bit = Bit(verb, tuple(name.strip() for name in rest[0].split("|")))
    if is_of_hosts:
        given = _named(",".join(rest[1:]))
        if given.get("track") not in _BIT_TRACKS:
            raise Unusable("xbits must track ip_src, ip_dst or ip_pair", "xbits")
        bit = Bit(verb, bit.names, _BIT_TRACKS[given["track"]], number(given.get("expire", "30")))
    # Snort's a&b asks for both.
    parts = [bit._replace(names=(name.strip(),)) for name in rest[0].split("&")]
    (rule.tests if verb.startswith("is") else rule.changes).extend(parts if parts[1:] else [bit])
    return None


def _counts(rule: Rule, value: str) -> None:
    name, sign, amount, *_ = *words(value), "", ""
    if sign in ("isset", "notset", "isnotset"):
        rule.tests.append(Bit("isset" if sign == "isset" else "isnotset", (name,)))
    elif sign in ("=", "+", "-", *COMPARISONS) and amount.isdecimal():
        (rule.tests if sign in COMPARISONS else rule.changes).append(
            Count(name, sign, number(amount))
        )
    else:
        raise Unusable(f"flowint:{value[:40]} is not supported", "flowint")


def _named(value: str) -> dict[str, str]:
    return {name: text.strip() for name, _, text in (w.partition(" ") for w in words(value))}


def _threshold(kind: str | None, rule: Rule, value: str) -> None:
    given = _named(value.lower())
    kind = kind or given.get("type")
    if kind not in ("limit", "threshold", "both", "filter") or given.get("track") not in _TRACKS:
        raise Unusable(f"{value[:60]!r} is not a threshold that is supported", "threshold")
    count, seconds = (number(given.get(name, "")) for name in ("count", "seconds"))
    rule.thresholds.append(Threshold(kind, given["track"], count, seconds))


_OPTIONS: dict[str, Callable[[Rule, str], None]] = {
    "msg": _message,
    "sid": partial(_describe, "id"),
    "gid": partial(_describe, "group"),
    "rev": partial(_describe, "revision"),
    "priority": partial(_describe, "priority"),
    "reference": _reference,
    "metadata": _metadata,
    "flow": _flow,
    "dsize": _payload_size,
    "ttl": partial(_of_packet, "ttl", ANY),
    "window": partial(_of_packet, "window", _TCP),
    "itype": partial(_of_packet, "src_port", _ICMP),
    "icode": partial(_of_packet, "dst_port", _ICMP),
    "flags": _flags,
    "tcp.flags": _flags,
    "ip_proto": _ip_protocol,
    "stream_size": _stream_size,
    "noalert": _silence,
    "flowbits": partial(_bits, False),
    "flowint": _counts,
    "xbits": partial(_bits, True),
    "threshold": partial(_threshold, None),
    "detection_filter": partial(_threshold, "filter"),
}

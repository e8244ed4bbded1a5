"""The usual classes of rules. A classification.config among the rules replaces these."""

from typing import NamedTuple

LEAST_PRIORITY = 3


class RuleClass(NamedTuple):
    description: str
    priority: int


_BY_PRIORITY = {
    1: {
        "attempted-admin": "Attempt to gain an administrator's privileges",
        "attempted-user": "Attempt to gain a user's privileges",
        "successful-admin": "An administrator's privileges were gained",
        "successful-user": "A user's privileges were gained",
        "unsuccessful-user": "Failed attempt to gain a user's privileges",
        "command-and-control": "Command and control",
        "domain-c2": "Domain used for command and control",
        "credential-theft": "Theft of credentials",
        "exploit-kit": "Exploit kit",
        "shellcode-detect": "Executable code",
        "targeted-activity": "Targeted attack",
        "trojan-activity": "Trojan",
        "malware-cnc": "Command and control",
        "web-application-attack": "Web application attack",
        "client-side-exploit": "Exploit of a client",
        "file-format": "Exploit in a file",
        "policy-violation": "Privacy or policy",
        "inappropriate-content": "Privacy or policy",
        "kickass-porn": "Privacy or policy",
    },
    2: {
        "attempted-dos": "Attempted denial of service",
        "denial-of-service": "Denial of service",
        "successful-dos": "Denial of service",
        "attempted-recon": "Attempted information leak",
        "successful-recon-limited": "Leak of information",
        "successful-recon-largescale": "Large leak of information",
        "bad-unknown": "Possibly harmful traffic",
        "coin-mining": "Coin mining",
        "default-login-attempt": "Login with a default password",
        "suspicious-login": "Login with a suspicious name",
        "external-ip-check": "Look-up of the outside address",
        "misc-attack": "Other attack",
        "non-standard-protocol": "Unusual protocol",
        "pup-activity": "Unwanted program",
        "rpc-portmap-decode": "RPC query",
        "sdf": "Sensitive data",
        "social-engineering": "Social engineering",
        "suspicious-filename-detect": "Suspicious file name",
        "system-call-detect": "System call",
        "unusual-client-port-connection": "Unusual port",
        "web-application-activity": "Visit to a web application that may be vulnerable",
    },
    3: {
        "icmp-event": "ICMP",
        "misc-activity": "Other activity",
        "network-scan": "Network scan",
        "not-suspicious": "Harmless traffic",
        "protocol-command-decode": "Protocol command",
        "string-detect": "Suspicious text",
        "unknown": "Unknown traffic",
    },
    4: {"tcp-connection": "TCP connection"},
}
USUAL_CLASSES = {
    name: RuleClass(description, priority)
    for priority, classes in _BY_PRIORITY.items()
    for name, description in classes.items()
}

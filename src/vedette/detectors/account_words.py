"""How findings name services and accounts."""

from collections.abc import Iterable

_SERVICES = {"kerberos": "Kerberos", "mssql": "SQL Server", "privilege": "su or sudo"}
_PLAIN = ("console", "local", "mail", "cleartext", "run-as")
_OF_A_DOMAIN = ("kerberos", "ntlm", "rdp", "windows")


def service_name(service: str) -> str:
    return _SERVICES.get(service, service if service in _PLAIN else service.upper())


def linking_names(users: Iterable[str], service: str, hosts: Iterable[str]) -> list[str]:
    """For `accounts` in a finding's evidence. One host's `root` is not another's."""
    if service in _OF_A_DOMAIN:
        return [user.lower() for user in users]
    return [f"{user}@{host}" for host in hosts for user in users]

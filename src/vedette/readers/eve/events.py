"""What EVE's events other than DNS say, in the columns of their tables."""

import polars as pl

from vedette.events.tables import Table
from vedette.readers import values
from vedette.readers.eve.alerts import alerts, turned
from vedette.readers.summaries.records import without_ethernet


def flows(events: pl.DataFrame) -> pl.DataFrame:
    return _summaries(events, "flow").with_columns(
        **_side("src", "flow.{}_toserver", "tcp.tcp_flags_ts"),
        **_side("dst", "flow.{}_toclient", "tcp.tcp_flags_tc"),
    )


def one_way_flows(events: pl.DataFrame) -> pl.DataFrame:
    return _summaries(events, "netflow").with_columns(**_side("src", "netflow.{}", "tcp.tcp_flags"))


def _summaries(events: pl.DataFrame, kind: str) -> pl.DataFrame:
    """An event's own time is when Suricata let go of the flow, which can be much later."""
    is_icmp, service = pl.col("protocol") == "icmp", pl.col("app_proto")
    return events.with_columns(
        time=pl.coalesce(values.time(events[f"{kind}.start"]), "time"),
        end=values.time(events[f"{kind}.end"]),
        src_port=pl.when(is_icmp).then(values.short(pl.col("icmp_type"))).otherwise("src_port"),
        dst_port=pl.when(is_icmp).then(values.short(pl.col("icmp_code"))).otherwise("dst_port"),
        service=pl.when(~service.is_in(["failed", "unknown"])).then(service),
        vlan=values.short(pl.col("vlan").list.first()),
    )


def _side(side: str, counts: str, flags: str) -> dict[str, pl.Expr]:
    packets, frame_bytes = (values.count(pl.col(counts.format(n))) for n in ("pkts", "bytes"))
    bits = pl.col(flags).str.to_integer(base=16, strict=False) & 0xFF
    return {
        f"{side}_packets": packets,
        f"{side}_ip_bytes": without_ethernet(frame_bytes, packets),
        # Suricata notes flags only in sessions that it tracks; elsewhere it writes 00.
        f"{side}_flags": pl.when(bits > 0).then(bits),
    }


def _http(events: pl.DataFrame) -> pl.DataFrame:
    return events.with_columns(
        method="http.http_method",
        host="http.hostname",
        uri="http.url",
        user_agent="http.http_user_agent",
        referrer="http.http_refer",
        status=values.short(pl.col("http.status")),
        content_type="http.http_content_type",
        response_bytes=values.count(pl.col("http.length")),
    )


def _tls(events: pl.DataFrame) -> pl.DataFrame:
    # TLS 1.2, TLSv1 and SSLv3 are TLSv12, TLSv10 and SSLv3 in the table.
    version = pl.col("tls.version").str.replace(r"^TLS 1\.(\d).*", "TLSv1${1}")
    return events.with_columns(
        server_name=pl.col("tls.sni").str.to_lowercase(),
        version=version.replace({"TLSv1": "TLSv10", "UNDETERMINED": None}),
        ja3="tls.ja3.hash",
        ja4="tls.ja4",
    )


def _quic(events: pl.DataFrame) -> pl.DataFrame:
    """Suricata logs other packets than the client's hello too."""
    return events.with_columns(server_name=pl.col("quic.sni").str.to_lowercase()).drop_nulls(
        "server_name"
    )


def _ssh(events: pl.DataFrame) -> pl.DataFrame:
    """Suricata sees the greetings, not the outcome."""
    client = pl.format("SSH-{}-{}", "ssh.client.proto_version", "ssh.client.software_version")
    return events.with_columns(service=pl.lit("ssh"), client=client, failures=0)


def _dhcp(events: pl.DataFrame) -> pl.DataFrame:
    named = (pl.col(f"dhcp.{name}_ip") for name in ("assigned", "client", "requested"))
    return events.with_columns(
        mac=pl.col("dhcp.client_mac").str.to_lowercase(),
        address=values.address(pl.coalesce(each.replace("0.0.0.0", None) for each in named)),
        host_name="dhcp.hostname",
    )


def _files(events: pl.DataFrame) -> pl.DataFrame:
    """The event goes from sender to receiver. The server is taken to have the lower port."""
    is_download = pl.col("src_port") < pl.col("dst_port")
    return events.with_columns(
        **turned(is_download),
        **{
            name: pl.col(f"fileinfo.{name}").str.to_lowercase()
            for name in ("md5", "sha1", "sha256")
        },
        name="fileinfo.filename",
        content_type=pl.when(is_download).then("http.http_content_type"),
        bytes=values.count(pl.col("fileinfo.size")),
        is_upload=~is_download,
    )


MESSAGES = {
    "alert": (Table.ALERT, alerts),
    "http": (Table.HTTP, _http),
    "tls": (Table.TLS, _tls),
    "quic": (Table.TLS, _quic),
    "ssh": (Table.AUTH, _ssh),
    "fileinfo": (Table.FILE, _files),
    "dhcp": (Table.DHCP, _dhcp),
}

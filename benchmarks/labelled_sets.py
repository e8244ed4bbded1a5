"""Public flows in the columns of Zeek's conn.log, each with its publisher's label."""

import lzma
from pathlib import Path

import polars as pl

import vedette

_ZEEK = {
    "IoT-23 34-1": "attacks/botnet/iot23-34-1-mirai",
    "CTU-Normal-40": "benign/ctu-normal-40-exposed",
    "CTU-Normal-42": "benign/ctu-normal-42-exposed",
}
_CIC = {
    "CICIDS2017": "benchmarks/cicids2017-improved/rnd_5000/*.xz",
    "CSE-CIC-IDS2018": "benchmarks/cse-cic-ids2018/improved_toy_5k.csv.xz",
}
# The network that each set is of, as training/labelled_flows.py names it.
NETWORKS = {"IoT-23 34-1": "IoT-23", "CTU-Normal-40": "CTU desktops"}
NETWORKS |= {"CTU-Normal-42": "CTU desktops", "UNSW-NB15": "UNSW-NB15"} | {n: n for n in _CIC}
OVERLAID = "CTU-Normal-7 with Remcos"
NETWORKS[OVERLAID] = "CTU desktops"
_ENDS = ("id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p")
_COUNTS = [f"{side}_{name}" for name in ("bytes", "pkts", "ip_bytes") for side in ("orig", "resp")]


def labelled(data: Path, name: str) -> pl.DataFrame:
    """`is_attack` is null where the publisher does not say."""
    if name == OVERLAID:
        rows = _overlaid(data)
    elif name in _ZEEK:
        rows = _zeek(data / _ZEEK[name] / "conn.log.labeled.xz")
    else:
        rows = _cic(sorted(data.glob(_CIC[name]))) if name in _CIC else _unsw(data)
    return rows.sort("ts", maintain_order=True).with_columns(
        pl.col("id.orig_p", "id.resp_p", *_COUNTS).cast(pl.Int64, strict=False),
        uid=pl.format("C{}", pl.int_range(pl.len())),
    )


def _text(path: Path) -> bytes:
    return lzma.decompress(path.read_bytes())


def _zeek(path: Path) -> pl.DataFrame:
    lines = _text(path).decode().replace("   ", "\t").splitlines()
    names = next(line for line in lines if line.startswith("#fields")).split("\t")[1:]
    body = "\n".join(line for line in lines if not line.startswith("#")).encode()
    rows = pl.read_csv(body, separator="\t", has_header=False, infer_schema=False, null_values="-")
    rows.columns = names
    label = pl.col("label").str.to_lowercase()
    return rows.select(
        pl.col("ts", "duration").cast(pl.Float64),
        *(*_ENDS, "proto", "service", "conn_state", "history", *_COUNTS),
        is_attack=label.replace_strict({"malicious": True, "benign": False}, default=None),
    )


def _overlaid(data: Path) -> pl.DataFrame:
    """A clean recording of a peer-to-peer user, with an infected host's moved to the same time."""
    flows = vedette.flows(data / "benign/ctu-normal-binetflow/CTU-Normal-7-2013-13-07.binetflow.xz")
    ours = ["src", "src_port", "dst", "dst_port", "protocol", "state"]
    ours += [f"{side}_{n}" for n in ("bytes", "packets", "ip_bytes") for side in ("src", "dst")]
    names = dict(zip(ours, [*_ENDS, "proto", "conn_state", *_COUNTS], strict=True))
    ts = pl.col("time").dt.epoch("us") / 1e6
    clean = flows.select(*ours, "duration", "history", ts=ts, is_attack=False).rename(names)
    infected = _zeek(data / "attacks/beacon/ctu-sme11-remcos/conn.log.labeled.xz")
    centred = pl.col("ts") - (pl.min("ts") + pl.max("ts")) / 2 + 1e9
    texts = pl.exclude("ts", "duration", "is_attack").cast(pl.String)
    return pl.concat(
        [rows.with_columns(centred, texts) for rows in (clean, infected)], how="diagonal"
    )


def _cic(paths: list[Path]) -> pl.DataFrame:
    rows = pl.concat(pl.read_csv(_text(path), infer_schema=False) for path in paths)

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64)

    is_tcp, back = pl.col("Protocol") == "6", number("Total Bwd packets")
    sides = {"orig": ("Fwd", number("Total Fwd Packet")), "resp": ("Bwd", back)}
    counts = {}
    for side, (word, packets) in sides.items():
        payload = number(f"Total Length of {word} Packet")
        counts |= {f"{side}_pkts": packets, f"{side}_bytes": payload}
        counts[f"{side}_ip_bytes"] = payload + number(f"{word} Header Length") + 20 * packets
    letters = {
        "S": number("SYN Flag Count") > 0,
        "h": (number("SYN Flag Count") > 1) & (back > 0),
        "D": counts["orig_bytes"] > 0,
        "d": counts["resp_bytes"] > 0,
        "F": number("FIN Flag Count") > 0,
        "R": number("Fwd RST Flags") > 0,
        "r": number("Bwd RST Flags") > 0,
    }
    return rows.select(
        *(
            pl.col(a).alias(b)
            for a, b in zip(("Src IP", "Src Port", "Dst IP", "Dst Port"), _ENDS, strict=True)
        ),
        ts=pl.col("Timestamp").str.to_datetime("%Y-%m-%d %H:%M:%S%.f").dt.epoch("us") / 1e6,
        duration=number("Flow Duration") / 1e6,
        proto=pl.when(is_tcp).then(pl.lit("tcp")).otherwise(pl.lit("udp")),
        **_told(letters),
        is_attack=pl.col("Label") != "BENIGN",
        **counts,
    ).filter(rows["Protocol"].is_in(["6", "17"]))


def _unsw(data: Path) -> pl.DataFrame:
    paths = sorted(data.glob("benchmarks/unsw-nb15/raw49/1_*_mix_time.csv.xz"))
    rows = pl.concat(pl.read_csv(_text(path), infer_schema=False) for path in paths)
    rows = rows.unique(maintain_order=True).filter(pl.col("proto").is_in(["tcp", "udp"]))
    is_tcp, counts = pl.col("proto") == "tcp", {}
    for side, letter in (("orig", "s"), ("resp", "d")):
        packets, total = (
            pl.col(n).cast(pl.Int64) for n in (f"{letter.upper()}pkts", f"{letter}bytes")
        )
        payload = (total - packets * pl.when(is_tcp).then(52).otherwise(28)).clip(0)
        counts |= {f"{side}_pkts": packets, f"{side}_ip_bytes": total, f"{side}_bytes": payload}
    letters = {"S": is_tcp, "h": is_tcp & (counts["resp_pkts"] > 0), "D": counts["orig_bytes"] > 0}
    letters |= {"d": counts["resp_bytes"] > 0, "F": pl.col("state") == "FIN"}
    return rows.select(
        *(
            pl.col(a).alias(b)
            for a, b in zip(("srcip", "sport", "dstip", "dsport"), _ENDS, strict=True)
        ),
        "proto",
        ts=pl.col("Stime").cast(pl.Float64),
        duration=pl.col("dur").cast(pl.Float64),
        **_told(letters | {"R": pl.col("state") == "RST", "r": pl.lit(False)}),
        is_attack=pl.col("Label") == "1",
        **counts,
    )


def _told(letters: dict[str, pl.Expr]) -> dict[str, pl.Expr]:
    """Zeek's history and state, as near as a table of counts can give them."""
    is_answered = letters["h"] | letters["d"]
    state = pl.when(is_answered).then(pl.lit("SF")).when(letters["r"]).then(pl.lit("REJ"))
    written = (pl.when(has).then(pl.lit(letter)) for letter, has in letters.items())
    return {
        "history": pl.concat_str(written, ignore_nulls=True),
        "conn_state": state.otherwise(pl.lit("S0")),
    }

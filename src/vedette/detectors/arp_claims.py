"""Every ARP message claims its sender's address. This sets each beside what else was said."""

from datetime import timedelta

import polars as pl

CLAIM = ["src_mac", "vlan", "src"]
_ADDRESS = ["vlan", "src"]
_ANSWER_WITHIN = timedelta(seconds=5)
_RACE_WITHIN = timedelta(seconds=1)
_RECENT = timedelta(minutes=5)


def claims(arp: pl.LazyFrame) -> pl.DataFrame:
    """The messages, with these columns added:

    - `is_question`: it asks for another address, as against announcing its own.
    - `is_aimed`: it went to one host alone. `is_unasked`: an announcement, or a reply to nothing.
    - `is_crossed`: the machine also told the claimed host that it is the listener.
    - `asks_for_it_too`: the machine asked who has the address that it claims.
    - `rival`: the machine that was using the address. `contested_turn` numbers each time that the
      address was taken and won back. `is_race`: both answered the same question.
    """
    src, dst, is_reply = pl.col("src"), pl.col("dst"), pl.col("is_reply")
    rows = (
        arp.filter(src != "0.0.0.0")
        .with_columns(
            pl.col("vlan").fill_null(0),
            is_question=~is_reply & (src != dst),
            is_aimed=~pl.col("is_broadcast") & (dst != src) & (dst != "0.0.0.0"),
        )
        .sort("time", "src_mac", "src", "dst", "is_reply")
        .collect()
    )
    if rows.is_empty():
        return rows
    questions = rows.filter("is_question")
    was_asked = _has_near(rows, questions.select("time", "vlan", src=dst, dst=src), _ANSWER_WITHIN)
    # A host with no address yet may check for the one that it is about to take.
    questions = questions.remove(src.str.starts_with("169.254."))
    rows = rows.with_columns(
        is_unasked=(src == dst) | (is_reply & ~was_asked),
        asks_for_it_too=_has_near(
            rows, questions.select("time", "src_mac", "vlan", src=dst), _RECENT
        ),
    )
    is_pushed = pl.col("is_aimed") & (pl.col("is_unasked") | ~is_reply)
    mirrored = rows.filter(is_pushed).select("time", "src_mac", "vlan", src=dst, dst=src)
    return _with_rivals(
        rows.with_columns(is_crossed=is_pushed & _has_near(rows, mirrored, _RECENT))
    )


def _has_near(rows: pl.DataFrame, others: pl.DataFrame, within: timedelta) -> pl.Series:
    """Whether one of `others` is close to each row in time, and equal in its other columns."""
    return rows.join_asof(
        others.with_columns(found=True),
        on="time",
        by=others.drop("time").columns,
        strategy="nearest",
        tolerance=within,
        check_sortedness=False,
    )["found"].is_not_null()


def _with_rivals(rows: pl.DataFrame) -> pl.DataFrame:
    mac, time = pl.col("src_mac"), pl.col("time")
    # The owner uses its address openly to ask for others; failing that, it had the address first.
    is_open_use = pl.col("is_question") & ~pl.col("is_aimed")
    is_newcomer = mac != pl.coalesce(mac.filter(is_open_use).first(), mac.first()).over(_ADDRESS)
    races = (
        (mac != mac.shift(step))
        & (
            pl.struct(*_ADDRESS, "dst", "is_reply")
            == pl.struct(*_ADDRESS, "dst", "is_reply").shift(step)
        )
        & ((time - time.shift(step)).abs() <= _RACE_WITHIN)
        for step in (1, -1)
    )
    rows = rows.sort(_ADDRESS, maintain_order=True).with_columns(
        turn=pl.struct(CLAIM).rle_id(),
        is_newcomer=is_newcomer,
        is_race=(is_newcomer & pl.col("is_reply") & pl.any_horizontal(races)).fill_null(False),
    )
    turns = rows.group_by("turn", maintain_order=True).agg(
        pl.col(*CLAIM, "time", "is_newcomer").first(), last=time.last()
    )
    is_taken = pl.col("is_newcomer") & (time - pl.col("last").shift(1).over(_ADDRESS) <= _RECENT)
    comes_back = (mac.shift(1) == mac.shift(-1)).over(_ADDRESS)
    rivals = turns.select(
        "turn",
        rival=pl.when(is_taken).then(mac.shift(1)),
        contested_turn=pl.when(is_taken & comes_back).then("turn"),
    )
    return rows.join(rivals, on="turn")

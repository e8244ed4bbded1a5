"""EVE's alerts, told from the side that opened the conversation."""

import polars as pl

from vedette.readers import values


def turned(is_answer: pl.Expr) -> dict[str, pl.Expr]:
    """The ends of the conversation, for events that bear those of one packet."""
    swaps = {"src": "dst", "dst": "src", "src_port": "dst_port", "dst_port": "src_port"}
    return {one: pl.when(is_answer).then(other).otherwise(one) for one, other in swaps.items()}


def alerts(events: pl.DataFrame) -> pl.DataFrame:
    """An alert bears the addresses of the packet that matched, which may be the server's."""
    is_answer = (pl.col("direction") == "to_client").fill_null(False)
    return events.with_columns(
        **turned(is_answer),
        rule_id=values.count(pl.col("alert.signature_id")).fill_null(0),
        signature="alert.signature",
        category=pl.col("alert.category").replace("", None),
        priority=values.short(pl.col("alert.severity")),
        tactic=tactic_name(pl.col("alert.metadata.mitre_tactic_name").list.first()),
        techniques="alert.metadata.mitre_technique_id",
    )


def tactic_name(in_a_rule: pl.Expr) -> pl.Expr:
    """Command_And_Control is Command and Control."""
    return in_a_rule.str.replace_all("_", " ").str.to_titlecase().str.replace(" And ", " and ")

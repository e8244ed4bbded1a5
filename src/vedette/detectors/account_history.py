"""What was new about each login, going by the baseline and by the evidence before it."""

import polars as pl

from vedette.baseline import accounts
from vedette.detectors.detector import Context

_TRAITS = ("network", "country", "method", "host")


def with_novelty(sessions: pl.DataFrame, context: Context) -> pl.DataFrame:
    """Adds, for each trait and the hour, `new_…` for the account; for two, `site_new_…` for
    everyone; and the account's `days`, `networks`, `countrys`, `methods` and `hosts` before."""
    sessions = context.site.places.added(sessions)
    session, kind = pl.col("session"), pl.col("kind")
    stated = accounts.facts(sessions).with_columns(session.cast(pl.Int64))
    everything = pl.concat([accounts.known_facts(context.baseline), stated])
    firsts = everything.group_by("account", "kind", "value").agg(session.min())
    of_site = firsts.group_by("kind", "value").agg(session.min())
    near = firsts.filter(kind == "near").select("account", "value", since=session)
    hours = firsts.filter(kind == "hour").join(near, ["account", "value"])
    learned = (
        firsts.filter(session < 0)
        .group_by("account")
        .agg((kind == name).sum().alias(f"{name}s") for name in (*_TRAITS, "day"))
    )

    def is_among(found: pl.DataFrame) -> pl.Expr:
        return session.is_in(found["session"].implode())

    def before(name: str) -> pl.Expr:
        is_new = pl.col(f"new_{name}").cast(pl.Int64)
        # A day counts once it is over; anything else, from the next login on.
        own = 1 if name == "day" else is_new
        return (is_new.cum_sum().over("account") - own + pl.col(f"{name}s").fill_null(0)).alias(
            f"{name}s"
        )

    return (
        sessions.with_columns(session=pl.int_range(pl.len()))
        .with_columns(
            *(is_among(firsts.filter(kind == k)).alias(f"new_{k}") for k in (*_TRAITS, "day")),
            *(is_among(of_site.filter(kind == k)).alias(f"site_new_{k}") for k in _TRAITS[:2]),
            new_hour=is_among(hours.filter(session == pl.col("since"))),
        )
        .join(learned, "account", "left", maintain_order="left")
        .with_columns(before(name) for name in (*_TRAITS, "day"))
    )

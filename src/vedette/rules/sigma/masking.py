"""Keeps secrets out of the values that a finding copies from an event."""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from vedette.readers.command_secrets import without_passwords
from vedette.readers.text.secrets import masked


def without_secrets(values: pl.Series) -> pl.Series:
    return masked(without_passwords(values)).alias(values.name)


def without_secret_fields(groups: Sequence[Mapping[str, str]]) -> list[dict[str, str]]:
    """All at once, as the patterns cost more to compile than to run."""
    secret = _secret_ones({name for each in groups for name in each})
    values = (("***" if n in secret else value) for each in groups for n, value in each.items())
    safe = iter(without_secrets(pl.Series(values, dtype=pl.String)))
    return [{name: next(safe) for name in each} for each in groups]


def without_secret_members(documents: pl.Series) -> pl.Series:
    """For JSON that is about to lose the keys by which its secrets are known."""
    keys = documents.str.extract_all(r'"\w+":"').explode().drop_nulls().unique()
    mark = "\0"  # JSON never has it bare
    if not (secret := [f'"{name}":"' for name in _secret_ones(keys.str.strip_chars('":'))]):
        return documents
    marked = documents.str.replace_many(secret, [each + mark for each in secret])
    return marked.str.replace_all(rf'{mark}(?:[^"\\]|\\.)*', "***")


def _secret_ones(names: Iterable[str]) -> list[str]:
    pairs = pl.Series([f"{name}=x" for name in names], dtype=pl.String)
    return pairs.filter(masked(pairs) != pairs).str.strip_suffix("=x").to_list()

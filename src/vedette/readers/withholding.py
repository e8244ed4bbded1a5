"""Takes the secrets out of `http` rows before anything keeps them."""

from collections.abc import Callable

import polars as pl

from vedette.readers.distinct import each_distinct
from vedette.web import secrets

_RULES: dict[str, tuple[str, Callable[[str], str | None]]] = {
    "uri": (secrets.PASSWORD_IN_URL, secrets.url_without_passwords),
    "referrer": (secrets.PASSWORD_IN_URL, secrets.url_without_passwords),
    "body": (secrets.SECRET_IN_BODY, secrets.body_without_secrets),
    "headers": ("", secrets.headers_without_secrets),
}


def without_secrets(rows: pl.DataFrame) -> pl.DataFrame:
    for name, (pattern, cleaned) in _RULES.items():
        texts = rows[name]
        if texts.count() and len(places := texts.str.contains(pattern).arg_true()):
            safe = each_distinct(texts.gather(places), cleaned)
            rows = rows.with_columns(texts.clone().scatter(places, safe))
    for name in ("uri", "referrer"):
        urls = rows[name]
        if urls.count() and len(places := urls.str.contains(secrets.NAMES_TOKEN).arg_true()):
            safe = urls.gather(places).str.replace_all(secrets.TOKEN_IN_URL, "${1}********")
            rows = rows.with_columns(urls.clone().scatter(places, safe))
    return rows

"""Questions about columns of URLs."""

import polars as pl

_BEFORE_HOST = r"^(?:[A-Za-z*]+://(?:[^/?#@]*@)?)?"


def url_parts(url: pl.Expr) -> dict[str, pl.Expr]:
    """The `host` with any port, and the `path` with any query. The scheme may be missing."""
    rest = url.str.replace(_BEFORE_HOST, "").str.split_exact("#", 1).struct[0]
    host = rest.str.extract(r"^[^/?]*", 0)
    path = rest.str.strip_prefix(host)
    return {
        "host": host,
        "path": pl.when(path.str.starts_with("?")).then("/" + path).otherwise(path),
    }

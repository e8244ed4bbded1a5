"""A synthetic access log in the combined format, for timing."""

from pathlib import Path

import numpy as np
import polars as pl

_START = 1_714_557_600
_AGENTS = [
    f"Mozilla/5.0 ({system}) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{version}.0.0.0"
    " Safari/537.36"
    for system in ("Windows NT 10.0; Win64; x64", "X11; Linux x86_64", "Linux; Android 14; K")
    for version in range(60, 130)
]
# Each with its share in a hundred. Every one has a number in it, so URLs hardly ever repeat.
_REQUESTS = {
    "GET /static/img/product-{}.jpg": 40,
    "GET /shop/items/{}/reviews?page=2&sort=newest": 30,
    "GET /api/v2/orders/{}?fields=total%2Cstate": 15,
    "GET /go?to=https%3A%2F%2Fpartner.example%2Foffer%2F{}": 7,
    "POST /api/v2/cart/{}": 5,
    "GET /search?q=men%27s+shoes+{}&lang=en": 2,  # these two reach the model
    "GET /api/v2/list?filter=%7B%22owner%22%3A%22team+{}%22%7D": 1,
}


def access_log(path: Path, rows: int) -> None:
    """A day of 50,000 visitors."""
    random = np.random.default_rng(1)
    shapes = random.choice(list(_REQUESTS), rows, p=np.array(list(_REQUESTS.values())) / 100)
    visitor = pl.col("visitor")
    fields = pl.DataFrame(
        {
            "visitor": random.integers(0, 50_000, rows),
            "second": _START + np.sort(random.integers(0, 86_400, rows)),
            "shape": shapes,
            "number": random.integers(0, 10**9, rows),
            "status": random.choice([200, 304, 404], rows, p=[0.9, 0.07, 0.03]),
            "size": random.integers(200, 90_000, rows),
        }
    )
    around = pl.col("shape").str.split("{}")
    line = pl.format(
        '198.18.{}.{} - - [{} +0000] "{}{}{} HTTP/1.1" {} {} "https://shop.example/items/{}" "{}"',
        visitor // 250,
        visitor % 250 + 1,
        pl.from_epoch("second").dt.strftime("%d/%b/%Y:%H:%M:%S"),
        *(around.list.first(), "number", around.list.last(), "status", "size"),
        pl.col("number") % 99_991,
        pl.lit(pl.Series(_AGENTS)).gather(visitor % len(_AGENTS)),
    )
    fields.select(line).write_csv(path, include_header=False, quote_style="never")

"""The geometry of pictures, which `templates/charts.html` draws as inline SVG.

Marks lie on a grid that stretches to any width, and labels are placed in percent, so that text
keeps its size on a phone. Times are seconds since 1970.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import ClassVar, NamedTuple, Self

import polars as pl

from vedette.phrases import span

WIDTH, HEIGHT, MOST_LANES = 400, 100, 8
_MOST_DOTS, _MOST_TICKS, _FEWEST_BARS, _MOST_BARS = 900, 6, 16, 90
_HOUR, _DAY = 3600, 86_400
_MONTH, _YEAR = 30 * _DAY, 365 * _DAY
_TIME_STEPS = (
    *(1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800),
    *(hours * _HOUR for hours in (1, 2, 3, 6, 12)),
    *(days * _DAY for days in (1, 2, 7, 14, 30, 61, 122, 365, 731, 1826, 3653, 7305, 36_525)),
)

Wording = Callable[[float], str]


class Tick(NamedTuple):
    percent: float
    label: str


class Series(NamedTuple):
    name: str
    tone: str  # a class of the stylesheet
    shape: str  # `dots`, `bars` or `line`
    path: str


class Lane(NamedTuple):
    label: str
    series: list[Series]
    figure: str = ""
    link: str = ""
    severity: str = ""


@dataclass(frozen=True)
class Plot:
    """Values over time."""

    form: ClassVar[str] = "plot"
    title: str
    series: list[Series]
    times: list[Tick]
    values: list[Tick]
    has_key: bool
    note: str = ""


@dataclass(frozen=True)
class Lanes:
    """A labelled row for each thing: when it happened, or how large it is."""

    form: ClassVar[str] = "lanes"
    title: str
    lanes: list[Lane]
    times: list[Tick] = field(default_factory=list)
    note: str = ""


Picture = Plot | Lanes


def short(number: float) -> str:
    for suffix, scale, least in (("G", 1e9, 1e9), ("M", 1e6, 1e6), ("k", 1e3, 1e4)):
        if abs(number) >= least:
            return f"{number / scale:.3g}{suffix}"
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


class Period(NamedTuple):
    start: float
    end: float

    @classmethod
    def around(cls, first: float, last: float) -> Self:
        margin = max((last - first) * 0.02, (2 - (last - first)) / 2)
        return cls(first - margin, last + margin)

    @property
    def length(self) -> float:
        return self.end - self.start

    def x(self, time: float) -> int:
        return round((time - self.start) / self.length * WIDTH)

    def xs(self, time: pl.Expr, steps: int = WIDTH) -> pl.Expr:
        return ((time - self.start) / self.length * steps).clip(0, steps - 1).cast(pl.Int32)

    def ticks(self) -> list[Tick]:
        step = int(_step(self.length, _MOST_TICKS, _TIME_STEPS))
        forms = ((60, "%H:%M:%S"), (6 * _HOUR, "%H:%M"), (_DAY, "%d %b %Hh"), (_MONTH, "%d %b"))
        form = next((form for below, form in (*forms, (_YEAR, "%b %Y")) if step < below), "%Y")
        times = self._multiples(step) if step < _MONTH else self._months(round(step / _YEAR * 12))
        return [
            Tick(round(percent, 1), datetime.fromtimestamp(time, UTC).strftime(form))
            for time in times
            if 2 <= (percent := (time - self.start) / self.length * 100) <= 98
        ]

    def _multiples(self, step: int) -> Sequence[float]:
        return range(math.ceil(self.start / step) * step, math.floor(self.end) + 1, step)

    def _months(self, step: int) -> Sequence[float]:
        """The first day of every so many, as months differ in length."""
        first, last = (datetime.fromtimestamp(time, UTC).year for time in self)
        months = (month for month in range(first * 12, last * 12 + 12) if month % step == 0)
        return [datetime(m // 12, m % 12 + 1, 1, tzinfo=UTC).timestamp() for m in months]


class Scale(NamedTuple):
    """From zero to a round number."""

    top: float

    @classmethod
    def up_to(cls, most: float, least: float = 2) -> Self:
        most = max(most, least)
        power = 10 ** math.floor(math.log10(most))
        multiples = (1, 2, 4, 6, 8, 10) if power == 1 else (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10)
        return cls(next(each * power for each in multiples if each * power >= most))

    def ys(self, value: pl.Expr) -> pl.Expr:
        return (HEIGHT - value / self.top * HEIGHT).clip(0, HEIGHT).round().cast(pl.Int32)

    def ticks(self, words: Wording) -> list[Tick]:
        return [Tick(100 - share * 100, words(self.top * share)) for share in (0, 0.5, 1)]


def marks(rows: pl.DataFrame, value: pl.Expr, group: pl.Expr | str) -> pl.DataFrame:
    """Events as the drawing functions take them."""
    return rows.select(
        time=pl.col("time").dt.epoch("us") / 1e6,
        value=value.cast(pl.Float64).fill_null(0),
        group=pl.lit(group) if isinstance(group, str) else group,
    )


def dots(
    title: str, rows: pl.DataFrame, tones: Mapping[str, str], words: Wording = short, top: float = 0
) -> Plot:
    """A dot for each row's `value` at its `time`. `tones` colours the names in `group`."""
    period, scale = _period_of(rows), Scale.up_to(top or _most(rows["value"]))
    series = []
    for name, tone, own in _groups(rows, tones):
        spots = own.select(x=period.xs(pl.col("time")), y=scale.ys(pl.col("value"))).unique()
        # Thinned by a hash, since every nth of a sorted list would draw stripes.
        spots = spots.sort(pl.struct("x", "y").hash()).head(_MOST_DOTS).sort("x", "y")
        series.append(Series(name, tone, "dots", "".join(f"M{x} {y}h0" for x, y in spots.rows())))
    beyond = int((rows["value"] > scale.top).sum())
    note = f"{beyond:,} beyond the scale {'is' if beyond == 1 else 'are'} drawn at its top." * bool(
        beyond
    )
    return Plot(title, series, period.ticks(), scale.ticks(words), len(tones) > 1, note)


def bars(title: str, rows: pl.DataFrame, tones: Mapping[str, str], step: float = 0) -> Plot:
    """The sum of `value` in each `step` of time, stacked by `group`. The title gains the step."""
    first, last = _ends(rows)
    step = step or _step(last - first, _MOST_BARS, (0.1, *_TIME_STEPS))
    start = first - first % step
    number = max(int((last - start) // step) + 1, _FEWEST_BARS)
    period, width = Period(start, start + number * step), WIDTH / number
    sums = rows.group_by("group", bar=period.xs(pl.col("time"), number)).agg(pl.sum("value"))
    scale = Scale.up_to(_most(sums.group_by("bar").agg(pl.sum("value"))["value"]))
    floors, series = [float(HEIGHT)] * number, []
    for name, tone, own in _groups(sums, tones):
        path = ""
        for bar, value in own.filter(pl.col("value") > 0).select("bar", "value").sort("bar").rows():
            height = max(value / scale.top * HEIGHT, 1.5)  # one success among thousands must show
            path += _box(bar * width, floors[bar] - height, width * 0.8, height)
            floors[bar] -= height
        series.append(Series(name, tone, "bars", path))
    title += f" in each {f'{step:g} s' if step < 120 else span(step)}"
    return Plot(title, series, period.ticks(), scale.ticks(short), len(tones) > 1)


def totals(
    title: str, rows: pl.DataFrame, tones: Mapping[str, str], words: Wording = short
) -> Plot:
    """The running total of each group's `value`."""
    rows = rows.sort("time", "value").with_columns(pl.col("value").cum_sum().over("group"))
    period, scale = _period_of(rows), Scale.up_to(_most(rows["value"]))
    series = []
    for name, tone, own in _groups(rows, tones):
        steps = own.select(x=period.xs(pl.col("time")), y=scale.ys(pl.col("value")))
        steps = steps.filter((pl.col("y") != pl.col("y").shift()).fill_null(True))
        steps = steps.unique("x", keep="last", maintain_order=True)
        path = "".join(f"H{x}V{y}" for x, y in steps.rows())
        series.append(Series(name, tone, "line", f"M0 {HEIGHT}{path}H{WIDTH}"))
    return Plot(title, series, period.ticks(), scale.ticks(words), len(tones) > 1)


def moments(title: str, rows: pl.DataFrame) -> Lanes:
    """A lane for each of the commonest names in `group`, with a dot whenever it happened.

    Those with a row that `is_main` come first, and the others are grey.
    """
    period, x = _period_of(rows), pl.col("x")
    groups = rows.with_columns(x=period.xs(pl.col("time"))).group_by("group")
    found = groups.agg(
        x.unique().sort(), pl.col("is_main").any(), len=pl.sum("value"), first=pl.min("time")
    )
    ranked = found.sort("is_main", "len", "first", "group", descending=[True, True, False, False])
    shown = ranked.head(MOST_LANES).sort(~pl.col("is_main"), "first", "group")
    lanes = []
    for name, xs, is_main, times, _ in shown.rows():
        path = "".join(f"M{x} 50h0" for x in xs)
        tone = "main" if is_main else "quiet"
        lanes.append(Lane(name, [Series("", tone, "dots", path)], f"{times:,.0f}"))
    note = f"{MOST_LANES} of {len(found):,} sorts are shown." if len(found) > MOST_LANES else ""
    return Lanes(title, lanes, period.ticks(), note)


def spans(period: Period, times: Sequence[tuple[float, float]], tone: str) -> Series:
    """Stretches of time in a lane. The shortest still shows, as a dot."""
    ends = sorted({(period.x(start), period.x(end)) for start, end in times})
    return Series("", tone, "spans", "".join(f"M{start} 50H{end}" for start, end in ends))


def length(share: float, tone: str, top: float = 20, height: float = 60) -> Series:
    """A bar that fills this share of a lane."""
    return Series("", tone, "bars", _box(0, top, max(min(share, 1) * WIDTH, 1.5), height))


def _period_of(rows: pl.DataFrame) -> Period:
    return Period.around(*_ends(rows))


def _ends(rows: pl.DataFrame) -> tuple[float, float]:
    return rows.select(first=pl.min("time"), last=pl.max("time")).row(0)


def _step(seconds: float, most: int, steps: Sequence[float]) -> float:
    return next((step for step in steps if seconds / step <= most), steps[-1])


def _box(x: float, y: float, width: float, height: float) -> str:
    return f"M{x:.4g} {y:.3g}h{width:.3g}v{height:.3g}h-{width:.3g}z"


def _most(values: pl.Series) -> float:
    return float(values.to_frame().max().item() or 0)


def _groups(rows: pl.DataFrame, tones: Mapping[str, str]) -> list[tuple[str, str, pl.DataFrame]]:
    parts = rows.partition_by("group", as_dict=True)
    return [(name, tone, parts[name,]) for name, tone in tones.items() if (name,) in parts]

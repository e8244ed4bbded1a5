"""The `vedette` command."""

import atexit
import gc
import io
import sys
import traceback
from pathlib import Path
from typing import Annotated

import typer

import vedette
from vedette.cli import lab, lab_logs, reporting
from vedette.cli import rules as rule_commands
from vedette.cli.reporting import Page, ReportFormatOption, ShowAll, present, write_page
from vedette.cli.settings_file import Config, HomeNet, settings_from
from vedette.cli.talking import Format, say, show, warn, working
from vedette.errors import VedetteError
from vedette.events.feature_sets import FeatureSet
from vedette.outputs.formats import ReportFormat
from vedette.paths import check_report
from vedette.phrases import count
from vedette.results import Severity

FAIL_ON_REACHED, ERROR = 1, 2

app = typer.Typer(
    help="Turn captures and logs into a few ranked, explained incidents; train and compare"
    " the models that find them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


Evidence = Annotated[
    list[str],
    typer.Argument(
        metavar="PATH",
        help="Captures, NetFlow or IPFIX, and network, host, cloud or web logs: files,"
        " folders, zip or tar files, or - for standard input.",
        show_default=False,
    ),
]
Since = Annotated[
    str | None, typer.Option(metavar="TIME", help="Only events from then: ISO 8601, in UTC.")
]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="Only events up to then.")]
Year = Annotated[
    int | None, typer.Option("--year", metavar="YEAR", help="In which logs that write none begin.")
]
Zone = Annotated[
    str | None,
    typer.Option("--zone", metavar="NAME", help="Of logs that write none, such as Europe/Berlin."),
]
GeoIp = Annotated[
    Path | None,
    typer.Option("--geoip", metavar="FILE", help="A MaxMind-format database, to place logins."),
]


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"vedette {vedette.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def scan(
    paths: Evidence,
    format: ReportFormatOption = ReportFormat.TEXT,
    show_all: ShowAll = False,
    page: Page = None,
    case: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Keep events and incidents here, adding to earlier scans."
        ),
    ] = None,
    model: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Also run a model from `vedette train`; repeatable."),
    ] = None,
    fail_on: Annotated[
        Severity | None,
        typer.Option(
            case_sensitive=False,
            metavar="SEVERITY",
            help="Exit with 1 at info, low, medium, high or critical.",
        ),
    ] = None,
    baseline: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Also report departures from what `vedette baseline` learned."
        ),
    ] = None,
    rules: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Also run Suricata, Snort or Sigma rules; repeatable."),
    ] = None,
    intel: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Also look for these indicators; repeatable."),
    ] = None,
    home_net: HomeNet = None,
    since: Since = None,
    until: Until = None,
    year: Year = None,
    zone: Zone = None,
    geoip: GeoIp = None,
    host: Annotated[
        list[str] | None,
        typer.Option(metavar="ADDRESS", help="Only incidents that involve this host; repeatable."),
    ] = None,
    disable: Annotated[
        list[str] | None, typer.Option(metavar="DETECTOR", help="Leave one out; repeatable.")
    ] = None,
    config: Config = None,
) -> None:
    """Find and explain the incidents in some evidence."""
    check_report(page, paths)
    settings = settings_from(
        config, home_networks=home_net, log_year=year, log_zone=zone, geoip=geoip
    )
    settings = settings.changed(disabled=(*settings.disabled, *(disable or ())))
    with working() as progress:
        result = vedette.scan(
            paths,
            settings=settings,
            case=case,
            models=model or (),
            baseline=baseline,
            rules=rules or (),
            intel=intel or (),
            since=since,
            until=until,
            hosts=host or (),
            digests=page is not None,
            progress=progress,
        )
    present(result, format, show_all)
    write_page(result, page)
    if fail_on and any(incident.asks_at(fail_on) for incident in result.incidents):
        raise typer.Exit(FAIL_ON_REACHED)


@app.command()
def baseline(
    paths: Evidence,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="The file for `scan --baseline`.")
    ],
    home_net: HomeNet = None,
    since: Since = None,
    until: Until = None,
    year: Year = None,
    zone: Zone = None,
    geoip: GeoIp = None,
    config: Config = None,
) -> None:
    """Learn what is normal here, from evidence of an ordinary day or, better, week."""
    from vedette.outputs.baseline_summary import show_learned

    settings = settings_from(
        config, home_networks=home_net, log_year=year, log_zone=zone, geoip=geoip
    )
    with working() as progress:
        learned = vedette.learn_baseline(
            paths, output, settings=settings, since=since, until=until, progress=progress
        )
    show(Format.TEXT, lambda console: show_learned(learned, output, console), str)
    warn(learned.report)


@app.command()
def flows(
    paths: Evidence,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="A .parquet or .csv file.")
    ],
    features: Annotated[
        FeatureSet,
        typer.Option(
            case_sensitive=False,
            help="Vedette's own columns, or the corrected CICFlowMeter's flows and columns.",
        ),
    ] = FeatureSet.VEDETTE,
    config: Config = None,
) -> None:
    """Write the table of two-way flows, with their statistics."""
    from vedette.outputs.terminal import what_was_read

    with working() as progress:
        written, report = vedette.write_flows(
            paths, output, features=features, settings=settings_from(config), progress=progress
        )
    warn(report)
    say(f"{what_was_read(report)} Wrote {count(written, 'flow')} to {output}.")


@app.command()
def demo(
    folder: Annotated[
        Path, typer.Option("-o", "--output", metavar="DIR", help="Where the evidence is written.")
    ] = Path("vedette-demo"),
    format: ReportFormatOption = ReportFormat.TEXT,
    show_all: ShowAll = False,
    page: Page = Path("vedette-demo.html"),  # outside the folder, so that a scan of it is clean
) -> None:
    """Write a synthetic break-in amid ordinary traffic to files, and scan it. Nothing is sent."""
    from vedette.demo.scenario import write_scenario

    paths = write_scenario(folder)
    say(f"Wrote synthetic evidence to {folder}. Scanning it, as `vedette scan {folder}` does.\n")
    with working() as progress:
        result = vedette.scan(paths, digests=True, progress=progress)
    present(result, format, show_all)
    write_page(result, page)


app.command()(reporting.report)
app.command()(reporting.serve)
app.add_typer(rule_commands.app, name="rules")
for command in (lab.train, lab.predict, lab.evaluate, lab.compare, lab.models, lab.wrap):
    app.command()(command)
app.command()(lab_logs.templates)
app.command()(lab_logs.harmless)


def main() -> None:
    # Numba's import makes many objects and little garbage; collecting it is a fifth of a short run.
    gc.set_threshold(200_000)
    sys.setswitchinterval(0.001)  # threads that run kernels need the interpreter often, and briefly
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # evidence need not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="vedette")
    except (VedetteError, OSError) as error:
        say(f"Error: {error}", "red")
        sys.exit(ERROR)
    except (SystemExit, KeyboardInterrupt):
        raise
    except BaseException:  # a fault, or a panic in Polars, must not exit as "incident found" does
        traceback.print_exc()
        sys.exit(ERROR)

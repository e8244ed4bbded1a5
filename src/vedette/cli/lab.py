"""The model lab's commands."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import vedette
from vedette.cli import lab_options, lab_verdicts
from vedette.cli.lab_options import Attacks, Label, Normal, Rate
from vedette.cli.talking import Format, FormatOption, say, show, warn, working
from vedette.phrases import count, size
from vedette.results import Report

if TYPE_CHECKING:
    from vedette.learning.evaluation.results import Evaluation

Data = Annotated[
    list[str],
    typer.Argument(
        metavar="DATA",
        help="Benchmarks, CSV, ARFF or Parquet tables, Zeek or Argus logs, captures, text logs, or"
        " one sequence a line: files, folders or archives.",
        show_default=False,
    ),
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="From `vedette train` or `wrap`.")]
NewModel = Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The model file.")]
Page = Annotated[
    Path | None,
    typer.Option("--report", metavar="FILE", help="Also write an HTML page with plots."),
]
Families = Annotated[
    Literal["dbscan", "hierarchical"] | None,
    typer.Option(help="Group the flagged rows into families."),
]
_OWN_NETWORK = (
    "Whether it learned from the network that you will scan, and may raise incidents alone."
)


def _with_study_options(command: Callable[..., None]) -> Callable[..., None]:
    """Put the options that `train` and `compare` share in the place of `**options`."""
    own = inspect.signature(command)
    shared = inspect.signature(lab_options.shared).parameters.values()
    parameters = [*list(own.parameters.values())[:-1], *shared]
    command.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ |= lab_options.shared.__annotations__
    return command


@_with_study_options
def train(
    data: Data,
    output: NewModel,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="`vedette models` lists them. The default is hybrid, or event-counts for logs"
            " and traces.",
        ),
    ] = None,
    own_network: Annotated[
        bool | None,
        typer.Option(
            "--own-network/--other-network",
            metavar="",
            help=f"{_OWN_NETWORK} The default is yes, but for the benchmarks' layouts.",
            show_default=False,
        ),
    ] = None,
    format: FormatOption = Format.TEXT,
    report: Page = None,
    **options: Any,
) -> None:
    """Train a model on data or on a case's verdicts, and measure it on unseen rows."""
    from vedette.case.database import is_case

    if any(map(is_case, data)):
        others = {"model": model, "report": report} | lab_options.given(options)
        lab_verdicts.train(data, output, bool(own_network), format, others)
        return
    with working() as progress:
        training = vedette.train(
            data,
            output,
            model=model,
            own_network=own_network,
            report=report,
            progress=progress,
            **lab_options.given(options),
        )
    _show(training.evaluation, format, report)
    card = training.model.card
    rows = count(
        sum(each.rows for each in card.training_data), "sequence" if card.sequences else "row"
    )
    say(f"Wrote {card.name}, trained on {rows}, to {output} ({size(output.stat().st_size)}).")


@_with_study_options
def compare(
    data: Data,
    model: Annotated[
        list[str] | None,
        typer.Option(
            "--model",
            "--models",
            metavar="NAME,...",
            help="Or all. The default is twelve quick ones.",
        ),
    ] = None,
    format: FormatOption = Format.TEXT,
    report: Page = None,
    **options: Any,
) -> None:
    """Train and test several models on the same split."""
    with working() as progress:
        evaluation = vedette.compare(
            data, models=model or (), report=report, progress=progress, **lab_options.given(options)
        )
    _show(evaluation, format, report)


def evaluate(
    model: ModelFile,
    data: Data,
    attacks: Attacks = None,
    label: Label = None,
    normal: Normal = None,
    families: Families = None,
    format: FormatOption = Format.TEXT,
    report: Page = None,
) -> None:
    """Score a trained model on labelled data."""
    with working() as progress:
        evaluation = vedette.evaluate(
            model,
            data,
            attacks=attacks,
            label=label,
            normal=normal or (),
            families=families,
            report=report,
            progress=progress,
        )
    _show(evaluation, format, report)


def predict(
    model: ModelFile,
    data: Data,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="A .csv or .parquet file.")
    ],
    explain: Annotated[
        bool,
        typer.Option(
            "--explain",
            metavar="",
            help="Add each row's three weightiest features, or what a sequence lacked.",
        ),
    ] = False,
    families: Families = None,
    copy: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN,...", help="Columns of the input to repeat, such as an id."),
    ] = None,
    label: Annotated[
        str | None,
        typer.Option(
            metavar="first-field", help="Where lines start with a label, which is no event."
        ),
    ] = None,
) -> None:
    """Write a verdict for each row: attack, score and category."""
    from vedette.outputs.lab_text import families_in_words

    with working() as progress:
        found = vedette.write_predictions(
            model,
            data,
            output,
            explain=explain,
            families=families,
            copy=copy or (),
            label=label,
            progress=progress,
        )
    _warn(found.reading, found.reading.notes)
    flagged = int(found.rows["attack"].sum())
    say(f"Flagged {flagged:,} of {count(len(found.rows), 'row')}. Wrote them all to {output}.")
    if found.families:
        say(families_in_words(found.families))


def models(format: FormatOption = Format.TEXT) -> None:
    """List the models that can be trained, with their settings."""
    import json

    from vedette.learning.methods.catalogue import entries
    from vedette.learning.sequences import methods
    from vedette.outputs.lab_terminal import show_catalogue

    known = entries() + methods.entries()
    show(format, lambda console: show_catalogue(known, console), lambda: json.dumps(known))


def wrap(
    graph: Annotated[Path, typer.Argument(metavar="FILE.onnx", help="It must give probabilities.")],
    output: NewModel,
    features: Annotated[
        list[str], typer.Option(metavar="COLUMN,...", help="The columns of its input, in order.")
    ],
    classes: Annotated[
        str, typer.Option(metavar="NAME,...", help="Those of its output, the normal one first.")
    ] = "normal,attack",
    threshold: Annotated[
        float | None, typer.Option(metavar="SCORE", help="The default is just above 0.5.")
    ] = None,
    data: Annotated[
        list[str] | None,
        typer.Option("--data", metavar="DATA", help="Its normal rows give the typical values."),
    ] = None,
    label: Label = None,
    normal: Normal = None,
    false_alarm_rate: Rate = None,
    own_network: Annotated[
        bool, typer.Option("--own-network", metavar="", help=_OWN_NETWORK)
    ] = False,
) -> None:
    """Make a model file of your own ONNX model."""
    with working() as progress:
        model = vedette.wrap(
            graph,
            output,
            features=features,
            classes=classes,
            threshold=threshold,
            data=data,
            label=label,
            normal=normal or (),
            false_alarm_rate=false_alarm_rate,
            own_network=own_network,
            progress=progress,
        )
    say(f"Wrote {output}, with a threshold of {model.card.threshold:.4g}.")


def _show(evaluation: "Evaluation", format: Format, page: Path | None) -> None:
    from vedette.outputs.lab_terminal import show_evaluation

    show(
        format,
        lambda console: show_evaluation(evaluation, console),
        lambda: evaluation.model_dump_json(ensure_ascii=True),
    )
    _warn(evaluation, [])
    if page:
        say(f"Wrote the page to {page}.")


def _warn(evaluation: "Evaluation", notes: list[str]) -> None:
    warn(Report(evaluation.inputs, evaluation.passed_over, notes, []))

"""The options of `train` and `compare`. None stands for the default in `learning.options`."""

from typing import Annotated, Any, Literal

import typer

from vedette.errors import SettingsError


def _option(panel: str, help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(
        *names, help=help, metavar=metavar, rich_help_panel=panel, show_default=False
    )


_DATA, _SEQUENCES, _SPLIT, _TRAINING = "Data", "Logs and traces", "Split", "Training"
Label = Annotated[
    str | None,
    _option(
        _DATA,
        "The column of labels, if not the usual one. For logs and traces: first-field, or a CSV"
        " file of keys and labels.",
        "--label",
        metavar="COLUMN",
    ),
]
Normal = Annotated[
    list[str] | None,
    _option(_DATA, "The labels of normal rows, if not normal, benign or 0.", metavar="VALUE,..."),
]
Attacks = Annotated[
    list[str] | None,
    _option(_SEQUENCES, "Sequences that are all attacks; repeatable.", "--attacks", metavar="DATA"),
]
Rate = Annotated[
    float | None,
    _option(
        _TRAINING,
        "Set the threshold so that this share of normal rows is flagged. The default is 0.01 for"
        " hybrid and the novelty detectors, 0.001 for event-counts and 0.003 for deeplog;"
        " classifiers take the likelier class.",
        metavar="SHARE",
    ),
]


def shared(
    label: Label = None,
    normal: Normal = None,
    clean: Annotated[
        list[str] | None,
        _option(
            _DATA, "More data, all of it normal, such as a capture; repeatable.", metavar="DATA"
        ),
    ] = None,
    classes: Annotated[
        Literal["binary", "categories", "attacks"] | None,
        _option(
            _DATA, "binary, categories (the default; NSL-KDD has five) or attacks.", metavar="LEVEL"
        ),
    ] = None,
    features: Annotated[
        Literal["all", "portable"] | None,
        _option(_DATA, "all, or portable: those that `scan --model` computes.", metavar="SET"),
    ] = None,
    keep: Annotated[
        list[str] | None, _option(_DATA, "Use columns that are left out.", metavar="COLUMN,...")
    ] = None,
    drop: Annotated[
        list[str] | None, _option(_DATA, "Leave out more columns.", metavar="COLUMN,...")
    ] = None,
    distinct: Annotated[
        bool, _option(_DATA, "Use repeated rows once.", "--distinct", metavar="")
    ] = False,
    key: Annotated[
        str | None,
        _option(
            _SEQUENCES,
            "Group a log's lines by process, program, host, or what a regular expression finds.",
            "--key",
            metavar="KEY",
        ),
    ] = None,
    window: Annotated[
        str | None,
        _option(
            _SEQUENCES,
            "Cut a log by time (30s, 5m, 1h) or by lines (100). Without a key, the default is 1m.",
            metavar="LENGTH",
        ),
    ] = None,
    attacks: Attacks = None,
    test: Annotated[
        list[str] | None, _option(_SPLIT, "Test on this; repeatable.", metavar="DATA")
    ] = None,
    split: Annotated[
        Literal["random", "k-fold", "time", "dataset", "none"] | None,
        _option(
            _SPLIT,
            "random, k-fold, time, dataset or none. The default is a benchmark's official split"
            " if both its files are given, otherwise random.",
            metavar="HOW",
        ),
    ] = None,
    test_share: Annotated[
        float | None, _option(_SPLIT, "The default is 0.2.", metavar="SHARE")
    ] = None,
    folds: Annotated[
        int | None, _option(_SPLIT, "For k-fold. The default is 5.", metavar="N")
    ] = None,
    time: Annotated[
        str | None, _option(_SPLIT, "The column to split by time on.", "--time", metavar="COLUMN")
    ] = None,
    allow_repeats: Annotated[
        bool,
        _option(
            _SPLIT,
            "Let equal rows straddle the split, as most papers do.",
            "--allow-repeats",
            metavar="",
        ),
    ] = False,
    false_alarm_rate: Rate = None,
    select: Annotated[
        Literal["seagull", "chi2", "mutual-info"] | None,
        _option(_TRAINING, "Choose features by seagull, chi2 or mutual-info.", metavar="HOW"),
    ] = None,
    select_count: Annotated[
        int | None, _option(_TRAINING, "How many to keep. The default is half.", metavar="N")
    ] = None,
    balance: Annotated[
        Literal["none", "oversample", "undersample", "smote"] | None,
        _option(
            _TRAINING, "Even out the classes: oversample, undersample or smote.", metavar="HOW"
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        _option(_TRAINING, "A model's setting; repeatable.", "--set", metavar="NAME=VALUE"),
    ] = None,
    seed: Annotated[int | None, _option(_TRAINING, "The default is 0.", metavar="N")] = None,
) -> None:
    """Only its signature is used."""


def given(options: dict[str, Any]) -> dict[str, Any]:
    """As the Python API takes them."""
    pairs = [each.partition("=") for each in options["settings"] or ()]
    if bare := [name for name, is_pair, _ in pairs if not is_pair]:
        raise SettingsError(f"--set takes NAME=VALUE, not {bare[0]}")
    return options | {"settings": {name.strip(): value.strip() for name, _, value in pairs}}

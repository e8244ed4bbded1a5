"""The flow table of some evidence. It imports no detector, so that it starts quickly."""

import os
import warnings
from pathlib import Path

import polars as pl

from vedette.events import cic_columns
from vedette.events.feature_sets import FeatureSet
from vedette.events.store import EventStore
from vedette.events.tables import SCHEMAS, Table
from vedette.outputs import table_file
from vedette.paths import Paths, check_outputs, listed
from vedette.progress import Progress
from vedette.readers.evidence import EvidenceReader, Reading
from vedette.results import Report
from vedette.settings import Settings

_DEFAULTS, _SILENT = Settings(), Progress()


def flows(
    paths: Paths,
    *,
    features: str = FeatureSet.VEDETTE,
    settings: Settings = _DEFAULTS,
    progress: Progress = _SILENT,
) -> pl.DataFrame:
    """The flow table of some evidence, in order of time. Damaged inputs cause a warning each.

    With `features="cic"`, the flows and columns are those of the corrected CICFlowMeter.
    """
    store, reading = _read_flows(paths, FeatureSet.named(features), settings, progress)
    for each in reading.inputs:
        if each.problem:
            warnings.warn(f"{each.path}: {each.problem}", stacklevel=2)
    time = cic_columns.TIME if features == FeatureSet.CIC else "time"
    return store.tables()[Table.FLOW].sort(time, maintain_order=True).collect()


def write_flows(
    paths: Paths,
    output: str | os.PathLike[str],
    *,
    features: str = FeatureSet.VEDETTE,
    settings: Settings = _DEFAULTS,
    progress: Progress = _SILENT,
) -> tuple[int, Report]:
    """Write the flow table as .parquet or .csv, in bounded memory.

    Returns the number of flows, and a report of what was read.
    """
    paths, output = listed(paths), Path(output)
    check_outputs([output], paths)
    with table_file.writing(output) as write:
        store, reading = _read_flows(paths, FeatureSet.named(features), settings, progress)
        check_outputs([output], [each.path for each in reading.inputs])  # those found in folders
        progress.stage("Writing", 0)
        written = write(store.tables()[Table.FLOW])
    return written, Report(reading.inputs, reading.passed_over, reading.notes, [])


def _read_flows(
    paths: Paths, features: FeatureSet, settings: Settings, progress: Progress
) -> tuple[EventStore, Reading]:
    schema = cic_columns.SCHEMA if features == FeatureSet.CIC else SCHEMAS[Table.FLOW]
    store = EventStore(settings.event_memory_bytes, schemas=SCHEMAS | {Table.FLOW: schema})

    def keep_flows(table: Table, rows: pl.DataFrame) -> None:
        if table == Table.FLOW:
            store.add(table, rows)

    reader = EvidenceReader(keep_flows, settings, progress, flows_only=True, features=features)
    return store, reader.read(listed(paths))

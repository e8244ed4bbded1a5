"""Checking where the lab's results will go, against its data."""

import polars as pl

from vedette.learning.datasets.dataset import Data, Dataset, arguments_of
from vedette.paths import Destination, check_outputs


def check_destinations(outputs: list[Destination], *inputs: Data | None) -> None:
    given = [each for data in inputs if data is not None for each in arguments_of(data)]
    check_outputs(outputs, [each for each in given if not isinstance(each, pl.DataFrame)])


def check_unread(outputs: list[Destination], data: Dataset) -> None:
    """Once it is known which files in a folder are inputs."""
    check_destinations(outputs, [each.path for each in data.inputs if each.format != "frame"])

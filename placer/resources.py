"""Where the shipped data folders are, in a checkout and in an installed wheel."""

from pathlib import Path
from typing import Literal


def data_folder(name: Literal["models", "datasets", "scenarios"]) -> Path:
    package = Path(__file__).resolve().parent
    installed = package / "data" / name
    return installed if installed.is_dir() else package.parent / name

"""Rows of a dataclass as a table, with the same columns and types whether or not there are any."""

from collections.abc import Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from placer.export.tables import _DTYPES as DTYPES

if TYPE_CHECKING:
    from pandas import DataFrame


def frame(kind: Any, rows: Sequence[object]) -> "DataFrame":
    import pandas as pd

    return pd.DataFrame(
        {
            field.name.removesuffix("_"): pd.Series(
                [getattr(row, field.name) for row in rows], dtype=DTYPES.get(field.type, "string")
            )
            for field in fields(kind)
        }
    )

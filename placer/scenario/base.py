"""What every input type shares.

A field is declared once, on its type. Its name gives its unit and its docstring its line in the manual. The
marks below, put anywhere in its annotation, say how the loader is to read and check it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Annotated, Any, Literal, NoReturn, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator

K = TypeVar("K")
V = TypeVar("V")


class ByPeriod(Enum):
    """Marks a number that may be given by period, and says what it is before the first period named."""

    ZERO = "0"
    FIRST = "first value"
    NO_LIMIT = "no limit"
    REFUSED = "refused"
    """Where that could mean either 0 or no limit."""


class Ref:
    """Marks an id, a list of ids or a mapping's keys as naming rows of these tables."""

    def __init__(self, *tables: str) -> None:
        self.tables = tables


@dataclass(frozen=True)
class Needs:
    """Marks a field that has no meaning without this other field of its row."""

    field: str
    is_harmless: bool = False
    """It may be true of the row all the same, as in a table's column, and so gets only a warning."""


@dataclass(frozen=True)
class AtMost:
    """Marks a number that may not exceed this other field of its row."""

    field: str


class Derived:
    """Marks a field that a scenario always has, but that the loader works out where the input has none."""


NODES = ("campuses", "junctions")
WORKLOADS = ("training", "inference", "loads", "preemptible")

Id = Annotated[str, Field(min_length=1)]
CampusId = Annotated[Id, Ref("campuses")]
NodeId = Annotated[Id, Ref(*NODES)]
RouteId = Annotated[Id, Ref("routes")]
AcceleratorId = Annotated[Id, Ref("accelerators")]
WorkloadId = Annotated[Id, Ref(*WORKLOADS)]
EndId = Annotated[Id, Ref(*NODES, *WORKLOADS)]
"""An end of some traffic: a node or a workload."""
Amount = Annotated[float, Field(ge=0)]
Price = Annotated[Amount, ByPeriod.FIRST]
Positive = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Share = Annotated[float, Field(gt=0, le=1)]
AtLeastOne = Annotated[float, Field(ge=1)]
Count = Annotated[int, Field(ge=0)]
PositiveCount = Annotated[int, Field(ge=1)]
Stage = Literal["train", "prefill", "decode", "load", "preemptible"]
CircuitKind = Literal[
    "training", "kv", "flow", "uplink", "checkpoint", "telemetry", "expert_shards", "weights", "move"
]


def _one_for_each_hour(factors: tuple[float, ...]) -> tuple[float, ...]:
    if len(factors) != 24:
        raise ValueError(f"has {len(factors)} factors, and needs one for each of the 24 hours")
    return factors


Hourly = Annotated[tuple[Amount, ...], AfterValidator(_one_for_each_hour)]

Longitude = Annotated[float, Field(ge=-180, le=180)]
Latitude = Annotated[float, Field(ge=-90, le=90)]


def from_numpy(value: Any) -> Any:
    """A NumPy or pandas number or array as Python's own. Anything else stays as it is."""
    return value.tolist() if hasattr(value, "tolist") else value


class FrozenMap(dict[K, V]):
    """A dict that cannot change. Unlike a `MappingProxyType`, it hashes, pickles and serialises."""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("this mapping is frozen: change a copy")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenMap, (dict(self),)


class Frozen(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, populate_by_name=True, use_attribute_docstrings=True
    )

    @field_validator("*")
    @classmethod
    def _freeze(cls, value: object) -> object:
        return FrozenMap(value) if isinstance(value, dict) else value


class Row(Frozen):
    id: Id
    extra: Mapping[str, str] = Field(default_factory=FrozenMap)
    """A file's other columns, as text. They change nothing, and are passed to the outputs."""

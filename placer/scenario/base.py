"""What every input type shares."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NoReturn, TypeVar

from pydantic import BaseModel, ConfigDict, Field, field_validator

K = TypeVar("K")
V = TypeVar("V")

Id = Annotated[str, Field(min_length=1)]
Amount = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Share = Annotated[float, Field(gt=0, le=1)]
AtLeastOne = Annotated[float, Field(ge=1)]
Count = Annotated[int, Field(ge=0)]
PositiveCount = Annotated[int, Field(ge=1)]
CircuitKind = Literal["training", "kv", "flow", "uplink", "checkpoint", "telemetry", "expert_shards", "move"]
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
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        populate_by_name=True,
        use_attribute_docstrings=True,
    )

    @field_validator("*")
    @classmethod
    def _freeze(cls, value: object) -> object:
        return FrozenMap(value) if isinstance(value, dict) else value


class Row(Frozen):
    id: Id
    extra: Mapping[str, str] = Field(default_factory=FrozenMap)
    """A file's other columns, as text. They change nothing, and are passed to the outputs."""

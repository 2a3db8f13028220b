"""A Pyomo model that is built up by name, so that each family of constraints can be found in it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, TypeAlias

from pyomo.core import ConcreteModel, ConstraintList, Integers, VarList, quicksum

Var: TypeAlias = Any
Expr: TypeAlias = Any
"""A number, a variable or a linear expression."""


def total(terms: Iterable[Expr]) -> Expr:
    return quicksum(terms)


class Model:
    def __init__(self) -> None:
        self.pyomo = ConcreteModel()
        self.variables: dict[str, list[Var]] = defaultdict(list)
        self.constraints: list[Any] = []
        self.costs: dict[str, list[Expr]] = defaultdict(list)
        """USD a year by item, without what is committed."""
        self.impossible = False
        """Set by a constraint that fails with no variable in it."""
        self._lists: dict[str, Any] = {}

    def _list(self, name: str, kind: type) -> Any:
        if name not in self._lists:
            self._lists[name] = kind()
            self.pyomo.add_component(name, self._lists[name])
        return self._lists[name]

    def amount(self, name: str, most: float | None = None) -> Var:
        variable = self._list(name, VarList).add()
        variable.setlb(0)
        variable.setub(most)
        variable.set_value(0, skip_validation=True)
        self.variables[name].append(variable)
        return variable

    def count(self, name: str, most: float | None = None) -> Var:
        variable = self.amount(name, most)
        variable.domain = Integers
        return variable

    def choice(self, name: str) -> Var:
        return self.count(name, 1)

    def one_of(self, name: str, options: int, chosen: Expr = 1) -> list[Expr]:
        """A choice for each option, of which one is made if `chosen` is 1 and none if it is 0."""
        if options == 1:
            return [chosen]
        choices = [self.choice(name) for _ in range(options)]
        self.require(f"one_{name}", total(choices) == chosen)
        return choices

    def choices(self) -> dict[str, list[int]]:
        """The whole-number variables' present values, by name."""
        whole = {
            name: variables
            for name, variables in self.variables.items()
            if variables and variables[0].is_integer()
        }
        return {name: [round(variable.value) for variable in variables] for name, variables in whole.items()}

    def require(self, name: str, relation: Any) -> None:
        if isinstance(relation, bool):
            self.impossible |= not relation
        else:
            self.constraints.append(self._list(name, ConstraintList).add(relation))

    def pay(self, item: str, usd: Expr) -> None:
        self.costs[item].append(usd)

    def cost(self, items: Iterable[str] | None = None) -> Expr:
        return total(
            usd for item in (list(self.costs) if items is None else items) for usd in self.costs[item]
        )

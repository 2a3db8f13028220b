"""One way to spoil a good plan or its scenario, and the violation that must follow."""

from typing import NamedTuple


class Damage(NamedTuple):
    rule: str
    subject: str
    example: object
    plan: dict
    scenario: dict | None = None
    excess: tuple | None = None
    period: int | None = None
    future: str | None = None


def limit(rule, subject, example, scenario, excess, unit, *when):
    """The plan stays as it is, and the scenario asks for more."""
    return Damage(rule, subject, example, {}, scenario, (excess, unit), *when)

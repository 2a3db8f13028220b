"""No damage to a plan makes the checker raise."""

import contextlib
import math
import random
from collections.abc import Mapping

import pytest
from check.buildouts import BUILDOUTS
from check.examples import DROP, EXAMPLES, edited
from pydantic import BaseModel, ValidationError

from placer.api import from_mapping
from placer.checker import check
from placer.plan.model import Plan

NUMBERS = [0, -1, 1, 2, 3, 7, 0.5, 5e-324, 1e-9, 1e9, 10**15, 1.7e308, -1.7e308, 10**400, None]
WORDS = ["", "nowhere", "data", "local_sgd", "single", "kv", "uplink", "flow", "training", "load", None]


def places(data, trail=()):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield ".".join(map(str, (*trail, key))), value
        if isinstance(value, dict | list):
            yield from places(value, (*trail, key))


def damaged(rng, plan):
    found = list(places(plan))
    place, value = rng.choice(found)
    if isinstance(value, list):
        choices = [[], value[::-1], value + value[:1], value[1:]]
    elif isinstance(value, int | float):
        choices = NUMBERS
    elif isinstance(value, dict):
        choices = [DROP]
    else:
        choices = WORDS + [word for _, word in found if isinstance(word, str)]
    return edited(plan, {place: rng.choice(choices)})


def with_nan(record):
    """Each copy with one number made NaN, which only `model_copy` lets in."""
    if isinstance(record, float):
        yield math.nan
    elif isinstance(record, tuple):
        for at, row in enumerate(record):
            yield from ((*record[:at], bad, *record[at + 1 :]) for bad in with_nan(row))
    elif isinstance(record, Mapping):
        for key, value in record.items():
            yield from ({**record, key: bad} for bad in with_nan(value))
    elif isinstance(record, BaseModel):
        for name, value in record:
            yield from (record.model_copy(update={name: bad}) for bad in with_nan(value))


@pytest.mark.parametrize("example", EXAMPLES + BUILDOUTS)
def test_a_nan_anywhere_fails(example):
    data, good = example()
    scenario = from_mapping(data)
    assert {check(scenario, plan).ok for plan in with_nan(Plan.model_validate(good))} == {False}


@pytest.mark.parametrize("example", EXAMPLES + BUILDOUTS)
def test_random_damage_gives_violations(example):
    data, good = example()
    scenario, rng = from_mapping(data), random.Random(example.__name__)
    total = good["cost"]["total_usd_per_year"]
    results = []
    for _ in range(500):
        bad, plan = good, None
        for _ in range(rng.randint(1, 3)):
            bad = damaged(rng, bad)
        with contextlib.suppress(ValidationError):
            plan = Plan.model_validate(bad)
        if plan:
            results.append(check(scenario, plan))
    assert len({violation.rule for result in results for violation in result.violations}) >= 10
    assert all(result.total_usd_per_year == pytest.approx(total) for result in results if result.ok)

"""What the relaxation is built from."""

from collections.abc import Mapping

from placer.candidates import prices
from placer.candidates.families import Group, JobFamilies, group_campuses
from placer.candidates.holdings import Holding, charge, holding_of
from placer.candidates.horizon import Horizon
from placer.candidates.layouts import JobOptions
from placer.candidates.ledger import Ledger
from placer.candidates.skeleton import Skeleton
from placer.candidates.stretches import Stretches
from placer.candidates.study import Study
from placer.scenario.timeline import Moment

FAMILIES_IN_ALL = 6000
FEWEST_FAMILIES_A_JOB = 300


class Survey:
    def __init__(
        self,
        study: Study,
        jobs: Mapping[str, JobOptions],
        groups: list[Group],
        most_families: int,
        sunk_usd: float,
    ) -> None:
        self.study, self.sunk_usd = study, sunk_usd
        self.groups = groups
        self.families = {
            job: JobFamilies(options, self.groups, most_families) for job, options in jobs.items()
        }
        self.skeleton = Skeleton(study, self.groups)


def all_groups(horizon: Horizon) -> list[Group]:
    return group_campuses(horizon.studies[horizon.moments[-1]])


def surveys(horizon: Horizon, only: list[Group] | None = None) -> dict[Moment, Survey]:
    """One that leaves campuses out can suggest placements, but gives no bound."""
    jobs = sum(map(len, horizon.jobs.values()))
    most = max(FEWEST_FAMILIES_A_JOB, FAMILIES_IN_ALL // max(jobs, 1))
    sunk_usd, groups = _sunk_usd(horizon), only or all_groups(horizon)
    return {
        m: Survey(study, horizon.jobs[m], groups, most, sunk_usd[m]) for m, study in horizon.studies.items()
    }


def _sunk_usd(horizon: Horizon) -> dict[Moment, float]:
    """The floors price all capacity as new, so they overstate by at most the existing hops' capital."""
    existing = holding_of(horizon.scenario, Stretches(horizon).existing)
    held, as_new, as_sunk = dict.fromkeys(horizon.moments, existing), Ledger(horizon), Ledger(horizon)
    charge(as_new, held, Holding())
    charge(as_sunk, held, existing)
    leases = horizon.scenario.index.leases
    one_offs_usd = sum(
        count * prices.annuity_usd(horizon.scenario, leases[lease].one_off_usd, leases[lease].term_years)
        for lease, count in existing.leased.items()
    )
    return {m: sum(as_new.terms(m)) - sum(as_sunk.terms(m)) + one_offs_usd for m in horizon.moments}

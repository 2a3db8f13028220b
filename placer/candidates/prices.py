"""Yearly prices, as the model sees them."""

from placer.physics.serving import least_gpus
from placer.scenario.catalog import Optic
from placer.scenario.model import Scenario
from placer.scenario.sites import Campus, Lease
from placer.scenario.workloads import GpuWorkload, Training

HOURS_PER_YEAR = 8760


def annuity_usd(scenario: Scenario, capex_usd: float, life_years: float | None) -> float:
    rate, years = scenario.economics.discount_rate, life_years or scenario.economics.equipment_life_years
    return capex_usd * rate / (1 - (1 + rate) ** -years) if rate else capex_usd / years


def gpu_usd(scenario: Scenario, workload: GpuWorkload) -> float:
    accelerator = scenario.index.accelerators[workload.accelerator]
    return annuity_usd(scenario, accelerator.capex_usd, accelerator.life_years)


def gpu_mw(scenario: Scenario, workload: GpuWorkload) -> float:
    return scenario.index.accelerators[workload.accelerator].system_watts / 1e6


def job_value_usd(scenario: Scenario, job: Training) -> float:
    """What doubling a job's step time would cost."""
    value_usd = job.gpu_value_usd_per_year
    return job.gpus * (gpu_usd(scenario, job) if value_usd is None else value_usd)


def committed_usd(scenario: Scenario) -> float:
    training = sum(job.gpus * gpu_usd(scenario, job) for job in scenario.training)
    serving = sum(
        sum(least_gpus(scenario, service)) * gpu_usd(scenario, service) for service in scenario.inference
    )
    return training + serving


def it_mw_usd(scenario: Scenario, campus: Campus) -> dict[str, float]:
    """One IT MW at a campus, by cost item."""
    mwh = campus.pue * HOURS_PER_YEAR
    return {
        "energy": mwh * campus.energy_usd_per_mwh,
        "carbon": mwh * (campus.carbon_kg_per_mwh or 0) / 1000 * scenario.economics.carbon_usd_per_tonne,
        "capacity": campus.capacity_usd_per_it_mw_year,
    }


def wavelength_usd(scenario: Scenario, optic: Optic) -> float:
    return 2 * annuity_usd(scenario, optic.capex_usd + optic.port_capex_usd, optic.life_years)


def lease_usd(scenario: Scenario, lease: Lease) -> float:
    return lease.usd_per_year + 2 * annuity_usd(scenario, lease.port_capex_usd, lease.life_years)


def transport_usd_per_gbps(scenario: Scenario, transport_id: str | None) -> float:
    if transport_id is None:
        return 0
    transport = scenario.index.transports[transport_id]
    return 2 * annuity_usd(scenario, transport.capex_usd_per_gbps, transport.life_years)

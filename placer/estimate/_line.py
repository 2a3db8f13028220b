"""The GSNR of one amplified line."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from placer.estimate._arguments import catalog, checked, find, refusal
from placer.physics.gn_model import Glass, Signal, span_noise, to_db, worst_noise
from placer.physics.optics import TRANSMITTER_NOISE, signal_of
from placer.scenario.base import Amount, Positive
from placer.scenario.catalog import Optic

Decibels = Annotated[float, Field(ge=-60, le=60)]
LINE_SYSTEMS = {"C": "c", "C+L": "c-l"}
MOST_SPAN_LOSS_DB = 100


@dataclass(frozen=True)
class SpanEstimate:
    length_km: float
    loss_db: float
    """With its connectors."""
    launch_dbm: float
    """For each channel."""
    gsnr_db: float
    """If it were the only span."""


@dataclass(frozen=True)
class LineEstimate:
    """Every ratio is that of the worst channel, in 0.1 nm."""

    line_gsnr_db: float
    """Before terminals and margin."""
    gsnr_db: float
    """With the terminals: what a plan compares with an optic's required OSNR and the margin."""
    amplifier_osnr_db: float
    """From amplifier noise alone, with what Raman scattering between the bands takes."""
    nonlinear_snr_db: float
    """From nonlinear interference alone."""
    length_km: float
    dispersion_ps_per_nm: float
    channels: int
    spans: tuple[SpanEstimate, ...]


@checked
def line(
    *,
    spans_km: Annotated[Sequence[Positive], Field(min_length=1)],
    baud_gbd: Annotated[float, Field(ge=1)],
    spacing_ghz: Positive,
    launch_dbm: Decibels | None = None,
    noise_figure_db: Decibels = 5.5,
    loss_db_per_km: Positive | None = None,
    connectors_db: Amount = 1,
    fiber: str = "g652",
    bands: Literal["C", "C+L"] = "C",
) -> LineEstimate:
    """With every channel lit. Each span has its best launch power unless `launch_dbm` is given."""
    kind = find(catalog().fibers, "fiber", fiber)
    glass = Glass(loss_db_per_km or kind.loss_db_per_km, kind.dispersion_ps_per_nm_km, kind.gamma_per_w_km)
    signal = _signal(baud_gbd, spacing_ghz, bands)
    signal = signal._replace(noise_figure_db=noise_figure_db, connectors_db=connectors_db)
    losses_db = [km * glass.loss_db_per_km + connectors_db for km in spans_km]
    if max(losses_db) > MOST_SPAN_LOSS_DB:
        message = f"a span loses {max(losses_db):,.0f} dB, which no amplifier makes up"
        raise refusal("spans_km", message, "give the km between each amplifier and the next")
    noises = [span_noise(((km, glass),), signal, 0, launch_dbm) for km in spans_km]
    total, nonlinear = worst_noise(noises), math.fsum(noise.nonlinear for noise in noises)
    if not 0 < nonlinear < total:
        raise OverflowError
    return LineEstimate(
        line_gsnr_db=-to_db(total),
        gsnr_db=-to_db(total + TRANSMITTER_NOISE),
        amplifier_osnr_db=-to_db(total - nonlinear),
        nonlinear_snr_db=-to_db(nonlinear),
        length_km=sum(spans_km),
        dispersion_ps_per_nm=sum(spans_km) * glass.dispersion_ps_per_nm_km,
        channels=sum(count for _, count in signal.channels),
        spans=tuple(
            SpanEstimate(km, loss_db, noise.launch_dbm, -to_db(worst_noise([noise])))
            for km, loss_db, noise in zip(spans_km, losses_db, noises, strict=True)
        ),
    )


def _signal(baud_gbd: float, spacing_ghz: float, bands: str) -> Signal:
    if baud_gbd > spacing_ghz:
        raise refusal("baud_gbd", f"{baud_gbd:g} GBd does not fit a spacing of {spacing_ghz:g} GHz")
    optic = Optic(id="estimate", gbps=1, capex_usd=0, baud_gbd=baud_gbd, spacing_ghz=spacing_ghz)
    signal = signal_of(optic, catalog().line_systems[LINE_SYSTEMS[bands]])
    if signal is None:
        raise refusal("spacing_ghz", f"{spacing_ghz:g} GHz is wider than a band")
    return signal

"""What a transport makes of a circuit. The shapes are assumptions: no absolute measurement is public."""

from placer.scenario.catalog import Transport


def goodput_fraction(transport: Transport | None, rtt_ms: float) -> float:
    """f / (1 + RTT / half RTT): flat nearby, and then falling as 1 / RTT, as any fixed window does."""
    if transport is None:
        return 1.0
    if transport.half_goodput_rtt_ms is None:
        return transport.goodput_fraction
    return transport.goodput_fraction / (1 + rtt_ms / transport.half_goodput_rtt_ms)


def jitter_us(transport: Transport | None, rtt_ms: float) -> float:
    """The tail of the queueing delay, one way. It grows with the RTT, as the queues do."""
    if transport is None:
        return 0.0
    return transport.jitter_us + transport.jitter_us_per_rtt_ms * rtt_ms


def bdp_mb(gbps: float, rtt_ms: float) -> float:
    """The bandwidth-delay product: what is in flight."""
    return gbps * rtt_ms / 8


def buffer_mb(transport: Transport | None, gbps: float, rtt_ms: float) -> float:
    """A lossless link must absorb all that is in flight after a pause, unless its transport paces senders."""
    return bdp_mb(gbps, rtt_ms) * (transport.buffer_bdp_fraction if transport else 1)

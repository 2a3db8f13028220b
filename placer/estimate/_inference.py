"""The GPUs, bandwidth and waiting times of one inference service."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from placer.estimate._arguments import catalog, checked, find, find_llm, refusal
from placer.physics import serving
from placer.scenario.base import Amount, Positive, PositiveCount
from placer.scenario.workloads import Inference, Precision


@dataclass(frozen=True)
class InferenceEstimate:
    prefill_gpus: int
    decode_gpus: int
    prefill_tokens_per_s_per_gpu: float
    """Of tokens not in the cache, on a busy GPU."""
    decode_tokens_per_s_per_gpu: float
    prefill_instance_gpus: int
    decode_instance_gpus: int | None
    """None, like the batch, where the decode rate is measured."""
    batch: int | None
    tpot_ms: float
    ttft_ms: float
    """The mean: the user's RTT and the three parts below."""
    queue_ms: float
    prefill_ms: float
    kv_ms: float
    """The KV cache's one-way delay, and the part of its transfer that prefill does not hide."""
    tail_ttft_ms: float
    """With the 99th percentile of the wait in the queue."""
    kv_bytes_per_token: int
    kv_gbps: float
    """What the KV caches need, with headroom, if prefill and decode are on different campuses."""
    warnings: tuple[str, ...]


@checked
def inference(
    *,
    llm: str | Path,
    accelerator: str,
    prompt_tokens: Positive,
    output_tokens: Positive,
    requests_per_s: Positive = 1,
    ttft_ms: Positive = 2000,
    tpot_ms: Positive = 50,
    precision: Precision | None = None,
    kv_precision: Precision = "bf16",
    gpus_per_instance: PositiveCount | None = None,
    prefill_tokens_per_s_per_gpu: Positive | None = None,
    decode_tokens_per_s_per_gpu: Positive | None = None,
    prefix_cache_hit: Annotated[float, Field(ge=0, lt=1)] = 0,
    utilisation: Annotated[float, Field(gt=0, lt=1)] | None = None,
    user_rtt_ms: Amount = 0,
    rtt_ms: Amount | None = None,
    gbps: Positive | None = None,
) -> InferenceEstimate:
    """`rtt_ms` and `gbps` are those between prefill and decode, where they are on different campuses.

    The other arguments are the fields of a scenario's `inference` row: `ttft_ms` and `tpot_ms` are targets.
    """
    fields = {name: value for name, value in locals().items() if name in Inference.model_fields}
    service = Inference(**{**fields, "id": "estimate", "llm": str(llm)})
    model, gpu = find_llm(llm), find(catalog().accelerators, "accelerator", accelerator)
    if (rtt_ms is None) != (gbps is None):
        raise refusal("rtt_ms" if rtt_ms is None else "gbps", "is needed too, to part prefill from decode")
    needs = serving.profile_on(service, model, gpu)
    busy = utilisation or 1
    mean_ms = serving.ttft_ms(needs, user_rtt_ms, rtt_ms, gbps)
    kv_gbps = requests_per_s * needs.kv_gbps_per_request_s
    if not math.isfinite(mean_ms + kv_gbps):
        raise OverflowError
    new_tokens = prompt_tokens * (1 - prefix_cache_hit)
    misses = {
        f"the TTFT is over the target of {ttft_ms:g} ms": mean_ms > ttft_ms,
        f"no instance meets a TPOT of {tpot_ms:g} ms; these figures are the fastest's": not needs.meets_tpot,
        f"the KV caches need {kv_gbps:,.1f} Gb/s, which is more than the link has": kv_gbps
        > (gbps or math.inf),
    }
    return InferenceEstimate(
        prefill_gpus=serving.whole_gpus(requests_per_s * needs.prefill_gpus_per_request_s),
        decode_gpus=serving.whole_gpus(requests_per_s * needs.decode_gpus_per_request_s),
        prefill_tokens_per_s_per_gpu=new_tokens / (needs.prefill_gpus_per_request_s * busy),
        decode_tokens_per_s_per_gpu=output_tokens / (needs.decode_gpus_per_request_s * busy),
        prefill_instance_gpus=needs.prefill_instance_gpus,
        decode_instance_gpus=needs.decode_instance_gpus,
        batch=needs.batch,
        tpot_ms=needs.tpot_ms,
        ttft_ms=mean_ms,
        queue_ms=needs.queue_ms,
        prefill_ms=needs.prefill_ms,
        kv_ms=serving.kv_ms(needs, rtt_ms, gbps),
        tail_ttft_ms=serving.tail_ttft_ms(needs, user_rtt_ms, rtt_ms, gbps),
        kv_bytes_per_token=serving.kv_bytes_per_token(model, kv_precision),
        kv_gbps=kv_gbps,
        warnings=(*serving.doubts(service, model, gpu), *(text for text, missed in misses.items() if missed)),
    )

"""One serving instance: a roofline model of prefill and decode, after Pope et al. 2022.

It holds for dense models under tensor parallelism inside one scale-up domain.
"""

from dataclasses import dataclass

from placer.scenario.catalog import Accelerator, Llm
from placer.scenario.workloads import Precision

BYTES = {"bf16": 2, "fp8": 1}
USABLE_HBM = 0.9


@dataclass(frozen=True)
class Engine:
    """How well the serving software uses a GPU. Fitted to TensorRT-LLM's Llama 70B throughput."""

    flops_fraction: float = 0.638
    step_overhead_s: float = 0.0071
    link_gb_per_s: float = 168


def kv_bytes_per_token(llm: Llm, precision: Precision) -> int:
    """A key and a value for each KV head and layer, or one latent vector a layer (DeepSeek-V2's MLA)."""
    values = llm.kv_latent_size or 2 * (llm.kv_heads or llm.heads) * llm.size_of_head
    return llm.layers * values * BYTES[precision]


@dataclass(frozen=True)
class Instance:
    llm: Llm
    accelerator: Accelerator
    gpus: int
    precision: Precision
    kv_precision: Precision
    prompt_tokens: float
    output_tokens: float
    engine: Engine = Engine()

    def prefill_s(self, cached_fraction: float = 0) -> float:
        """Cached tokens need no compute, but the new ones still attend to them."""
        llm = self.llm
        pairs = self.prompt_tokens**2 * (1 - cached_fraction**2)
        attention_s = 2 * llm.layers * llm.heads * llm.size_of_head * pairs / self._flops_per_s
        return self.prompt_tokens * (1 - cached_fraction) * self._token_s + attention_s

    def tpot_s(self, batch: int) -> float:
        """Each step reads the weights once and every request's KV cache."""
        read_bytes = self._weight_bytes + batch * self._request_bytes
        read_s = read_bytes / (self.gpus * self._figure("hbm_tb_per_s") * 1e12)
        return self.engine.step_overhead_s + read_s + batch * self._token_s

    def batch_in_memory(self) -> int:
        free_bytes = USABLE_HBM * self.gpus * self._figure("hbm_gb") * 1e9 - self._weight_bytes
        return max(0, int(free_bytes / self._request_bytes))

    def batch_within(self, tpot_s: float) -> int:
        """The largest batch that fits memory and meets a time for each output token; 0 if none does."""
        per_request_s = self.tpot_s(1) - self.tpot_s(0)
        return max(0, min(self.batch_in_memory(), int((tpot_s - self.tpot_s(0)) / per_request_s)))

    def decode_s(self, batch: int) -> float:
        """The share of the instance's time that one request's output takes."""
        return self.output_tokens * self.tpot_s(batch) / batch

    @property
    def _weight_bytes(self) -> float:
        return self.llm.parameters * BYTES[self.precision]

    @property
    def _request_bytes(self) -> float:
        """The KV cache of a request halfway through its output."""
        tokens = self.prompt_tokens + self.output_tokens / 2
        return tokens * kv_bytes_per_token(self.llm, self.kv_precision)

    @property
    def _flops_per_s(self) -> float:
        return self.gpus * self._figure(f"{self.precision}_tflops") * 1e12 * self.engine.flops_fraction

    @property
    def _token_s(self) -> float:
        """The matrix products, and two ring all-reduces of 16-bit activations in each layer."""
        llm = self.llm
        link_bytes = 8 * llm.layers * llm.hidden_size * (1 - 1 / self.gpus)
        flops = 2 * (llm.active_parameters or llm.parameters)
        return flops / self._flops_per_s + link_bytes / (self.engine.link_gb_per_s * 1e9)

    def _figure(self, name: str) -> float:
        value = getattr(self.accelerator, name)
        if value is None:
            raise ValueError(
                f"accelerator {self.accelerator.id} has no {name}, so serving rates cannot be estimated: "
                "give that figure, or measured prefill_tokens_per_s_per_gpu and decode_tokens_per_s_per_gpu"
            )
        return value

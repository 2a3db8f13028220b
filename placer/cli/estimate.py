"""The options of `placer estimate`. Each goes, under its own name, to the function in `placer.estimate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

app = typer.Typer(
    help="Estimate a step time, a GSNR or a service, with no scenario.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


# Counts are read as floats so that 16e6 works; the functions refuse a fraction.
Number = float | None
Word = str | None
LlmName = Annotated[str, _option("ID", "A built-in LLM, or the path of a Hugging Face config.json.")]
AcceleratorName = Annotated[str, _option("ID", "Such as h100, b200 or gb200.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of the explanation.")]


@app.command()
def training(
    llm: LlmName,
    accelerator: AcceleratorName,
    gpus: Annotated[float, _option("N", "Over all campuses.")],
    sequence_tokens: Annotated[float, _option("S", "Tokens in a sequence.")],
    batch_tokens: Annotated[float, _option("B", "Tokens in a step.")],
    tensor_parallel: Annotated[Number, _option("T", "Chosen if left out.")] = None,
    pipeline_parallel: Annotated[Number, _option("P", "Chosen if left out.")] = None,
    context_parallel: Annotated[Number, _option("C", "1 if left out.")] = None,
    expert_parallel: Annotated[
        Number, _option("E", "Replicas that share the experts; 1 if left out.")
    ] = None,
    interleave: Annotated[Number, _option("V", "Virtual stages on a GPU; 1 if left out.")] = None,
    micro_batch: Annotated[Number, _option("N", "Sequences in a microbatch; 1 if left out.")] = None,
    precision: Annotated[Word, _option("bf16|fp8", "bf16 if left out.")] = None,
    step_s: Annotated[Number, _option("X", "Measured on one campus; replaces the estimate.")] = None,
    campuses: Annotated[Number, _option("K", "Campuses, in a chain; 1 if left out.")] = None,
    strategy: Annotated[
        Word,
        _option("data|pipeline|local_sgd", "What crosses; data if left out, or pipeline with --schedule."),
    ] = None,
    schedule: Annotated[Word, _option("1f1b|latency_hiding", "Of a pipeline; 1f1b if left out.")] = None,
    rtt_ms: Annotated[Number, _option("R", "At each campus boundary.")] = None,
    gbps: Annotated[Number, _option("G", "Goodput at each campus boundary; inf for no limit.")] = None,
    all_reduce: Annotated[Word, _option("hierarchical|flat", "hierarchical if left out.")] = None,
    optimizer_sharding: Annotated[Word, _option("campus|global", "campus if left out.")] = None,
    overlap: Annotated[
        bool | None, typer.Option(help="Send gradients during the backward pass; on if left out.")
    ] = None,
    chunks: Annotated[Number, _option("N", "Pieces of the gradients; 64 if left out.")] = None,
    gradient_bytes: Annotated[Number, _option("N", "For each parameter; 2 if left out.")] = None,
    inner_steps: Annotated[Number, _option("H", "Between exchanges of local_sgd; 100 if left out.")] = None,
    min_efficiency: Annotated[Number, _option("F", "For the least bandwidth; 0.95 if left out.")] = None,
    plot: Annotated[Path | None, _option("FILE", "Draw efficiency against distance and bandwidth.")] = None,
    as_json: AsJson = False,
) -> None:
    """A training job's step time and efficiency."""
    _run("training", locals())


@app.command()
def line(
    spans_km: Annotated[str, _option("KM,KM,...", "The length of each span.")],
    baud_gbd: Annotated[float, _option("R", "The symbol rate.")],
    spacing_ghz: Annotated[float, _option("S", "Between channels.")],
    launch_dbm: Annotated[Number, _option("P", "For each channel; each span's best if left out.")] = None,
    noise_figure_db: Annotated[float, _option("DB", "Of each amplifier.")] = 5.5,
    loss_db_per_km: Annotated[Number, _option("DB", "The fiber's if left out: 0.2 for g652.")] = None,
    connectors_db: Annotated[float, _option("DB", "For each span.")] = 1,
    fiber: Annotated[str, _option("ID", "g652, g654e or hollow-core.")] = "g652",
    bands: Annotated[str, _option("C|C+L", "The bands that are lit in full.")] = "C",
    as_json: AsJson = False,
) -> None:
    """An amplified line's worst GSNR, in 0.1 nm."""
    _run("line", {**locals(), "spans_km": spans_km.split(",")})


@app.command()
def inference(
    llm: LlmName,
    accelerator: AcceleratorName,
    prompt_tokens: Annotated[float, _option("I", "In a request.")],
    output_tokens: Annotated[float, _option("O", "In a reply.")],
    requests_per_s: Annotated[float, _option("R", "The demand.")] = 1,
    ttft_ms: Annotated[float, _option("MS", "The target for the first token.")] = 2000,
    tpot_ms: Annotated[float, _option("MS", "The target for each output token.")] = 50,
    precision: Annotated[Word, _option("bf16|fp8", "Of the weights; fp8 where the GPU has it.")] = None,
    kv_precision: Annotated[str, _option("bf16|fp8", "Of the KV cache.")] = "bf16",
    gpus_per_instance: Annotated[Number, _option("N", "Chosen if left out.")] = None,
    prefill_tokens_per_s_per_gpu: Annotated[Number, _option("X", "Measured; replaces the estimate.")] = None,
    decode_tokens_per_s_per_gpu: Annotated[Number, _option("X", "Measured; replaces the estimate.")] = None,
    prefix_cache_hit: Annotated[float, _option("F", "The share of the prompt that needs no prefill.")] = 0,
    utilisation: Annotated[Number, _option("F", "Adds headroom, and the wait in the queue.")] = None,
    user_rtt_ms: Annotated[float, _option("MS", "From the user to the decode campus.")] = 0,
    rtt_ms: Annotated[Number, _option("R", "Between prefill and decode, on two campuses.")] = None,
    gbps: Annotated[Number, _option("G", "Between prefill and decode, on two campuses.")] = None,
    as_json: AsJson = False,
) -> None:
    """A service's GPUs, KV bandwidth, TTFT and TPOT."""
    _run("inference", locals())


def _run(kind: str, options: dict[str, Any]) -> None:
    from placer.cli.estimate_output import estimate_command

    estimate_command(kind, options)

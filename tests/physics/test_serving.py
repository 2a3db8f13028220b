import pytest
from builders import campus, scenario

from placer.physics import serving

SERVICE = {
    "id": "chat",
    "llm": "llama-3.1-70b",
    "accelerator": "h100",
    "prompt_tokens": 2000,
    "output_tokens": 500,
    "ttft_ms": 2000,
    "tpot_ms": 50,
}
MEASURED = {"prefill_tokens_per_s_per_gpu": 10_000, "decode_tokens_per_s_per_gpu": 2000}
KV_GBIT = 2000 * 327_680 * 8 / 1e9


def make(**fields):
    built = scenario(
        campuses=[campus("a")],
        accelerators=[{"id": "bare", "system_watts": 1000, "capex_usd": 1}],
        inference=[{**SERVICE, **fields}],
        demand=[{"id": id, "service": "chat", "node": "a", "requests_per_s": 7.5} for id in "xy"],
    )
    return built, built.inference[0]


def profile(**fields):
    return serving.profile(*make(**fields))


@pytest.mark.parametrize("accelerator", ["h100", "bare"])
def test_measured_rates_give_exactly_tokens_over_rate(accelerator):
    found = profile(accelerator=accelerator, **MEASURED)
    assert (found.prefill_gpus_per_request_s, found.decode_gpus_per_request_s) == (0.2, 0.25)
    assert (found.kv_gbps_per_request_s, found.prefill_ms, found.meets_tpot) == (KV_GBIT, 25, True)
    assert serving.least_gpus(*make(accelerator=accelerator, **MEASURED)) == (3, 4)


def test_one_measured_rate_replaces_only_its_own_stage():
    found, estimated = profile(decode_tokens_per_s_per_gpu=2000), profile()
    assert found.decode_gpus_per_request_s == 0.25 != estimated.decode_gpus_per_request_s
    assert found.prefill_gpus_per_request_s == estimated.prefill_gpus_per_request_s


def test_the_estimate_follows_the_roofline():
    found = profile(gpus_per_instance=4)
    flops_per_s = 4 * 1979e12 * 0.638
    token_s = 2 * 70.55e9 / flops_per_s + 8 * 80 * 8192 * 0.75 / 168e9
    assert found.prefill_ms / 1000 == pytest.approx(2000 * token_s + 2 * 80 * 8192 * 2000**2 / flops_per_s)
    assert found.batch == int((0.9 * 320e9 - 70.55e9) / (2250 * 327_680))
    read_s = (70.55e9 + found.batch * 2250 * 327_680) / (4 * 3.35e12)
    assert found.tpot_ms / 1000 == pytest.approx(0.0071 + read_s + found.batch * token_s)
    assert found.decode_gpus_per_request_s == pytest.approx(4 * 500 * found.tpot_ms / 1000 / found.batch)


def test_cache_hits_save_prefill_but_not_the_transfer():
    found = profile(prefix_cache_hit=0.75, **MEASURED)
    assert (found.prefill_gpus_per_request_s, found.kv_gbps_per_request_s) == (0.05, KV_GBIT)
    share = profile(prefix_cache_hit=0.75).prefill_ms / profile().prefill_ms
    assert 0.25 < share < 0.26  # attention to the cached tokens is not saved


def test_utilisation_adds_headroom_and_a_queue():
    found = profile(utilisation=0.8, **MEASURED)
    needs = (found.prefill_gpus_per_request_s, found.decode_gpus_per_request_s, found.kv_gbps_per_request_s)
    assert needs == pytest.approx((0.25, 0.3125, KV_GBIT / 0.8))
    assert serving.ttft_ms(found, 10) == pytest.approx(10 + 50 + 25)
    assert serving.tail_ttft_ms(found, 10) == pytest.approx(10 + 273.9 + 25, abs=0.1)
    assert serving.tail_ttft_ms(profile(**MEASURED), 10) == 35


def test_prefill_hides_all_but_the_last_layer_of_the_transfer():
    found = profile(**MEASURED)
    assert serving.ttft_ms(found, 10, 6, KV_GBIT / 0.025) == pytest.approx(10 + 25 + 3 + 25 / 80)
    assert serving.ttft_ms(found, 10, 6, KV_GBIT / 0.025 / 2) == pytest.approx(10 + 25 + 3 + 25 + 25 / 80)


def test_a_tighter_tpot_costs_gpus_until_none_can_meet_it():
    loose, tight, impossible = (profile(tpot_ms=ms) for ms in (50, 15, 5))
    assert loose.decode_gpus_per_request_s < tight.decode_gpus_per_request_s
    assert tight.meets_tpot and tight.tpot_ms <= 15
    assert (impossible.meets_tpot, impossible.decode_instance_gpus, impossible.batch) == (False, 8, 1)


def test_a_tighter_ttft_takes_a_larger_prefill_instance():
    assert [profile(ttft_ms=ms).prefill_instance_gpus for ms in (2000, 300, 1)] == [1, 2, 8]


def test_precisions():
    assert [
        profile(**fields).weight_bytes for fields in ({}, {"precision": "bf16"}, {"accelerator": "a100"})
    ] == [1, 2, 2]
    assert profile(precision="bf16").prefill_gpus_per_request_s > 2 * profile().prefill_gpus_per_request_s
    assert profile(kv_precision="fp8").kv_gbps_per_request_s == KV_GBIT / 2


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"accelerator": "bare"}, "bare has no bf16_tflops"),
        ({"llm": "llama-3.1-405b", "gpus_per_instance": 4}, "cannot hold"),
    ],
)
def test_a_service_that_cannot_run_says_why(fields, words):
    with pytest.raises(ValueError, match=words):
        profile(**fields)


def test_estimates_outside_the_model_warn():
    assert "mixture of experts" in serving.warnings(*make(llm="deepseek-v3"))[0]
    assert "several scale-up domains" in serving.warnings(*make(llm="llama-3.1-405b", precision="bf16"))[0]
    assert serving.warnings(*make(llm="deepseek-v3", **MEASURED)) == serving.warnings(*make()) == []

"""Real architectures with random weights, ported to bfloat16."""

import copy

import pytest
import torch
import transformers

from precision_client import InputError, record
from precision_client.v1 import precision_pb2 as api

pytestmark = pytest.mark.usefixtures("files")

SIZES = {
    "vocab_size": 500,
    "hidden_size": 128,
    "intermediate_size": 192,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.08,
}
EXPERTS = {"num_experts": 16, "num_experts_per_tok": 2, "moe_intermediate_size": 64, "head_dim": 32}


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.no_grad():
        yield


def models(kind, seed=0):
    """The port and its reference have the same weights. Both keep RoPE's frequencies in float32."""
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(kind, **SIZES, **EXPERTS if "moe" in kind else {})
    port = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    return port, copy.deepcopy(port).float(), torch.randint(500, (2, 150))


def run(model, tokens, folder, **options):
    with record(model, folder, **options):
        model(tokens, use_cache=False)
    return folder


def failed(report):
    return [one.output for one in report.results if one.verdict != api.VERDICT_PASS]


@pytest.mark.parametrize("kind", ["llama", "qwen3_moe"])
@pytest.mark.parametrize("seed", range(3))
def test_a_right_port_passes_layer_by_layer(judge, kind, seed):
    port, reference, tokens = models(kind, seed)
    run(reference, tokens, "reference")
    run(port, tokens, "port", follow="reference")
    judge.assert_close("port", "reference", standard="layers", isolated=1)


def test_a_flipped_expert_is_explained_when_nothing_is_followed(client):
    port, reference, tokens = models("qwen3_moe")
    folders = run(port, tokens, "port"), run(reference, tokens, "reference")
    assert "isolated=1" in client.check(*folders, standard="layers").divergence.note


def test_every_broken_layer_is_listed_in_one_run(client):
    port, reference, _ = models("llama")
    tokens = torch.randint(500, (1, 600))  # The frequencies' error grows with the position.
    layers, rotary = port.model.layers, port.model.rotary_emb
    rotary.inv_freq = rotary.inv_freq.bfloat16()
    layers[1].self_attn.scaling *= 1.1
    lose = (torch.arange(600) != 77)[:, None]
    layers[2].mlp.down_proj.register_forward_hook(lambda _module, _inputs, y: y * lose)
    run(reference, tokens, "reference")
    run(port, tokens, "port", follow="reference")
    assert failed(client.check("port", "reference", standard="layers", isolated=1)) == [
        "model.rotary_emb",
        "model.rotary_emb[1]",
        "model.layers.1.self_attn.o_proj",
        "model.layers.2.mlp.down_proj",
    ]


@pytest.mark.parametrize("stuck_from", [None, 3])
def test_decoding_with_a_cache_meets_one_forward_pass(judge, stuck_from):
    port, reference, tokens = models("llama")
    tokens = tokens[:, :26]
    with record(reference, "reference"):
        reference(tokens)
    with record(port, "port"):
        cache = port(tokens[:, :20]).past_key_values
        for step in range(1, 7):
            position = torch.tensor([[19 + min(step, (stuck_from or 99) - 1)]])
            port(tokens[:, 19 + step, None], past_key_values=cache, position_ids=position)
    with pytest.raises(InputError, match=r"past_key_values.*cannot be joined"):
        judge.check("port", "reference", standard="layers", join=1)
    caches = {"*past_key_values*": {"join": "last"}}
    report = judge.check("port", "reference", standard="layers", join=1, criteria=caches)
    assert "output[past_key_values][layers][2][keys]" in [one.output for one in report.results]
    assert report.passed == (stuck_from is None), report
    if stuck_from:
        assert report.divergence.output == "model.rotary_emb"
        assert "from step 3 on" in str(report)

"""The recorder records what really runs, and follows a reference."""

import copy
import dataclasses
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from torch import nn

from precision_client import InputError, PrecisionWarning, record

pytestmark = pytest.mark.usefixtures("files")


def dump(folder):
    return {path.stem.split("name=")[1]: torch.load(path) for path in Path(folder).iterdir()}


class Twice(nn.Module):
    def __init__(self):
        super().__init__()
        self.shared, self.act, self.rnn = nn.Linear(16, 16), nn.ReLU(inplace=True), nn.GRU(16, 16)

    def forward(self, x):
        return {"y": self.rnn(self.shared(self.act(self.shared(x))))[0]}


def test_a_recording_has_repeats_tuples_and_gradients_in_order(client):
    torch.manual_seed(1)
    reference, x = Twice(), torch.randn(5, 16)
    port = copy.deepcopy(reference)
    port.act.register_forward_hook(lambda _module, _inputs, y: y.detach() + (y - y.detach()) * 2)
    for name, model in (("reference", reference), ("port", port)):
        with record(model, name, gradients=True):
            model(x)["y"].square().sum().backward()
        model(x)["y"].sum().backward()
    report = client.check("port", "reference", standard="layers")
    names = [result.output for result in report.results]
    assert names[:6] == ["shared", "act", "shared#2", "rnn", "rnn[1]", "output[y]"]
    assert {"rnn.weight_ih_l0.grad", "shared#2.grad"} <= set(names)
    assert len(names) == len(set(names))
    assert report.divergence.output == "shared.grad"
    with pytest.raises(InputError, match="not empty"), record(port, "port"):
        pass


class Small(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.act = nn.Linear(6, 6), nn.ReLU(inplace=True)

    def forward(self, x):
        return self.act(self.up(x))


def sevens(graph, _inputs):
    return lambda *inputs: [torch.full_like(one, 7) for one in graph(*inputs)]


def wrapped(model, **options):
    return torch.compile(model, **options)


def in_place(model, **options):
    model.compile(**options)
    return model


def forward_only(model, **options):
    model.forward = torch.compile(model.forward, **options)
    return model


@pytest.mark.parametrize("compiler", [wrapped, in_place, forward_only])
@pytest.mark.parametrize("fullgraph", [False, True])
@pytest.mark.parametrize("warm", [False, True])
def test_a_compiled_module_stays_compiled(compiler, fullgraph, warm):
    torch.compiler.reset()
    inner, x = compiler(Small(), backend=sevens, fullgraph=fullgraph), torch.randn(3, 6)
    model = nn.Sequential(inner, nn.Tanh())
    if warm:
        model(x)
    with pytest.warns(PrecisionWarning, match="compiled.*: 0$"), record(model, "port"):
        model(x)
    assert set(dump("port")) == {"0", "1", "output"}
    assert (dump("port")["0"] == 7).all()
    assert (inner(x) == 7).all()


def test_a_model_that_runs_within_a_compiled_function_is_refused():
    torch.compiler.reset()
    model = Small()
    step = torch.compile(lambda x: model(x) + 1, backend=sevens, fullgraph=True)
    with pytest.raises(InputError, match=r"torch\.compile"), record(model, "port"):
        assert (step(torch.randn(3, 6)) == 7).all()


def test_the_fused_encoder_layer_stays_fused(monkeypatch):
    layer, x = nn.TransformerEncoderLayer(16, 2, batch_first=True).eval(), torch.randn(2, 5, 16)
    monkeypatch.setattr(torch, "_transformer_encoder_layer_fwd", lambda x, *_: x * 0 + 7)
    with torch.no_grad(), record(layer, "port"):
        layer(x)
    assert (dump("port")["output"] == 7).all()


@pytest.mark.parametrize("inplace", [False, True])
def test_a_views_gradient_survives_an_operation_in_place(inplace):
    model, x = Small(), torch.randn(2, 4, 6)
    model.act.inplace = inplace
    with record(model, "port", gradients=True):
        model(x).square().sum().backward()
    tensors = dump("port")
    assert torch.equal(tensors["up.grad"], 2 * tensors["act"])
    assert "up.grad#2" not in tensors


class Pair(NamedTuple):
    best: torch.Tensor
    state: object


@dataclasses.dataclass(frozen=True)
class State:
    scores: list


class Router(nn.Module):
    def forward(self, x):
        return Pair(x.argmax(-1).int(), State([x.float().softmax(-1)]))


def test_following_hands_on_the_references_outputs_in_the_ports_dtypes(client):
    reference, x = nn.Sequential(nn.Linear(6, 6), Router()), torch.randn(500, 6).bfloat16()
    port = nn.Sequential(copy.deepcopy(reference).bfloat16())
    with record(reference.bfloat16().float(), "reference"):
        expected = reference(x.float())
    with record(port, "port", follow="reference", rename={"0.": ""}, only="0.*") as recording:
        got = port(x)
    assert not recording.unfollowed
    assert torch.equal(got.best, expected.best)
    assert torch.equal(got.state.scores[0], expected.state.scores[0])
    assert dump("port")["0"].dtype == torch.bfloat16
    # The softmax is float32, but of bfloat16 scores.
    client.assert_close("port", "reference", standard="layers", isolated=1, skip="output*")


def test_what_could_not_be_followed_is_named():
    model = Small()
    with record(model, "reference", only="[ao]*"):
        model(torch.randn(3, 6))
    with (
        pytest.warns(PrecisionWarning, match="not followed: up, as the reference has no"),
        record(model, "port", follow="reference") as recording,
    ):
        model(torch.randn(4, 6))
    assert recording.unfollowed["act"] == "its shape is [4, 6], and the reference's [3, 6]"
    with pytest.raises(InputError, match="nowhere"), record(model, "other", follow="nowhere"):
        pass


def test_gradients_are_followed_too(client):
    torch.manual_seed(1)
    port = nn.Sequential(*(one for _ in range(6) for one in (nn.Linear(64, 64), nn.GELU())))
    reference, x = copy.deepcopy(port.bfloat16()).float(), torch.randn(50, 64).bfloat16()
    port[5].register_forward_hook(lambda _module, _inputs, y: y.detach() + (y - y.detach()) * 1.1)
    with record(reference, "reference", gradients=True):
        reference(x.float()).square().sum().backward()
    with record(port, "port", gradients=True, follow="reference"):
        port(x).square().sum().backward()
    report = client.check("port", "reference", standard="layers", isolated=1)
    assert [one.output for one in report.results if one.tolerance_used > 1] == ["4.grad"]

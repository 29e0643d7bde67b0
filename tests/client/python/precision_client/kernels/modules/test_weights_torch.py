"""Modules as the kernel and the reference."""

import copy
import functools
import types
import weakref

import pytest
import torch
import torch.nn.functional as fn
from torch import nn
from torch.utils.checkpoint import checkpoint

from precision_client import InputError
from precision_client.kernels import KernelError, check_kernel, like
from support.searches import finding

pytestmark = pytest.mark.usefixtures("engine")
check = functools.partial(check_kernel, trials=25)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def rows(width=24, dtype=torch.float32):
    return like(torch.randn(5, width).to(dtype))


def ported(model, forward):
    twin = copy.deepcopy(model)
    twin.forward = types.MethodType(forward, twin)
    return twin


def halved_gradient(x):
    return x / 2 + (x / 2).detach()


class Norm(nn.Module):
    """It has other names than LayerNorm, in another order."""

    def __init__(self):
        super().__init__()
        self.beta, self.gamma = nn.Parameter(torch.zeros(24)), nn.Parameter(torch.ones(24))

    def forward(self, x):
        return fn.layer_norm(x, (24,)) * self.gamma + self.beta


class Affine(nn.Module):
    def __init__(self):
        super().__init__()
        self.w, self.b = nn.Parameter(torch.randn(7, 24)), nn.Parameter(torch.randn(7))

    def forward(self, x):
        return x @ self.w.T + self.b


@pytest.mark.parametrize(
    "pair",
    [
        lambda: (nn.Linear(24, 7), nn.Linear(24, 7)),
        lambda: (Affine(), nn.Linear(24, 7)),
        lambda: (Norm(), nn.LayerNorm(24)),
        lambda: (nn.Linear(24, 7), nn.Linear(24, 7).double()),
        lambda: (nn.Linear(24, 7).forward, functools.partial(nn.Linear(24, 7))),
        lambda: [nn.Linear(24, 7)] * 2,
        lambda: (lambda x, bias, weight: x @ weight.T + bias, nn.Linear(24, 7)),
        lambda: (lambda x, w, b: x @ w.T + b, nn.Linear(24, 7)),
        lambda: (nn.Linear(24, 7), lambda x, w, b: x @ w.T + b),
        lambda: (
            ported(
                nn.Linear(24, 7),
                lambda self, x: checkpoint(nn.Linear.forward, self, x, use_reentrant=False),
            ),
            nn.Linear(24, 7),
        ),
        lambda: (torch.compile(nn.Linear(24, 7), backend="aot_eager"), nn.Linear(24, 7)),
        lambda: (nn.GRU(24, 4), nn.GRU(24, 4)),
    ],
)
def test_both_sides_get_the_same_weights(pair):
    kernel, reference = pair()
    coverage = check(kernel, reference, rows(), gradients=True, trials=12, max_elements=1 << 10)
    assert sum(name.endswith(".gradient") for name in coverage.drawn) >= 3


@pytest.mark.parametrize("inputs", [lambda draw: draw.floats("x", (3, 24), torch.float32), "tuple"])
def test_any_inputs_will_do(inputs):
    inputs = (torch.randn(3, 24),) if inputs == "tuple" else inputs
    assert check(Norm(), nn.LayerNorm(24), inputs)
    unshifted = ported(Norm(), lambda self, x: fn.layer_norm(x, (24,)) * self.gamma)
    text = str(finding(unshifted, nn.LayerNorm(24), inputs))
    assert "goes away when the modules have their own weights" in text
    assert "paired weight with gamma and bias with beta" in text


def test_the_weights_have_the_kernel_s_dtype():
    kernel = nn.Linear(24, 7).bfloat16()
    assert 1e-3 < check(kernel, nn.Linear(24, 7), rows(dtype=torch.bfloat16)).sharpness < 0.1


def test_a_parameter_s_gradient_is_judged_unless_it_is_frozen():
    model = nn.Linear(24, 7)
    kernel = ported(model, lambda self, x: fn.linear(x, self.weight, halved_gradient(self.bias)))
    assert "The gradient of bias is wrong" in str(finding(kernel, model, rows(), gradients=True))
    check(kernel, model, rows(), gradients=["input", "weight"][1:])
    model.bias.requires_grad_(False)
    check(kernel, model, rows(), gradients=True)


def test_a_function_that_closes_over_the_module_has_its_values_and_its_gradients():
    model = nn.Linear(24, 7)
    weight, bias = model.weight, model.bias.detach().clone()
    coverage = check(lambda x: x @ weight.T + bias, model, rows())
    assert "weights that the function does not take kept their values" in str(coverage)
    check(lambda x: x @ weight.T + model.bias, model, rows(), gradients=True)
    assert finding(lambda x: x @ weight.T + bias, model, rows(), gradients=True)


@pytest.mark.parametrize(
    "forward",
    [
        lambda self, x: fn.batch_norm(x, self.running_mean, self.running_var, None, self.bias),
        lambda self, x: fn.batch_norm(x, self.running_mean, self.running_var, self.weight),
        lambda self, x: (x - self.running_mean) * self.weight + self.bias,
        lambda self, x: fn.batch_norm(x, 0 * self.bias, self.running_var, self.weight, self.bias),
        lambda self, x: fn.batch_norm(
            x, self.running_mean, self.running_var, self.weight.abs(), self.bias
        ),
    ],
)
def test_ones_and_zeros_hide_nothing_and_a_variance_stays_positive(forward):
    model = nn.BatchNorm1d(24, eps=1e-5).eval()
    assert not check(copy.deepcopy(model), model, rows()).unjudged
    assert finding(ported(model, forward), model, rows()).kind == "mismatch"


class Counting(nn.Module):
    def __init__(self, step=1):
        super().__init__()
        self.step = step
        self.register_buffer("total", torch.zeros(24))

    def forward(self, x):
        self.total = self.total + self.step * x.detach().mean(0)
        return 2 * x


def test_a_buffer_that_the_reference_updates_is_an_output():
    model = nn.BatchNorm1d(24)
    check(copy.deepcopy(model), model, rows(), gradients=True)
    assert "running_var" in str(finding(nn.BatchNorm1d(24, momentum=0.2), model, rows()))
    check(Counting(), Counting(), rows())
    assert "The total is wrong" in str(finding(Counting(2), Counting(), rows()))


class Masked(nn.Linear):
    def __init__(self):
        super().__init__(24, 24)
        self.register_buffer("mask", torch.ones(24, 24).tril())

    def forward(self, x):
        return fn.linear(x, self.weight * self.mask, self.bias)


def test_a_table_keeps_its_values_and_needs_no_counterpart():
    def forward(self, x):
        return fn.linear(x, self.weight.tril(), self.bias)

    check(ported(Masked(), forward), Masked(), rows())
    check(ported(nn.Linear(24, 24), forward), Masked(), rows())


def test_the_modules_are_left_as_they_were_whatever_happens():
    def forward(self, x):
        self.seen.append(len(x))
        self.last = x
        self.scratch.add_(1)
        self[0].weight.data.mul_(1 + (len(x) == 1))
        return nn.Sequential.forward(self, x)

    def state(model):
        tensors = model.state_dict(keep_vars=True).values()
        own = [
            (id(one), one.data_ptr(), one.tolist(), one.requires_grad, one.grad) for one in tensors
        ]
        return own, [(sorted(vars(one)), one.training) for one in model.modules()]

    model = nn.Sequential(nn.Linear(24, 7), nn.BatchNorm1d(7).eval(), nn.BatchNorm1d(7))
    model[2].eval().bias.requires_grad_(False)
    kernel = ported(model, forward)
    kernel.seen = []
    kernel.register_buffer("scratch", torch.zeros(3))
    before = state(model), state(kernel)
    with pytest.raises(KernelError, match=r"changes its input 0\.weight"):
        check_kernel(kernel, model, rows(), gradients=True)
    assert (state(model), state(kernel), kernel.seen) == (*before, [])


def test_a_cache_of_weights_is_right_and_one_of_results_is_not():
    def packing(self, x):
        if not hasattr(self, "packed"):
            self.packed = self.weight.detach().T.contiguous()
        return x @ self.packed + self.bias

    def remembering(self, x):
        return vars(self).setdefault(str(x.shape), fn.linear(x, self.weight, self.bias))

    model = nn.Linear(24, 7)
    check_kernel(ported(model, packing), model, rows())
    with pytest.raises(KernelError):
        check_kernel(ported(model, remembering), model, rows())


def test_weights_that_were_prepared_are_kept_on_request():
    class Folded(nn.Module):
        def __init__(self, model, error=0):
            super().__init__()
            self.both = nn.Parameter(torch.cat([model.weight, model.bias[:, None] + error], 1))

        def forward(self, x):
            return x @ self.both[:, :-1].T + self.both[:, -1]

    model = nn.Linear(24, 7)
    with pytest.raises(InputError, match=r'"weight", float32 \[7, 24\], has no.*keep_weights'):
        check(Folded(model), model, rows())
    coverage = check(Folded(model), model, rows(), keep_weights=True, gradients=True)
    assert "gradients were not judged for weights that" in str(coverage)
    assert finding(Folded(model, 0.01), model, rows(), keep_weights=True)
    transposed = ported(model, lambda self, x: x @ self.own + self.bias)
    transposed.own = model.weight.detach().T.clone()
    assert "pass keep_weights=True" in str(finding(transposed, model, rows()))
    check(transposed, model, rows(), keep_weights=["weight"])


def test_a_large_weight_is_made_once_unless_its_gradient_is_judged():
    model = nn.Linear(1100, 1000)
    nn.init.zeros_(model.weight)
    assert "were made once" in str(check(copy.deepcopy(model), model, rows(1100), trials=5))
    dropped = ported(model, lambda self, x: fn.linear(x[:, 1:], self.weight[:, 1:], self.bias))
    halved = ported(model, lambda self, x: fn.linear(x, halved_gradient(self.weight), self.bias))
    for kernel, options in ((dropped, {}), (halved, {"gradients": True})):
        with pytest.raises(KernelError):
            check(kernel, model, rows(1100), time_limit=0, **options)


class Dropping(nn.Module):
    def forward(self, x):
        return fn.dropout(x, 0.5, self.training)


def test_active_dropout_is_refused_with_advice():
    model = nn.Sequential(nn.Linear(24, 7), nn.Dropout(0.1))
    quiet = copy.deepcopy(model).eval()
    for pair in ((model, quiet), (quiet, model), (Dropping(), Dropping())):
        with pytest.raises(InputError, match=r"dropout.*[cC]all \.eval\(\)"):
            check(*pair, rows())
    check(quiet, quiet, rows())


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (lambda: nn.Linear(24, 7, device="meta"), {}, "has no values"),
        (lambda: nn.LazyLinear(7), {}, "Call a lazy module once"),
        (lambda: nn.Linear(24, 7), {"keep_weights": ["w"]}, 'no weight is named "w"; they are'),
        (lambda: torch.relu, {"keep_weights": True}, "needs a module"),
    ],
)
def test_what_cannot_be_searched_is_refused(model, options, words):
    with pytest.raises(InputError, match=words):
        check(model(), model(), rows(), **options)


def test_parameters_that_a_plain_function_hides_are_said_not_to_be_judged():
    model = nn.Linear(24, 7)
    hidden = check(lambda x: model(x)[0], lambda x: model(x)[0], rows(), gradients=True)
    assert "their gradients not judged (pass the modules themselves)" in str(hidden)
    assert not check(model, model, rows(), gradients=True).caveats


class Table(nn.Module):
    def __init__(self, base, how):
        super().__init__()
        table = base ** -torch.linspace(0, 1, 24)
        if how == "attribute":
            self.table = table
        else:
            self.register_buffer("table", table, persistent=how == "saved")

    def forward(self, x):
        return x * self.table


@pytest.mark.parametrize("how", ["saved", "unsaved", "attribute"])
def test_a_table_that_the_kernel_makes_is_under_test(how):
    check(Table(1e4, how), Table(1e4, how), rows())
    text = str(finding(Table(5e5, how), Table(1e4, how), rows()))
    assert "The two modules have other values for table." in text


def test_a_fresh_kernel_gets_trained_statistics_and_the_pass_says_so():
    trained = nn.BatchNorm1d(24)
    trained(torch.randn(9, 24))
    coverage = check(nn.BatchNorm1d(24).eval(), trained.eval(), rows())
    assert "the kernel got the reference's values for some" in str(coverage)


def test_a_buffer_is_written_on_both_sides_or_on_neither():
    coverage = check(nn.BatchNorm1d(24, track_running_stats=False), nn.BatchNorm1d(24), rows())
    assert "the update of running_mean was not judged" in str(coverage)

    def forward(self, x):
        self.num_batches_tracked.add_(1)
        return nn.BatchNorm1d.forward(self, x)

    model = nn.BatchNorm1d(24).eval()
    assert finding(ported(model, forward), model, rows()).kind == "changed_input"
    check(ported(model, forward), model, rows(), in_place=["num_batches_tracked"])


def test_a_parameter_that_only_the_kernel_freezes_is_refused():
    kernel = nn.Linear(24, 7)
    kernel.bias.requires_grad_(False)
    with pytest.raises(InputError, match='"bias" requires a gradient in the reference'):
        check(kernel, nn.Linear(24, 7), rows(), gradients=True)
    check(kernel, nn.Linear(24, 7), rows(), gradients=["weight"])


@pytest.mark.parametrize(("start", "is_trained"), [(1e-6, True), (0.25, False)])
def test_no_constant_hides_a_fault(start, is_trained):
    model = nn.PReLU(24, start).requires_grad_(is_trained)
    model = ported(model, lambda self, x: x + self.weight * x.relu())
    assert finding(ported(model, lambda self, x: x + self.weight[0] * x.relu()), model, rows())


def test_a_workspace_among_the_attributes_is_left_as_it_was():
    def forward(self, x):
        return fn.linear(x, self.weight) + self.workspace.copy_(self.bias)

    kernel = ported(model := nn.Linear(24, 7), forward)
    kernel.workspace = torch.zeros(7)
    check(kernel, model, rows())
    assert not kernel.workspace.any()


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_scripted_and_frozen_modules():
    model = nn.Linear(24, 7).eval()
    check(torch.jit.script(nn.Linear(24, 7)), model, rows(), gradients=True)
    check(torch.jit.freeze(torch.jit.script(model)), model, rows(), keep_weights=True)


def test_the_copies_of_a_large_weight_end_with_the_search():
    copies = []

    def forward(self, x):
        copies.append(weakref.ref(self.weight.untyped_storage()))
        return nn.Linear.forward(self, x)

    model = ported(nn.Linear(1100, 1000), forward)
    check(model, model, rows(1100), trials=2)
    assert copies
    assert all(one() is None for one in copies)

"""Kernels emulated on the CPU as a device runs them, with the faults that their authors make.

Each takes the name of a fault, or none, and gives the output and its float64 golden. The causes
are model-labelled.
"""

import math

import torch
import torch.nn.functional as fn

BF16, F16 = torch.bfloat16, torch.float16


def draw(*shape, scale=1.0, dtype=BF16):
    return (torch.randn(shape) * scale).to(dtype).float()


def conv2d(fault):
    x, w, bias = draw(2, 32, 40, 40), draw(48, 32, 3, 3, scale=0.06), draw(48, scale=0.5)
    golden = fn.conv2d(x.double(), w.double(), bias.double(), padding=1)
    padded = fn.pad(x, [1] * 4, "replicate" if fault == "edge_padding" else "constant")
    channels = 30 if fault == "lost_channels" else 32
    out = fn.conv2d(padded[:, :channels], w[:, :channels], None if fault == "no_bias" else bias)
    return out.to(BF16), golden


def layer_norm(fault):
    x = draw(192, 96, dtype=F16) * torch.rand(192, 1).add(0.5) + 0.4
    golden = fn.layer_norm(x.double(), [96])
    variance = x.var(-1, correction=int(fault == "unbiased"), keepdim=True)
    if fault == "uncentred":
        variance = x.square().mean(-1, keepdim=True)
    return ((x - x.mean(-1, keepdim=True)) * (variance + 1e-5).rsqrt()).to(F16), golden


def prefix_sum(fault):
    x = draw(64, 1024).abs()
    out = x.cumsum(-1)
    if fault == "lost_carry":
        out[:, 256:] -= out[:, 255:256].clone()
    return (out - x if fault == "exclusive" else out).to(BF16), x.double().cumsum(-1)


def selective_scan(fault):
    def scan(x, decay, state_dtype, chunk):
        state, states = 0, []
        for step in range(x.shape[1]):
            state = 0 if step % chunk == 0 else state
            state = (state * decay + x[:, step]).to(state_dtype).to(x.dtype)
            states.append(state)
        return torch.stack(states, 1)

    x, decay = draw(2, 512, 64, scale=1e-3), 1 - torch.rand(64) * 0.02
    narrow = BF16 if fault == "narrow_state" else torch.float32
    out = scan(x, decay, narrow, 128 if fault == "chunk_reset" else 512)
    return out.to(BF16), scan(x.double(), decay.double(), torch.float64, 512)


def experts(fault):
    x, w = draw(8, 48, 128), draw(8, 128, 96, scale=0.09)
    gates = torch.rand(8, 48, 2).add(0.1)
    golden = x.double() @ w.double() * (gates / gates.sum(-1, keepdim=True))[..., :1]
    if fault == "wrong_weights":
        w = w[[0, 1, 5, 3, 4, 2, 6, 7]]
    if fault != "raw_gates":
        gates = gates / gates.sum(-1, keepdim=True)
    return (x @ w * gates[..., :1]).to(BF16), golden


def cross_entropy_gradient(fault):
    logits, labels = draw(96, 5000, scale=4), torch.randint(5000, (96,))
    golden = (logits.double().softmax(-1) - fn.one_hot(labels, 5000)) / 96
    hot = fn.one_hot((labels + (fault == "next_label")) % 5000, 5000)
    return ((logits.softmax(-1) - hot) / (128 if fault == "padded_batch" else 96)).to(BF16), golden


def adam_step(fault):
    gradient, moment = draw(300, 256, scale=1e-6), draw(300, 256, scale=1e-6)
    square = draw(300, 256, scale=1e-6).square() + 1e-13

    def update(g, m, v, fault=None):
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
        m = m if fault == "uncorrected" else m / (1 - 0.9**10)
        return -1e-3 * m / ((v + 1e-8).sqrt() if fault == "eps_inside" else v.sqrt() + 1e-8)

    wide = update(gradient.double(), moment.double(), square.double())
    return update(gradient, moment, square, fault), wide


def average_pool(fault):
    x = draw(4, 16, 33, 33, dtype=F16).abs()
    golden = fn.avg_pool2d(x.double(), 2, ceil_mode=True)
    out = fn.avg_pool2d(
        x, 2, ceil_mode=True, divisor_override=4 if fault == "counts_padding" else None
    )
    if fault == "channels_last":
        out = out.permute(0, 2, 3, 1).reshape(out.shape)
    return out.to(F16), golden


def dequantised_matmul(fault):
    x, codes, scales = draw(64, 512), torch.randint(16, (512, 256)), torch.rand(256) * 0.02 + 0.005
    golden = x.double() @ ((codes - 8) * scales.double())
    if fault == "one_scale":
        scales = scales[:1]
    if fault == "nibbles":
        codes = codes.view(512, 128, 2).flip(-1).flatten(1)
    return (x @ ((codes - (7 if fault == "zero_point" else 8)) * scales)).to(BF16), golden


def gelu(fault):
    x = draw(250, 1000, scale=2, dtype=F16)
    out = (
        x * (1.702 * x).sigmoid() if fault == "sigmoid" else x * (1 + (x / math.sqrt(2)).erf()) / 2
    )
    if fault == "last_vector":
        out[:, 992:] = 0
    return out.to(F16), fn.gelu(x.double())


# For each fault: the causes of which one should be named, and others that would not mislead.
FAULTS = {
    conv2d: {
        "no_bias": ("broadcast", "slices"),
        "lost_channels": ("missing_terms", ""),
        "edge_padding": ("", "slices periodic tail"),
    },
    layer_norm: {"unbiased": ("scale", ""), "uncentred": ("slice_scale", "scale")},
    prefix_sum: {
        "lost_carry": ("trend", "broadcast offset tail"),
        # It fails by its gain alone, with no mismatch to read a shift from.
        "exclusive": ("", "shifted trend block slices"),
    },
    selective_scan: {
        "chunk_reset": ("trend periodic", "missing_terms"),
        "narrow_state": ("", "trend low_precision"),
    },
    experts: {"wrong_weights": ("slices periodic", ""), "raw_gates": ("slice_scale", "slices")},
    cross_entropy_gradient: {"padded_batch": ("scale", ""), "next_label": ("", "shifted permuted")},
    adam_step: {"uncorrected": ("scale", ""), "eps_inside": ("", "scale")},
    average_pool: {
        "counts_padding": ("tail", "scale slice_scale"),
        "channels_last": ("permuted", ""),
    },
    dequantised_matmul: {
        "one_scale": ("slice_scale", "slices"),
        "zero_point": ("", "broadcast slices"),
        "nibbles": ("", "permuted"),
    },
    gelu: {"last_vector": ("tail unwritten", ""), "sigmoid": ("", "")},
}

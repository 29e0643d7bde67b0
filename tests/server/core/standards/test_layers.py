"""Whole models: the standard layers, and the dumps that it reads."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from precision_client import Client
from support.checks import broken, causes, error_of, finding, report_of
from support.programs import ROOT, cli

pytestmark = pytest.mark.usefixtures("files")

DUMPS = ROOT / "tests/data/dumps"
LAYERS = ("--standard", "layers")
NAMES = [f"block{i}.{part}" for i in range(12) for part in ("up", "act")]


def model(dtype, wrong=None):
    """Each layer's output of a residual network, whose rounding errors build up."""
    random = np.random.default_rng(1)
    x, outputs = random.standard_normal((16, 64)).astype("f2").astype(dtype), {}
    for name in NAMES:
        if name.endswith("up"):
            y = x @ (random.standard_normal((64, 64)) / 8).astype("f2").astype(dtype)
        else:
            y = x = x + np.tanh(y)
        if name == wrong:
            y *= 1.03
        outputs[name] = y.copy()
    return outputs


def npz(path, outputs):
    np.savez(path, **outputs)
    return path


def folder(path, outputs, pattern):
    Path(path).mkdir()
    for index, (name, values) in enumerate(outputs.items()):
        with Path(path, pattern.format(index=index, name=name)).open("wb") as file:
            np.save(file, values)
    return path


def first(report):
    return report.get("divergence", {}).get("output")


def test_a_right_port_passes_and_a_broken_one_is_placed(way):
    golden, right = npz("golden.npz", model("f8")), npz("right.npz", model("f2"))
    assert first(report_of(right, golden, *LAYERS, *way, expect=0)) is None
    outputs = model("f2", "block10.up")
    for baseline in ((), ("--baseline", right)):
        report = report_of(npz("wrong.npz", outputs), golden, *LAYERS, *baseline, *way, expect=1)
        assert first(report) == "block10.up"
        assert report["divergence"]["last_good_output"] == "block9.act"
        assert [one["output"] for one in report["results"]] == report["curve"]["outputs"] == NAMES
        assert [one["verdict"] == "VERDICT_PASS" for one in report["results"]] == [True] * 20 + [
            False
        ] * 4
        assert [causes(one) for one in report["results"] if "diagnosis" in one] == [["scale"]]
        assert len(report["curve"].get("baseline_errors", ())) == len(NAMES) * bool(baseline)
    norm = np.linalg.norm
    errors = [norm(outputs[name] - values) / norm(values) for name, values in model("f8").items()]
    assert report["curve"]["errors"] == pytest.approx(errors, 1e-4)


def test_the_text_leads_with_the_divergence_and_shows_the_layers_around_it():
    files = npz("wrong.npz", model("f2", "block10.up")), npz("golden.npz", model("f8"))
    lines = cli("check", *files, *LAYERS, "--html", "page.html", expect=1).stdout.splitlines()
    assert lines[:2] == [
        "FAIL first divergence: block10.up (output 21 of 24)",
        "  last good output: block9.act",
    ]
    assert [line.split()[0] for line in lines[-5:]] == ["good", "diverges", *["downstream"] * 3]
    assert 'class="diverges"' in Path("page.html").read_text()


@pytest.mark.parametrize(
    ("actual", "golden", "name"),
    [
        ("{index}_{name}.npy", "{index}_{name}.bin", "20_block10.up"),
        ("1{index:03}_{name}.npy", "{index}_{name}.npy", "20_block10.up"),
        ("{index}_{name}.npy", None, "block10.up"),
        (
            "name={name}___dump_index=9{index:02}.pt",
            "dump_index={index}___name={name}.pt",
            "block10.up",
        ),
        ("step=0___name={name}___dump_index={index}.pt",) * 2 + ("step=0___name=block10.up",),
    ],
)
def test_folders_take_their_order_from_their_names(way, actual, golden, name):
    reference = folder("golden", model("f8"), golden) if golden else npz("golden.npz", model("f8"))
    port = folder("actual", model("f2", "block10.up"), actual)
    report = report_of(port, reference, *LAYERS, *way, expect=1)
    assert (first(report), len(report["results"])) == (name, len(NAMES))


def test_with_no_order_no_first_is_named():
    golden = folder("golden", model("f8"), "{name}.npy")
    wrong = folder("wrong", model("f2", "block10.up"), "{name}.npy")
    report = report_of(wrong, golden, *LAYERS, expect=1)
    assert report["divergence"]["order_unknown"]
    assert first(report) is None
    assert report["curve"]["outputs"].index("block2.up") < report["curve"]["outputs"].index(
        "block10.up"
    )
    right = report_of(folder("right", model("f2"), "{name}.npy"), golden, *LAYERS, expect=0)
    assert finding(right["results"][0], "order_unknown")["blind"]
    Path("order.txt").write_text("\n".join(NAMES), "utf-8-sig", newline="\r\n")
    assert first(report_of(wrong, golden, *LAYERS, "--order", "order.txt")) == "block10.up"


def test_names_are_selected_and_mapped_and_what_is_left_is_listed(way):
    outputs = {f"net.{name}": values for name, values in model("f2").items()}
    outputs["net.extra"] = outputs.pop("net.block3.up")
    files = (npz("port.npz", outputs), npz("golden.npz", model("f8")), *LAYERS, *way)
    assert "--rename" in error_of(*files)
    text = cli("check", *files, "--rename", "net.=", expect=1).stdout
    assert "first divergence: block3.up" in text
    assert (
        "1 in the golden with no actual: block3.up\n1 not compared, for want of a golden: extra"
        in text
    )
    flags = (
        "--rename",
        "net.=",
        "--only",
        "block?.up",
        "--only",
        "block11*",
        "--skip",
        "*[1-8].up",
    )
    assert report_of(*files, *flags, expect=0)["curve"]["outputs"] == [
        "block0.up",
        "block9.up",
        "block11.act",
    ]
    assert "no output is left" in error_of(*files, "--rename", "net.=", "--only", "absent")
    case = {"actual": files[0], "golden": files[1], "rename": {"net.": ""}, "skip": "block3.*"}
    Path("cases.jsonl").write_text(json.dumps(case))
    cli("check", "--manifest", "cases.jsonl", *LAYERS, *way)


def test_integers_may_flip_only_after_rounding():
    x, routes = np.float32([1, 2, 3]), np.arange(100)
    golden = npz("golden.npz", {"x": x, "routes": routes})

    def judge(x, flips):
        port = npz("port.npz", {"x": x, "routes": np.where(routes < flips, 99, routes)})
        return first(report_of(port, golden, *LAYERS))

    assert judge(x, 0) is judge(x + 1e-6, 2) is None
    assert judge(x, 2) == judge(x + 1e-6, 50) == "routes"


def test_msprobes_dumps_say_whether_the_inputs_and_weights_agree(way):
    actual, golden = (
        shutil.copytree(DUMPS / "msprobe" / side, side) for side in ("actual", "golden")
    )
    divergence = report_of(actual, golden, *LAYERS, *way, expect=1)["divergence"]
    assert divergence["output"] == "Module.1.act.GELU.forward.0.output.0"
    assert divergence["last_good_output"] == "Module.1.up.Linear.forward.0.output.0"
    assert "inputs agree" in divergence["note"]
    (data,) = Path(actual).glob("*/*/dump_tensor_data")
    call = "Module.{}.up.Linear.forward.0.{}.pt".format
    for part in ("parameters.weight", "output.0"):
        shutil.copy(data / call(2, part), data / call(0, part))
    manifest = data.parent / "dump.json"
    manifest.write_text(manifest.read_text().replace('"Max": 1.0,', '"Max": NaN,'))
    divergence = report_of(manifest, golden, *LAYERS, *way, expect=1)["divergence"]
    assert divergence["note"] == "the call's weights differ: parameters.weight"
    manifest.write_text('{"task": "statistics", "data": {"M": {"output": [{"Max": -Infinity}]}}}')
    assert 'the task "statistics" has no tensors' in error_of(actual, golden, *LAYERS, *way)


def test_polygraphys_results_are_read_in_order(way):
    files = [shutil.copy(DUMPS / f"polygraphy/{side}.json", ".") for side in ("actual", "golden")]
    report = report_of(*files, *LAYERS, *way, expect=1)
    assert first(report) == "/block/Add_output_0"
    assert report["divergence"]["error"] == pytest.approx(0.25, 1e-3)
    assert report["curve"]["outputs"][3:5] == ["logits", "/stem/Conv_output_0#2"]


@pytest.mark.parametrize("server_paths", [False, True])
def test_python_takes_dicts_and_folders_and_the_history_keeps_the_divergence(server, server_paths):
    port, golden = model("f2", "block3.act"), model("f8")
    with Client(server.address, server_paths=server_paths) as client:
        dump = folder("port", port, "{index}_{name}.npy")
        for actual, reference in ((port, golden), (dump, npz("golden.npz", golden))):
            report = client.check(actual, reference, standard="layers", skip="block0.*")
            assert (report.divergence.output, len(report.results)) == ("block3.act", 22)
        assert client.check({"b": 1.0}, {"a": 1.0}, rename={"b": "a"})
    assert "first divergence: block3.act" in server.get("/reports")[1]


def test_isolated_layers_are_each_judged_alone(way):
    golden = model("f8") | {"routes": np.arange(1, 201)}
    port = {name: one.astype("f2" if one.ndim == 2 else int) for name, one in golden.items()}
    port["routes"][:9] = 7
    words = (npz("golden.npz", golden), *LAYERS, "--set", "isolated=1", *way)
    report_of(npz("port.npz", port), *words, expect=0)
    port["block1.up"] *= np.float16(1.004)
    port["block9.act"][11] *= np.float16(1.007)
    port["routes"][:20] = 0
    report = report_of(npz("port.npz", port), *words, expect=1)
    assert {one["output"]: broken(one) for one in report["results"] if broken(one)} == {
        "block1.up": ["rms_units"],
        "block9.act": ["row_units"],
        "routes": ["max_error"],
    }
    assert sum("FAIL" in one["verdict"] for one in report["results"]) == 3
    text = cli("check", "port.npz", *words, expect=1).stdout
    assert "block9.act" in text
    assert "downstream" not in text

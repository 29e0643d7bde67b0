import array
import json
from pathlib import Path

import numpy as np
import pytest

import precision_client
from precision_client import Client, InputError, MismatchError, ServiceError, assert_close
from support.programs import ROOT, cli, free_port

VALUES = np.random.default_rng(1).integers(0, 100, (700, 900))


@pytest.mark.parametrize("dtype", ["f2", ">f4", "f8", "i1", ">i8", "u2", "?", "c8"])
def test_any_dtype_and_stride(client, dtype):
    whole = VALUES.astype(dtype)
    for view in (whole, whole.T, whole[::-3, 5::2], np.broadcast_to(whole[0], (3, 900))):
        golden = np.array(view, view.dtype.newbyteorder("="), order="C")
        golden[-1, -1] = not golden[-1, -1]
        result = client.check(view, golden).results[0]
        assert (result.dtype, result.mismatch_count) == (golden.dtype.name, 1)
        assert result.actual.worst_abs.coordinates == [extent - 1 for extent in view.shape]


def test_scalars_empty_arrays_buffers_and_paths(client, files):
    assert client.check(np.float16(1), 1.0).passed
    assert client.check(np.zeros((0, 3)), np.zeros((0, 3))).passed
    assert client.check(array.array("f", [1, 2]), np.float32([1, 2]).tobytes(), dtype="f32").passed
    assert client.check(Path("good.npy").read_bytes(), files / "golden.npy").passed
    assert not client.check("bad.npy", np.load("golden.npy"))


def test_every_output_of_a_list_or_dict_counts(client):
    report = client.check({"y": [1.0, 2.0], "extra": 1}, {"y": [1.0, 3.0], "lost": 1})
    passed = {result.output: result.verdict == 1 for result in report.results}
    assert passed == {"y.0": True, "y.1": False, "lost": False, "extra": True}
    for actual, golden in (([1, 2], [1]), ([], []), (None, None), ({"a": 1}, [1])):
        with pytest.raises(InputError):
            client.check(actual, golden)


def test_what_cannot_be_read_counts_as_an_error(server, client):
    for actual, message in (("gone.npy", "No such file"), (np.array(["x"]), "no numbers")):
        with pytest.raises(InputError, match=message):
            client.check(actual, 1.0)
    assert server.metric("checks_total", verdict="error") == 2


def test_only_a_verdict_is_an_assertion_error(server):
    with pytest.raises(AssertionError, match="broken: mismatches"):
        assert_close(1.0, 2.0, server=server.address)
    with Client(f"127.0.0.1:{free_port()}", retries=1) as client:  # noqa: SIM117
        with pytest.raises(ServiceError) as outage:
            client.assert_close(1.0, 2.0)
    assert not isinstance(outage.value, AssertionError)


def test_a_report_prints_as_the_cli_does(client, files):
    good, bad, golden = (np.load(f"{name}.npy") for name in ("good", "bad", "golden"))
    np.savez("many.npz", **{f"y{i}\x1b": bad if i % 9 == 0 else good for i in range(30)})
    np.savez("goldens.npz", **{f"y{i}\x1b": golden for i in range(31)})
    np.save("nan.npy", np.where(golden > 3, np.nan, good))
    for paths, options in (
        (("good.npy", "golden.npy"), {"op": "é\n"}),
        (("bad.npy", "golden.npy"), {"baseline": "good.npy"}),
        (("nan.npy", "golden.npy"), {"standard": "ulp"}),
        (("many.npz", "goldens.npz"), {}),
    ):
        flags = [f"--{name}={value}" for name, value in options.items()]
        report = client.check(*paths, **options)
        assert f"{report}\n" == cli("check", *paths, *flags, expect=None).stdout
        printed = json.loads(cli("check", *paths, *flags, "--json", expect=None).stdout)
        assert report.to_dict()["results"] == printed["results"]


def test_a_golden_is_uploaded_once_and_again_after_eviction(serve, files):
    server = serve("--state-dir", "state", "--max-golden-bytes", "1MiB")
    np.save("other.npy", 2 * np.load("golden.npy"))

    def uploads():
        return server.metric("rpcs_total", method="UploadGolden", code="OK")

    with Client(server.address, store_goldens=True) as client:
        assert client.check("good.npy", "golden.npy").passed
        server.cli("check", "bad.npy", "golden.npy", "--store-goldens", expect=1)
        assert uploads() == 1
        server.cli("check", "good.npy", "other.npy", "--store-goldens", expect=1)
        assert client.check("good.npy", "golden.npy").passed
        assert uploads() == 3
        assert client.check(VALUES, VALUES.copy()).passed, "too large to store, so it is sent"
    with Client(serve().address, store_goldens=True) as stateless:
        assert stateless.check("good.npy", "golden.npy").passed


def test_one_version(client):
    assert cli("--version").stdout.split()[1] == precision_client.__version__
    assert client.capabilities().version == precision_client.__version__
    project = (ROOT / "client/python/pyproject.toml").read_text()
    assert f'"precision-engine=={precision_client.__version__}"' in project


def test_each_output_can_have_its_own_criteria(client):
    outputs = {"out": 1.0, "lse": 1.1}, {"out": 1.0, "lse": 1.0}
    assert not client.check(*outputs)
    assert client.check(*outputs, criteria={"lse": {"standard": "allclose", "rtol": 0.2}})


def test_keep_going_gives_the_other_results_and_never_a_pass(client):
    outputs = {"y": 1.0, "z": "gone.npy"}, {"y": 1.0, "z": 1.0}
    report = client.check(*outputs, keep_going=True)
    assert ([one.verdict for one in report.results], report.passed) == ([1, 3], False)
    with pytest.raises(InputError, match="No such file"):
        client.assert_close(*outputs, keep_going=True)


def test_a_blind_check_warns_at_the_callers_line(client):
    with pytest.warns(precision_client.PrecisionWarning, match="zeros_would_pass") as caught:
        client.assert_close(np.float32([1e-3]), np.float64([1e-3]), atol=0.01)
    assert caught[0].filename == __file__


def test_a_masked_array_does_not_lose_its_mask(client):
    golden = np.ma.array([1.0, 2.0], mask=[0, 1])
    (result,) = client.assert_close(np.array([1.0, np.nan]), golden).results
    assert (result.element_count, result.hidden_count) == (1, 1)
    assert not client.check(np.array([9.0, 2.0]), golden)
    with pytest.raises(InputError, match="hide different positions"):
        client.check(np.ma.array([9.0, 2.0], mask=[1, 1]), golden)


@pytest.mark.parametrize("log", ["", "x" * (5 << 20) + "\n\udcff hung", b"\xff\x1b"], ids=len)
def test_a_crash_fails_and_touches_no_tensor(judge, log):
    report = judge.check(object(), None, crashed=log, op="add", labels={"trial": 3})
    assert not report.passed
    assert report.results[0].HasField("crash_log")
    assert report.proto.subject.labels["trial"] == "3"
    assert str(report).startswith("add\nFAIL kernel: crashed")
    with pytest.raises(MismatchError, match="crashed"):
        judge.assert_close(None, {"y": 1}, crashed=log, join=0, mask=[1])
    with pytest.raises(InputError, match="text or bytes"):
        judge.check(1, 1, crashed=False)

"""A farm with awkward names, and something to show on each page of the dashboard."""

import hashlib
import itertools
from urllib.parse import urlencode

import numpy as np

from precision_client import Client
from support.recorded_searches import Searches, finding

DEVICES = ("NVIDIA H100 80GB HBM3", "NVIDIA A100-SXM4-80GB", "AMD Instinct MI300X")
DEVICES += ("Intel(R) Data Center GPU Max 1550", "NVIDIA GeForce RTX 4090", "NVIDIA H200 NVL 141GB")
HOSTILE = "</script><img src=x onerror=alert(1)>\"'&"
LONG = {
    "project": "inference-platform/custom-attention-kernels",
    "branch": "dependabot/pip/requirements/torch-nightly-2.10.0.dev20261230",
    "build": "v2.10.0.dev20261230+cu128-145-gdeadbee-dirty",
    "run_id": "gha-20261230-18446744073709551615-attempt-2-linux-x86_64-cuda12.8",
}
RIGHT_TO_LEFT = {"project": "ראייה", "branch": "فرع", "op": "ضرب", "case_name": "מטריצה גדולה"}
OPS = ("attention", "matmul", "softmax", "fused_add_rms_norm", "rotary_embedding")
BUILDS = 12
OUTCOMES = ("failed", "passed", "inconclusive", "failed", "aborted", "unfinished", "bad_input")
REASONS = {
    "inconclusive": "the reference is zero in every trial, so an output of zeros would pass too",
    "aborted": "the process was killed by SIGSEGV",
    "bad_input": "the reference raised TypeError: softmax() got an unexpected argument 'axis'",
}
COVERAGE = {"trials": 142, "shapes": 40, "largest_elements": 4194304, "sharpness": 0.004}
COVERAGE |= {"complete": True, "summary": "Tried: 9 families of values. Not tried: gradients."}


def commit(number):
    return hashlib.sha1(bytes([number])).hexdigest()


def case(op, number):
    return f"tests/ops/{op}/test_flash_{op}.py::TestForward::test_causal[bf16-{number}-4096]"


def _nightly(build):
    return {"project": "llm", "branch": "main", "build": commit(build), "run_id": f"night-{build}"}


def _checks(client, cases):
    """Attention drifts and is loosened, a softmax keeps turning, and a matmul is flaky."""
    for build, op, number in itertools.product(range(BUILDS), OPS, range(cases)):
        subject = {"op": op, "device": DEVICES[number % 6], "case_name": case(op, number)}
        error = 0.7 if op == "attention" and build >= 8 else 0.2
        if op == "softmax" and number % 8 == 0 and build % 3 == 1:
            error = 718.14
        atol = 4 if op == "attention" and build >= 10 else 1
        client.check(error, 0.0, atol=atol, **subject, **_nightly(build))
        if (op, build, number % 8) == ("matmul", 5, 0):
            client.check(9.0, 0.0, atol=atol, **subject, **_nightly(build))
    for names, build in itertools.product((LONG, RIGHT_TO_LEFT), range(BUILDS)):
        subject = {"op": OPS[3], "device": DEVICES[3], "case_name": case(OPS[3], 0)} | names
        subject["build"] = f"{LONG['build']}.{build}"
        client.check(0.7 if build >= 8 else 0.2, 0.0, atol=1, **subject)
        subject["case_name"] += "2"
        for actual in (0.0, 1.0)[: 1 + build % 2]:
            report = client.check(actual, 0.0, **subject)
    return report


def _findings(op, number, build):
    def one(when, **fields):
        replay = "x.shape[0]=1&x.shape[1]=4097&x.layout=transposed&causal=True&@seed=5"
        command = f"pytest '{case(op, number)}' --precision-replay '{replay}'"
        fields["message"] = f"{op} is wrong when {when}\nThe smallest failing input: x is [1, 4097]"
        return finding(
            when, condition=f"{op} is wrong when {when}", replay=replay, command=command, **fields
        )

    found = [one("x.shape[1] is over 4096 and odd"), one("x has NaN", known=True)]
    return [*found, one("x is transposed" if build == BUILDS - 1 else "causal is True")]


def _searches(server, cases):
    """Gives the id of a report for each outcome, and for a trial."""
    ids = {}
    kernels = itertools.product(OPS, range(cases))
    for build, (index, (op, number)) in itertools.product((10, 11), enumerate(kernels)):
        subject = {"op": op, "device": DEVICES[number % 6], "case_name": case(op, number)}
        subject |= _nightly(build) | {8: LONG, 9: RIGHT_TO_LEFT}.get(index, {})
        searches = Searches(server, **subject)
        outcome = OUTCOMES[index % 7]
        if index in (8, 9) or (build == 10 and outcome != "inconclusive"):
            outcome = "failed"
        search = {"search_id": f"search-{build}-{index}", "reason": REASONS.get(outcome, "")}
        if outcome in ("failed", "passed"):
            search["coverage"] = COVERAGE
        found = _findings(op, number, build) if outcome == "failed" else []
        if found:
            trial = searches.trial(None, search["search_id"], 9, found_by_search=True)
            ids["trial"] = found[0]["report_id"] = trial.report_id
        if outcome == "aborted":
            search["last_replay"] = "x.shape[0]=65537&@seed=5"
        ids[outcome] = searches.record(None, *found, outcome=outcome, **search).report_id
    return ids


def _model(client):
    random = np.random.default_rng(0)
    golden = {f"model.layers.{n}.mlp.down_proj": random.standard_normal((9, 50)) for n in range(24)}
    actual = {name: values.astype("f2") for name, values in golden.items()}
    for name in list(actual)[17:]:
        actual[name][:] = np.nan
    return client.check(actual, golden, standard="layers", **LONG)


def fill(server, cases):
    """Each op gets `cases` cases and kernels. Gives the address of each kind of page, by a name."""
    golden = np.random.default_rng(1).standard_normal((300, 500), np.float32)
    with Client(server.address) as client:
        ids = {"right-to-left": _checks(client, cases).proto.report_id}
        ids |= _searches(server, cases)
        ids["model"] = _model(client).proto.report_id
        actual = (golden * (np.arange(500) < 496)).astype("f2")
        ids["tensor"] = client.check(actual, golden, case_name=HOSTILE, **LONG).proto.report_id
    pages = {name: name for name in ("kernels", "reports", "runs", "flaky", "series")}
    pages |= {f"{name} report": f"report?id={report_id}" for name, report_id in ids.items()}
    for at, regression in enumerate(server.json("drift")["regressions"]):
        pages[f"regression {at}"] = f"regression?id={regression['regression_id']}"
        pages[f"series {at}"] = f"series?id={regression['drifts'][0]['series_id']}"
    return pages | {
        "overview": "",
        "run": "run?id=night-11",
        "long run": "run?" + urlencode({"id": LONG["run_id"]}),
        "compare": "compare?base=run=night-10&head=run=night-11",
        "mistyped": "flaky?" + urlencode({"branch": LONG["branch"] + "1"}),
    }

"""A token that names projects neither sees nor touches any other."""

import contextlib
import hashlib
import re
from pathlib import Path
from urllib.parse import urlencode

import grpc
import numpy as np
import pytest
from google.protobuf import json_format

from precision_client import Client, InputError, ServiceError
from precision_client.v1 import goldens_pb2, history_pb2, precision_pb2
from support.calls import channel_to
from support.programs import BIN, ROOT, run
from support.recorded_searches import Searches

pytestmark = pytest.mark.usefixtures("files")

TOKENS = """
read,submit admin
read, submit ours name=ci-vision vision speech-* t?_%
read,submit theirs hidden
read viewer vision
submit mixed vision
read mixed *
"""
MODULES = (precision_pb2, history_pb2, goldens_pb2)
BUILDS = [f"abcdef0{number}{'0' * 32}" for number in range(9)]


def call(server, token, name, *messages):
    """The replies as text, or the error."""
    (method,) = [
        method
        for module in MODULES
        for service in module.DESCRIPTOR.services_by_name.values()
        for method in service.methods
        if method.name == name
    ]
    request, reply = (
        getattr(next(m for m in MODULES if hasattr(m, kind.name)), kind.name)
        for kind in (method.input_type, method.output_type)
    )
    sent = [json_format.ParseDict(one, request()).SerializeToString() for one in messages]
    with channel_to(server.address) as channel:
        stream = channel.stream_stream(f"/{method.containing_service.full_name}/{name}")
        try:
            replies = list(stream(iter(sent), metadata=[("authorization", f"Bearer {token}")]))
        except grpc.RpcError as error:
            return f"{error.code().name}: {error.details()}"
    return "OK " + "".join(str(reply.FromString(one)) for one in replies)


def page(server, token, path):
    status, text = server.get(path, headers={"Authorization": f"Bearer {token}"})
    return status, text.replace(server.address, "ADDRESS")


def fill(server, token, project):
    """A drift that was accepted, one that is open, a flaky case, bad input, kept tensors and a
    search with a finding."""
    names = {name: f"{project}-{name}" for name in ("op", "device", "branch", "case_name")}
    names |= {"project": project, "run_id": "nightly"}
    searched = names | {"build": BUILDS[-1], "case_name": f"{project}-searched"}
    Searches(server, token).record(None, f"{project}-finding", search_id="shared", **searched)
    with Client(server.address, token=token, keep_failures=True) as client:
        for at, error in enumerate([0.01] * 3 + [0.1] * 3 + [0.9] * 3):
            client.check(error, 0.0, atol=1, build=BUILDS[at], **names)
            if at == 5:
                assert "accepted_count: 1" in call(server, token, "AcceptDrifts", {})
        names |= {"build": BUILDS[-1], "case_name": f"{project}-flaky"}
        client.check(0.0, 0.0, **names)
        with contextlib.suppress(InputError):
            client.check(None, 0.0, **names)
        return client.check(len(project) + 0.5, 0.0, request_id="shared", **names).proto.report_id


@pytest.fixture
def shared(serve, store):
    Path("tokens").write_text(TOKENS)
    for folder in ("common", "hidden", "vision"):
        Path(folder).mkdir()
        np.save(f"{folder}/x.npy", np.ones(3))
    roots = ("--project-root", "hidden=hidden", "--project-root", "vis*=vision")
    state = ("--state-dir", "state") * (store[0] == "--database")
    return serve(*store, *state, *roots, "--data-root", "common", "--token-file", "tokens")


def probes(server, report):
    """For each RPC, requests that reach for what the project `hidden` has."""

    def known(name, field, request):
        return re.search(rf'{field}: "(\w+)"', call(server, "theirs", name, request))[1]

    series = known("ListDrifts", "series_id", {})
    regression = known("ListRegressions", "regression_id", {})
    digest = known("GetKeptTensors", "sha256", {"report_id": report})
    filters = [{}, {"project": "hidden"}, {"case_name": "idden", "search": True}]
    lists = [[{"filter": one}] for one in filters]
    stored = {"sha256": digest}
    checks = [
        {
            "subject": {"project": project},
            "unrecorded": True,
            "outputs": [{"actual": tensor, "golden": tensor}],
        }
        for project in ("vision", "hidden")
        for tensor in (stored, {"path": str(Path("hidden/x.npy").resolve())})
    ]
    sides = [{"build": BUILDS[0]}, {"build": "abcdef0"}, {"branch": "hidden-branch"}]
    sides += [{"run_id": "nightly"}, {"device": "hidden-device"}]
    ids = {"id": [report, series, regression, "nightly", ""], "project": ["", "hidden"]}
    queries = [{"id": one, "project": project} for one in ids["id"] for project in ids["project"]]
    queries += [{"base": f"build={BUILDS[0]}", "head": "run=nightly"}, {"run": "night"}]
    begun = {"search_id": "shared", "revision": 9, "outcome": "OUTCOME_UNFINISHED"}
    kernel = {"op": "hidden-op", "case_name": "hidden-searched"}
    return queries, {
        "Check": [[one] for one in checks],
        "CheckStream": [[{"header": one}] for one in checks],
        "Lane": [[{}]],
        "GetCapabilities": [[{}]],
        "GetReport": [[{"report_id": report}]],
        "GetKeptTensors": [[{"report_id": report}]],
        "GetRun": [[{"run_id": "nightly"}], [{"run_id": "nightly", "project": "hidden"}]],
        "GetSeries": [[{"series_id": series}]],
        **dict.fromkeys(("ListReports", "ListSeries", "ListDrifts", "ListRegressions"), lists),
        "ListFlaky": lists,
        "ListKernels": [*lists, [{"filter": {"series_id": series}}]],
        "Compare": [[{"base": one, "head": sides[3]}] for one in sides],
        "AcceptDrifts": [
            *lists,
            [{"regression_id": regression}],
            [{"filter": {"series_id": series}}],
        ],
        "UndoAccept": lists,
        "ExpectFailures": [[{"request_ids": ["shared", report]}]],
        "KeepTensors": [[{"report_id": report}]],
        "FindMissingGoldens": [[{"digests": [digest]}]],
        "DownloadGolden": [[stored]],
        "UploadGolden": [[{"header": {**stored, "size": 0}}]],
        # Last, as it gives the caller a report, whose time differs from server to server.
        "RecordSearch": [
            [{"subject": {"project": project, **kernel}, "search": begun}]
            for project in ("hidden", "vision")
        ],
    }


def test_no_rpc_or_page_tells_another_project_from_none(shared, serve):
    empty = serve("--state-dir", "empty", "--token-file", "tokens", "--project-root", "vis*=vision")
    queries, requests = probes(shared, fill(shared, "theirs", "hidden"))
    services = [one for m in MODULES for one in m.DESCRIPTOR.services_by_name.values()]
    assert set(requests) == {method.name for one in services for method in one.methods}

    def own_view():
        reads = ("ListSeries", "ListDrifts", "GetSeries", "Compare", "GetKeptTensors", "ListFlaky")
        reads += ("ListKernels",)
        return [call(shared, "theirs", name, *one) for name in reads for one in requests[name]]

    before = own_view()
    routes = re.findall(
        r'{"(/\w*)", \w+View', (ROOT / "server/service/web/dashboard.cc").read_text()
    )
    assert len(routes) > 8
    for route in routes:
        paths = [f"{route}?{urlencode(query)}" for query in queries]
        for path in paths:
            assert page(shared, "ours", path) == page(empty, "ours", path), path
        assert any("hidden-op" in page(shared, "theirs", path)[1] for path in paths), route
    for name, tries in requests.items():
        for messages in tries:
            assert call(shared, "ours", name, *messages) == call(empty, "ours", name, *messages)
    assert own_view() == before
    assert [page(shared, one, "/metrics")[0] for one in ("ours", "mixed", "admin")] == [
        403,
        403,
        200,
    ]


def test_a_token_has_all_of_its_own(shared):
    fill(shared, "theirs", "hidden")
    report = fill(shared, "ours", "vision")
    for token in ("ours", "viewer"):
        env = {"PRECISION_TOKEN": token}
        assert len(shared.json("history", env=env)["reports"]) == 13
        assert "13 checks" in page(shared, token, "/")[1]
        (kernel,) = Searches(shared, token).kernels()
        assert kernel.findings[0].finding.key == "vision-finding"
        (drift,) = shared.json("drift", env=env)["drifts"]
        series = shared.cli("history", "series", drift["series_id"], env=env).stdout
        assert "accepted as the norm by ci-vision" in series
        shared.cli("fetch", report, "--output", token, env=env)
    named = re.search(
        r'accepted_by: "(.*)"',
        call(
            shared,
            "theirs",
            "GetSeries",
            {
                "series_id": re.search(
                    r'series_id: "(\w+)"', call(shared, "theirs", "ListDrifts", {})
                )[1]
            },
        ),
    )
    assert named[1] == "token " + hashlib.sha256(b"theirs").hexdigest()[:8]
    sides = {"base": {"build": BUILDS[-1]}, "head": {"build": BUILDS[-1]}}
    compared = call(shared, "ours", "Compare", sides)
    assert "vision-finding" in compared
    assert "hidden" not in compared
    assert "series_count: 1" in call(shared, "ours", "UndoAccept", {})
    assert "hidden" in call(shared, "mixed", "ListReports", {})
    assert "accepted_count: 1" in call(shared, "mixed", "AcceptDrifts", {})


def test_patterns_mean_the_same_to_checks_and_to_the_database(shared):
    inside = ["vision", "speech-", "speech-a'b", "té_%"]
    outside = ["", "Vision", "vision2", "vision\0", "speech", "tab%", "ta_x", "t_%"]
    with (
        Client(shared.address, token="admin") as admin,
        Client(shared.address, token="ours") as ours,
    ):
        for project in inside:
            assert ours.check(1, 1, project=project)
        for project in outside:
            admin.check(1, 1, project=project)
            with pytest.raises(ServiceError, match="the token is for"):
                ours.check(1, 1, project=project)
    listed = shared.json("history", env={"PRECISION_TOKEN": "ours"})["reports"]
    assert [one["subject"]["project"] for one in listed] == inside[::-1]


def test_a_failure_is_expected_only_in_its_own_project(shared):
    for token, project in (("theirs", "hidden"), ("ours", "vision")):
        with Client(shared.address, token=token) as client:
            client.check(1, 1, project=project, build="old", case_name="c")
            client.check(1, 1, project=project, build="new", case_name="c")
            client.check(1, 2, project=project, build="new", case_name="c", request_id="same")
    call(shared, "ours", "ExpectFailures", {"request_ids": ["same"]})
    for token, status in (("ours", 0), ("theirs", 1)):
        shared.cli(
            "compare", "build=old", "build=new", env={"PRECISION_TOKEN": token}, expect=status
        )


def test_a_search_needs_the_role_and_the_project_and_gets_only_its_replays(shared):
    Searches(shared, "theirs", project="hidden").record(1, "secret", search_id="same")
    ours = Searches(shared, "ours", project="vision")
    assert ours.record(2, outcome="unfinished", search_id="same").earlier_replays == []
    ours.record(2, "own", search_id="same", revision=2)
    # This token reads every project, and submits to one.
    mixed = Searches(shared, "mixed", project="vision")
    assert mixed.record(3, outcome="unfinished").earlier_replays == ["replay of own"]
    for token, project in (("mixed", "hidden"), ("viewer", "vision"), ("ours", "")):
        with pytest.raises(grpc.RpcError) as refused:
            Searches(shared, token, project=project).record(3, outcome="unfinished")
        assert refused.value.code() == grpc.StatusCode.PERMISSION_DENIED
    (theirs,) = Searches(shared, "theirs").kernels()
    assert [one.finding.key for one in theirs.findings] == ["secret"]


def test_a_golden_is_uploaded_once_by_each_team(shared):
    digest = hashlib.sha256(Path("golden.npy").read_bytes()).hexdigest()

    def has(token):
        return digest not in call(shared, token, "FindMissingGoldens", {"digests": [digest]})

    def check(token, project):
        flags = ("--store-goldens", "--project", project)
        shared.cli("check", "good.npy", "golden.npy", *flags, env={"PRECISION_TOKEN": token})

    check("admin", "other")
    assert [has(one) for one in ("admin", "ours", "theirs")] == [True, False, False]
    check("ours", "speech-1")
    assert [has(one) for one in ("ours", "mixed", "theirs")] == [True, False, False]
    check("ours", "vision")
    assert [has(one) for one in ("mixed", "theirs")] == [True, False]

    with Client(shared.address, token="theirs") as client:
        report = client.check(1, 2, project="hidden").proto.report_id
    grab = {"report_id": report, "request": {"outputs": [{"golden": {"sha256": digest}}]}}
    assert call(shared, "theirs", "KeepTensors", grab).startswith("FAILED_PRECONDITION")
    assert not has("theirs")


def test_input_files_belong_to_the_project_of_their_report(shared):
    Path("weights").write_text("secret")
    digest = hashlib.sha256(b"secret").hexdigest()
    flags = ("--crashed", "/dev/null", "--input", "weights", "--keep-failures", "--project=vision")
    report = shared.json("check", *flags, expect=1, env={"PRECISION_TOKEN": "ours"})["report_id"]
    shared.cli("fetch", report, "--output", "here", env={"PRECISION_TOKEN": "viewer"})
    assert Path("here/inputs/weights").read_text() == "secret"
    shared.cli("fetch", report, expect=2, env={"PRECISION_TOKEN": "theirs"})

    with Client(shared.address, token="theirs") as client:
        own = client.check(None, None, crashed="", project="hidden").proto.report_id
    grab = {"report_id": own, "request": {"input_files": [{"sha256": digest}]}}
    assert call(shared, "theirs", "KeepTensors", grab).startswith("FAILED_PRECONDITION")
    assert call(shared, "theirs", "DownloadGolden", {"sha256": digest}).startswith("NOT_FOUND")


def test_paths_are_read_below_the_projects_own_roots(shared):
    def reads(token, project, folder):
        tensor = {"path": str(Path(folder, "x.npy").resolve()) if folder else "x.npy"}
        request = {
            "subject": {"project": project},
            "outputs": [{"actual": tensor, "golden": tensor}],
        }
        return call(shared, token, "Check", request).startswith("OK")

    folders = ("common", "vision", "hidden", "")
    assert [reads("ours", "vision", one) for one in folders] == [False, True, False, True]
    assert [reads("ours", "speech-1", one) for one in folders] == [False] * 4
    assert [reads("admin", "vision", one) for one in folders] == [True, True, False, True]


def test_a_page_token_tells_nothing_of_other_projects(shared):
    with Client(shared.address, token="admin") as client:
        ids = [client.check(1, 1, project=one).proto.report_id for one in ("vision", "hidden") * 2]
    assert f'next_page_token: "{ids[0]}"' in call(shared, "ours", "ListReports", {"page_size": 1})
    assert ids[0] in call(shared, "ours", "ListReports", {"page_token": ids[0]})
    assert call(shared, "ours", "ListReports", {"page_token": ids[1]}) == "OK "


def patterns(count):
    return " ".join(f"team{number}" for number in range(count))


def test_a_token_may_have_a_thousand_patterns(serve, store):
    Path("tokens").write_text(f"read,submit many {patterns(1000)}")
    server = serve(*store, "--token-file", "tokens")
    with Client(server.address, token="many") as client:
        client.check(1, 2, project="team999", build="b", run_id="r")
    assert "team999" in call(server, "many", "ListReports", {})
    assert [page(server, "many", path)[0] for path in ("/", "/runs", "/flaky")] == [200] * 3


@pytest.mark.parametrize(
    "line",
    [
        "read submit secret",
        "read secret # mine",
        "read secret [ab]",
        "read secret a,b",
        "read secret a, b",
        "read secret project=a",
        pytest.param(f"read secret {patterns(1001)}", id="too many"),
    ],
)
def test_a_line_that_may_mean_something_else_is_refused(line):
    Path("tokens").write_text(f"read read\n{line}\n")
    said = run(BIN / "precisiond", "--token-file", "tokens", expect=1).stderr
    assert "line 2" in said
    assert "secret" not in said

"""What each release offered is all still there. Its folder in tests/compat never changes."""

import json

import pytest

from support import surface
from support.programs import ROOT, cli, free_port

NOT_IN_THE_MANUAL = ("precision_client.kernels.Draw.__init__",)
# Each is in the changelog, and takes every call that it took.
NEW_DEFAULTS = {
    (f"precision_client.kernels.{name}", f"{kind} {before}"): f"{kind} {now}"
    for name, kind, before, now in (
        ("Draw.size", "positional_or_keyword", "low", "low=None"),
        ("Draw.size", "positional_or_keyword", "high", "high=None"),
        ("check_kernel", "keyword_only", "trials=100", "trials=None"),
    )
}


@pytest.fixture(params=["release1", "release2", "release3"])
def release(request):
    return json.loads((ROOT / "tests/compat" / request.param / "surface.json").read_text())


def test_flags_keep_their_names_and_defaults(release):
    now = surface.flags()
    for command, flags in release["flags"].items():
        assert flags.items() <= now[command].items(), command


def test_metrics_keep_their_names_types_and_labels(release, server):
    assert release["metrics"].items() <= surface.metrics(server).items()


def test_standards_parameters_dtypes_formats_and_limits_keep_their_names(release, server):
    now = surface.capabilities(server)
    for kind, names in release["capabilities"].items():
        assert set(names) <= set(now[kind]), kind


def test_python_takes_the_same_calls(release):
    api = surface.python_api()
    for name, before in release["python"].items():
        if name in NOT_IN_THE_MANUAL:
            continue
        now, before = api[name], [NEW_DEFAULTS.get((name, one), one) for one in before]
        assert set(before) <= set(now), name
        if not name.endswith(" bases"):
            positional = [one for one in before if one.startswith("positional")]
            assert now[: len(positional)] == positional, name
            assert all("=" in added for added in set(now) - set(before)), name


@pytest.mark.usefixtures("files")
def test_exit_statuses():
    cli("check", "good.npy", "golden.npy", expect=0)
    cli("check", "bad.npy", "golden.npy", expect=1)
    cli("check", "gone.npy", "golden.npy", expect=2)
    down = ("--server", f"127.0.0.1:{free_port()}", "--retries", 0)
    cli("check", "good.npy", "golden.npy", *down, expect=3)

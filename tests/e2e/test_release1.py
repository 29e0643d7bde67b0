"""What release 1 offered is all still there. tests/compat/release1 never changes."""

import json

import pytest

from support import surface
from support.programs import ROOT, cli, free_port

RELEASE = json.loads((ROOT / "tests/compat/release1/surface.json").read_text())


def test_flags_keep_their_names_and_defaults():
    now = surface.flags()
    for command, flags in RELEASE["flags"].items():
        assert flags.items() <= now[command].items(), command


def test_metrics_keep_their_names_types_and_labels(server):
    assert RELEASE["metrics"].items() <= surface.metrics(server).items()


def test_standards_parameters_dtypes_formats_and_limits_keep_their_names(server):
    now = surface.capabilities(server)
    for kind, names in RELEASE["capabilities"].items():
        assert set(names) <= set(now[kind]), kind


@pytest.mark.parametrize("name", RELEASE["python"])
def test_python_takes_the_same_calls(name):
    before, now = RELEASE["python"][name], surface.python_api()[name]
    assert set(before) <= set(now)
    if not name.endswith(" bases"):
        positional = [one for one in before if one.startswith("positional")]
        assert now[: len(positional)] == positional
        assert all("=" in added for added in set(now) - set(before))


@pytest.mark.usefixtures("files")
def test_exit_statuses():
    cli("check", "good.npy", "golden.npy", expect=0)
    cli("check", "bad.npy", "golden.npy", expect=1)
    cli("check", "gone.npy", "golden.npy", expect=2)
    down = ("--server", f"127.0.0.1:{free_port()}", "--retries", 0)
    cli("check", "good.npy", "golden.npy", *down, expect=3)

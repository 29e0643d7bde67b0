"""The wheels, used from outside the checkout."""

import re
import shutil
import zipfile
from pathlib import Path

import pytest

from support.programs import BUILD, ROOT, libraries_outside, run

USE_FROM_PYTHON = """
import sys, torch, precision_client
assert precision_client.__file__.startswith(sys.argv[1])
golden = torch.randn(64, 64)
client = precision_client.Client(sys.argv[2])
print(client.check(golden.bfloat16(), golden).passed, client.check(golden.T, golden).passed)
"""


# Another release of Protocol Buffers is loaded for all to see, as some host programs load theirs.
USE_THE_ENGINE = """
import ctypes, sys
ctypes.CDLL(sys.argv[2], ctypes.RTLD_GLOBAL)
ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)
import grpc, torch, precision_engine
from precision_client import Client
from precision_client.testing import assert_close
assert precision_engine.__file__.startswith(sys.argv[1])
golden = torch.randn(640, 640)
assert_close(golden.T.clone(), golden.T)
print(Client().check(golden.bfloat16(), golden).passed, Client().check(golden.T, golden).passed)
"""


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_python_client_installs(way, server, tmp_path):
    pip, offline = ("python", "-m", "pip"), ("--no-index", "--no-deps", "--no-build-isolation")
    source = f"git+{ROOT.as_uri()}#subdirectory=client/python"
    if way == "wheel":
        (source,) = BUILD.glob("precision_client-*-py3-none-any.whl")
    site = tmp_path / "site"
    run(*pip, "install", *offline, "--target", site, source)
    there = {"cwd": tmp_path, "env": {"PYTHONPATH": site}}
    assert (
        run("python", "-c", USE_FROM_PYTHON, site, server.address, **there).stdout == "True False\n"
    )
    assert "--precision-server" in run("python", "-m", "pytest", "--help", **there).stdout
    assert (site / "precision_client/py.typed").exists()

    (engine,) = BUILD.glob("precision_engine-*.whl")
    run(*pip, "install", *offline, "--target", site, engine)
    other = Path(shutil.which("python")).parents[1] / "lib/libprotobuf.so"
    assert run("python", "-c", USE_THE_ENGINE, site, other, **there).stdout == "True False\n"
    library = site / "precision_engine/libprecision_engine.so"
    exported = run("nm", "--dynamic", "--defined-only", "--just-symbols", library).stdout.split()
    assert all(name.startswith("precision_engine_") for name in exported)
    outside = libraries_outside(library, site)
    assert outside <= {"libc", "libm", "libgcc_s", "libpthread", "libdl", "librt"}


@pytest.mark.parametrize("name", ["engine", "programs"])
def test_a_wheel_needs_no_more_than_its_tag_says(name):
    (wheel,) = BUILD.glob(f"precision_{name}-*-manylinux_2_28_*.whl")
    said = " ".join(run("auditwheel", "show", wheel).stdout.split())
    assert max(map(int, re.findall(r'"manylinux_2_(\d+)_', said))) <= 28
    # It cannot follow the programs to their libraries before pip has placed them. ldd does that.
    assert name == "programs" or 'consistent with the following platform tag: "manylinux_2_' in said


@pytest.mark.parametrize("name", ["engine", "programs"])
def test_it_looks_for_no_settings_or_plugins_where_it_was_built(name):
    (wheel,) = BUILD.glob(f"precision_{name}-*.whl")
    with zipfile.ZipFile(wheel) as files:
        binaries = [one for one in files.namelist() if files.read(one).startswith(b"\x7fELF")]
        assert binaries
        assert [one for one in binaries if b"/precision/conda" in files.read(one)] == []

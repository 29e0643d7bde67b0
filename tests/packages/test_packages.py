"""What users install, used from outside the checkout."""

import re
import shutil
from pathlib import Path

import pytest

from support.programs import BUILD, ROOT, cli, run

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


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The Debian package's /usr, unpacked in a folder."""
    version = cli("--version").stdout.split()[1]
    (package,) = BUILD.glob(f"precision_{version}_*.deb")
    assert "libgrpc++" in run("dpkg-deb", "--field", package, "Depends").stdout
    run("apt-get", "install", "--simulate", package)
    root = tmp_path_factory.mktemp("root")
    run("dpkg-deb", "--extract", package, root)
    return root / "usr"


def test_the_package_serves_a_check(installed, serve, files):
    server = serve(program=installed / "bin/precisiond")
    run(installed / "bin/precision", "check", "good.npy", "golden.npy", "--server", server.address)
    assert server.metric("checks_total", verdict="pass") == 1
    assert (installed / "include/precision/v1/precision.proto").exists()


def test_a_cmake_project_builds_against_it(installed, server, tmp_path):
    source = shutil.copytree(ROOT / "client/examples/cpp", tmp_path / "example")
    # conda-forge's gRPC, on PATH for other tests, is not the one that the package was built with.
    system = {"PATH": "/usr/local/bin:/usr/bin:/bin"}
    run(
        "cmake",
        "-S.",
        "-Bout",
        "-GNinja",
        f"-DCMAKE_PREFIX_PATH={installed}",
        cwd=source,
        env=system,
    )
    run("cmake", "--build", "out", cwd=source, env=system)
    assert "PASS y" in run(source / "out/example", server.address).stdout


def test_the_systemd_unit_verifies(installed, tmp_path):
    unit = (installed / "lib/systemd/system/precisiond.service").read_text()
    moved = tmp_path / "precisiond.service"
    moved.write_text(unit.replace("ExecStart=/usr", f"ExecStart={installed}"))
    assert "precisiond.service" not in run("systemd-analyze", "verify", moved).stderr
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", moved)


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
    needed = re.findall(r"=> (\S+)", run("ldd", library).stdout)
    outside = {Path(path).name.split(".")[0] for path in needed if not path.startswith(str(site))}
    assert outside <= {"libc", "libm", "libgcc_s", "libpthread", "libdl", "librt"}


def test_the_engines_wheel_needs_no_more_than_its_tag_says():
    (engine,) = BUILD.glob("precision_engine-*-manylinux_2_28_*.whl")
    said = " ".join(run("auditwheel", "show", engine).stdout.split())
    (minor,) = re.findall(r'consistent with the following platform tag: "manylinux_2_(\d+)_', said)
    assert int(minor) <= 28

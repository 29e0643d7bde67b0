"""The Debian package, used from outside the checkout. A conda environment is first on PATH."""

import shutil
from pathlib import Path

import pytest

from support.manual import assert_installed_whole
from support.programs import BUILD, ROOT, cli, run

# It has other releases of gRPC, Protocol Buffers and Abseil.
CONDA = Path(shutil.which("python")).parents[1]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The package's /usr, unpacked in a folder."""
    version = cli("--version").stdout.split()[1]
    (package,) = BUILD.glob(f"precision_{version}_*.deb")
    assert "libgrpc++" in run("dpkg-deb", "--field", package, "Depends").stdout
    run("apt-get", "install", "--simulate", package)
    root = tmp_path_factory.mktemp("root")
    run("dpkg-deb", "--extract", package, root)
    return root / "usr"


@pytest.fixture
def configure(installed, tmp_path, monkeypatch):
    """Configures the package's own example, with some lines before its find_package."""
    shutil.copytree(installed / "share/doc/precision/client/examples/cpp", tmp_path / "example")
    monkeypatch.chdir(tmp_path / "example")

    def configured(before="", prefix="", expect=0):
        lists = Path("CMakeLists.txt")
        lists.write_text(lists.read_text().replace("find_package", f"{before}\nfind_package"))
        words = ("cmake", "-S.", "-Bout", "-GNinja", f"-DCMAKE_PREFIX_PATH={installed};{prefix}")
        return " ".join(run(*words, expect=expect).stderr.split())

    return configured


def test_the_package_serves_a_check(installed, serve, files):
    server = serve(program=installed / "bin/precisiond")
    run(installed / "bin/precision", "check", "good.npy", "golden.npy", "--server", server.address)
    assert server.metric("checks_total", verdict="pass") == 1
    assert (installed / "include/precision/v1/precision.proto").exists()


def test_it_has_the_rules_and_all_that_its_manual_links_to(installed):
    checked = run("promtool", "check", "rules", installed / "share/precision/rules.yml").stdout
    assert "SUCCESS" in checked
    assert_installed_whole(installed)


def test_a_cmake_project_builds_against_it_whatever_is_on_the_path(configure, server):
    assert configure() == ""
    run("cmake", "--build", "out")
    assert "PASS y" in run("out/example", server.address).stdout


@pytest.mark.parametrize("before", ["", "find_package(Protobuf CONFIG REQUIRED)"])
def test_another_release_of_protobuf_is_refused_when_configuring(configure, before):
    said = configure(before, CONDA, expect=1)
    assert f"The Protocol Buffers in {CONDA}/include is of another release" in said
    assert "built with Protocol Buffers 3.21" in said


def test_so_is_one_that_the_environment_names(configure, monkeypatch):
    monkeypatch.setenv("CMAKE_PREFIX_PATH", str(CONDA))
    assert "is of another release" in configure(expect=1)


def test_so_is_one_that_only_comes_with_another_package_s_headers(configure):
    said = configure(f"set(ICU_ROOT {CONDA})\ncmake_policy(SET CMP0074 NEW)", expect=1)
    assert "does not build with the libraries that were found" in said
    assert "error:" in said


def test_our_own_build_takes_nothing_from_the_path(tmp_path):
    # No number of jobs is given, so it stops once it has configured.
    env = {"PRECISION_BUILD_DIR": tmp_path, "CMAKE_BUILD_PARALLEL_LEVEL": "none"}
    run(ROOT / "run", "build", env=env, expect=None)
    assert str(CONDA) not in (tmp_path / "build.ninja").read_text()


def test_the_systemd_unit_verifies(installed, tmp_path):
    unit = (installed / "lib/systemd/system/precisiond.service").read_text()
    moved = tmp_path / "precisiond.service"
    moved.write_text(unit.replace("ExecStart=/usr", f"ExecStart={installed}"))
    assert "precisiond.service" not in run("systemd-analyze", "verify", moved).stderr
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", moved)

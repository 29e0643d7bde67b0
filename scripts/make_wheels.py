"""make_wheels.py BUILD OUT: packs the engine and the programs of BUILD into two wheels in OUT.

It runs in the conda environment that built them.
"""

from __future__ import annotations

import platform
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bundling import bundle, output_of

ROOT = Path(__file__).parents[1]
(VERSION,) = re.findall(r'kVersion = "(.+)"', (ROOT / "include/precision/version.h").read_text())
TAG = f"py3-none-manylinux_2_28_{platform.machine()}"


def describe(tree: Path, name: str, summary: str, requires: Sequence[str]) -> Path:
    """Gives the wheel's folder of metadata."""
    (info := tree / f"{name}-{VERSION}.dist-info").mkdir()
    (info / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: {name.replace('_', '-')}\nVersion: {VERSION}\n"
        f"Summary: {summary}\nRequires-Python: >=3.9\n"
        + "".join(f"Requires-Dist: {one}\n" for one in requires)
    )
    (info / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: precision\nRoot-Is-Purelib: false\nTag: {TAG}\n"
    )
    return info


def lay_out_engine(build: Path, tree: Path) -> None:
    package = tree / "precision_engine"
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(build / "python" / package.name, package, ignore=skipped)
    bundle([package / "libprecision_engine.so"], package)
    summary = "Lets precision-client judge tensors with no server"
    describe(tree, package.name, summary, [f"precision-client=={VERSION}"])


def lay_out_programs(build: Path, tree: Path) -> None:
    """pip puts the programs themselves in bin, so they start no Python."""
    name = "precision_programs"
    prefix = tree / f"{name}-{VERSION}.data/data"
    output_of("cmake", "--install", build, "--component", "everywhere", "--prefix", prefix)
    shutil.copy(ROOT / "client/programs" / f"{name}.py", tree)
    # `pip install --target` would drop a folder named lib.
    (libraries := prefix / "libexec/precision").mkdir(parents=True)
    bundle(sorted(prefix.glob("bin/*")), libraries)
    (prefix / "bin").rename(prefix.parent / "scripts")
    summary = "The command precision and the server precisiond"
    info = describe(tree, name, summary, [f"precision-engine=={VERSION}", "numpy>=1.22"])
    (info / "entry_points.txt").write_text(f"[console_scripts]\nprecision-python = {name}:python\n")


def main() -> None:
    build, out = map(Path, sys.argv[1:])
    for lay_out in (lay_out_engine, lay_out_programs):
        with tempfile.TemporaryDirectory() as tree:
            lay_out(build, Path(tree))
            print(output_of(sys.executable, "-m", "wheel", "pack", tree, "-d", out), end="")


if __name__ == "__main__":
    main()

"""The lint of the order of the folders."""

import shutil
from pathlib import Path

import pytest

from support.programs import ROOT, run

pytestmark = pytest.mark.usefixtures("files")


def test_an_include_against_the_layers_is_rejected():
    for folder in ("server", "client", "include"):
        shutil.copytree(ROOT / folder, folder)
    run(ROOT / "scripts/check-layers", ".")
    for folder, header in (
        ("server/core/engine", '"server/core/check/checker.h"'),
        ("server/core/check", "<grpcpp/grpcpp.h>"),
        ("client/cpp", '"server/service/rpc/admission.h"'),
    ):
        Path(folder, "stray.h").write_text(f"#include {header}\n")
        assert f"{folder}/stray.h" in run(ROOT / "scripts/check-layers", ".", expect=1).stdout
        Path(folder, "stray.h").unlink()
    Path("server/service/drift/stray.h").write_text("struct Point {\n};\n")
    assert "types: Point" in run(ROOT / "scripts/check-layers", ".", expect=1).stderr


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("arrays/staging.py", "from ..judges.connection import Connection"),
        ("arrays/staging.py", "    import precision_client.request.builder"),
        ("request/masks.py", "from .. import errors, judges"),
        ("kernels/search.py", "from precision_client import pytest_plugin"),
        ("report.py", "from .arrays import as_array"),
    ],
)
def test_an_import_against_the_wings_is_rejected(file, line):
    for folder in ("server", "client", "include"):
        shutil.copytree(ROOT / folder, folder)
    Path("client/python/precision_client", file).write_text(line + "\n")
    assert file in run(ROOT / "scripts/check-layers", ".", expect=1).stdout

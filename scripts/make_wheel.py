"""make_wheel.py BUILD OUT: packs BUILD/python/precision_engine into a wheel in OUT.

It runs in the conda environment that built the engine. The libraries from there travel in the
wheel, the C++ run time among them, under names that no other package can ask for or supply.
"""

from __future__ import annotations

import base64
import hashlib
import json
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

LIBRARY = "libprecision_engine.so"
# What every Linux has.
SYSTEM = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s)\.so|ld-linux")
# A library that the host has loaded globally would take the place of ours. The C++ run time's
# symbols are told apart by their versions. Those of Protocol Buffers have none, but "hN" has the
# GNU hash of "go", which leaves the libraries' hash tables valid.
OWN_NAMES = {
    b"GLIBCXX_3.4": b"OWN_CXX_3.4",
    b"CXXABI_": b"OWNABI_",
    b"6google8protobuf": b"6hNogle8protobuf",
    b"_google_2fprotobuf": b"_hNogle_2fprotobuf",
}
# An Elf64_Sym, and the bindings in the high half of its st_info.
SYMBOL_BYTES, INFO_AT, WEAK, UNIQUE = 24, 4, 2, 10


def output_of(*words: str | Path) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def isolate(path: Path) -> None:
    code = bytearray(path.read_bytes())
    for theirs, ours in OWN_NAMES.items():
        code = code.replace(theirs, ours)
    # A "unique" symbol is shared by the whole process whatever its version, as locales would be.
    sections = output_of("readelf", "--wide", "--section-headers", path)
    ((start, size),) = re.findall(r"DYNSYM +\S+ (\S+) (\S+)", sections)
    for at in range(int(start, 16) + INFO_AT, int(start, 16) + int(size, 16), SYMBOL_BYTES):
        if code[at] >> 4 == UNIQUE:
            code[at] = WEAK << 4 | code[at] & 15
    path.write_bytes(code)


def copy_licenses(libraries: set[Path], folder: Path) -> None:
    prefix = Path(sys.prefix).resolve()
    for path in prefix.glob("conda-meta/*.json"):
        record = json.loads(path.read_text())
        if any(prefix / name in libraries for name in record["files"]):
            (own := folder / record["name"]).mkdir(parents=True)
            (own / "SPDX").write_text(f"{record['license']}\n")
            texts = Path(record.get("extracted_package_dir", ""), "info/licenses")
            if texts.is_dir():
                shutil.copytree(texts, own, dirs_exist_ok=True)


def bundle(package: Path) -> None:
    found = re.findall(r"(\S+) => (/\S+)", output_of("ldd", package / LIBRARY))
    needed = {name: Path(path).resolve() for name, path in found if not SYSTEM.match(name)}
    private = {name: name.replace("lib", "libprecision-", 1) for name in needed}
    copy_licenses(set(needed.values()), package / "licenses")
    for name, path in needed.items():
        shutil.copy(path, package / private[name])
    renames = [word for pair in private.items() for word in ("--replace-needed", *pair)]
    for name in (LIBRARY, *private.values()):
        path = package / name
        output_of("strip", "--strip-unneeded", path)
        for change in (
            ("--set-soname", name),
            renames,
            ("--force-rpath", "--set-rpath", "$ORIGIN"),
        ):
            output_of("patchelf", *change, path)
        isolate(path)


def main() -> None:
    build, out = map(Path, sys.argv[1:])
    header = (Path(__file__).parents[1] / "include/precision/version.h").read_text()
    (version,) = re.findall(r'kVersion = "(.+)"', header)
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder, "precision_engine")
        skipped = shutil.ignore_patterns("__pycache__")
        shutil.copytree(build / "python" / package.name, package, ignore=skipped)
        bundle(package)
        tag = f"py3-none-manylinux_2_28_{platform.machine()}"
        paths = sorted(path for path in package.rglob("*") if path.is_file())
        files = {str(path.relative_to(folder)): path.read_bytes() for path in paths}
    info = f"precision_engine-{version}.dist-info"
    files[f"{info}/METADATA"] = (
        f"Metadata-Version: 2.1\nName: precision-engine\nVersion: {version}\n"
        "Summary: Lets precision-client judge tensors with no server\nRequires-Python: >=3.9\n"
        f"Requires-Dist: precision-client=={version}\n"
    ).encode()
    files[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: precision\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    )
    record = ""
    for name, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        record += f"{name},sha256={digest},{len(data)}\n"
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    target = out / f"precision_engine-{version}-{tag}.whl"
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
    print(target)


if __name__ == "__main__":
    main()

"""make_wheel.py BUILD: packs BUILD/python/precision_engine, with the libraries that it needs.

Debian's static Protocol Buffers cannot be linked into a shared library, so the shared ones travel
in the wheel, under names that no other package can ask for.
"""

from __future__ import annotations

import base64
import hashlib
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

LIBRARY = "libprecision_engine.so"
RUN_TIME = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so|ld-linux")
# Protocol Buffers has no version in its symbols, so one that a host has loaded globally would take
# the place of ours. "hN" has the GNU hash of "go", which leaves the libraries' hash tables valid.
OWN_NAMES = {b"6google8protobuf": b"6hNogle8protobuf", b"_google_2fprotobuf": b"_hNogle_2fprotobuf"}


def output_of(*words: str | Path) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def bundle(package: Path) -> None:
    found = re.findall(r"(\S+) => (/\S+)", output_of("ldd", package / LIBRARY))
    needed = {name: Path(path).resolve() for name, path in found if not RUN_TIME.match(name)}
    private = {name: name.replace("lib", "libprecision-", 1) for name in needed}
    (package / "licenses").mkdir()
    for name, path in needed.items():
        shutil.copy(path, package / private[name])
        owner = output_of("dpkg-query", "--search", f"*/{path.name}").split(":")[0]
        shutil.copy(f"/usr/share/doc/{owner}/copyright", package / "licenses" / owner)
    renames = [word for pair in private.items() for word in ("--replace-needed", *pair)]
    for name in (LIBRARY, *private.values()):
        path = package / name
        output_of("strip", "--strip-unneeded", path)
        for change in (("--set-soname", name), renames, ("--set-rpath", "$ORIGIN")):
            output_of("patchelf", *change, path)
        code = path.read_bytes()
        for theirs, ours in OWN_NAMES.items():
            code = code.replace(theirs, ours)
        path.write_bytes(code)


def oldest_glibc(package: Path) -> str:
    """The first release that has every symbol that the libraries use."""
    symbols = output_of("objdump", "--dynamic-syms", *package.glob("*.so*"))
    return f"2_{max(map(int, re.findall(r'GLIBC_2[.]([0-9]+)', symbols)))}"


def main() -> None:
    build = Path(sys.argv[1])
    version = output_of(build / "bin/precision", "--version").split()[1]
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder, "precision_engine")
        skipped = shutil.ignore_patterns("__pycache__")
        shutil.copytree(build / "python" / package.name, package, ignore=skipped)
        bundle(package)
        tag = f"py3-none-manylinux_{oldest_glibc(package)}_{platform.machine()}"
        paths = sorted(path for path in package.rglob("*") if path.is_file())
        files = {str(path.relative_to(folder)): path.read_bytes() for path in paths}
    info = f"precision_engine-{version}.dist-info"
    files[f"{info}/METADATA"] = (
        f"Metadata-Version: 2.1\nName: precision-engine\nVersion: {version}\n"
        "Summary: Lets precision-client judge tensors with no server\nRequires-Python: >=3.9\n"
    ).encode()
    files[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: precision\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    )
    record = ""
    for name, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        record += f"{name},sha256={digest},{len(data)}\n"
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    target = build / f"precision_engine-{version}-{tag}.whl"
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
    print(target)


if __name__ == "__main__":
    main()

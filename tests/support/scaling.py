"""A program for the tests of Program: it doubles float32, and has whatever fault it is told."""

import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from precision_client.kernels import Program

_SOURCE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define HAS(name) (strcmp(argv[1], name) == 0)
int main(int argc, char** argv) {
  long rows = atol(argv[2]), width = atol(argv[3]), count = rows * width;
  if (HAS("refuses") && width % 8) return fputs("multiples of 8 only\n", stderr), 77;
  if (HAS("crashes") && width > 100) return fputs("out of local memory\n", stderr), abort(), 1;
  if (HAS("fails") && width > 100) return puts("no device memory"), 3;
  if (HAS("hangs") && rows == 1) pause();
  if (HAS("silent") && rows > 8) return 0;
  float* x = calloc(count + 1, 4);
  FILE* file = fopen("in/x.bin", "rb");
  if (fread(x, 4, count + 1, file) != (size_t)count) return 1;
  for (long i = 0; i < count; ++i) {
    if (HAS("tail") && i % width >= width / 16 * 16) continue;
    if (HAS("refuses") && argc > 4 && width % 16 == 8) continue;
    x[i] *= HAS("large") && x[i] > 50 ? 3 : 2;
  }
  file = fopen("out/y.bin", "wb");
  fwrite(x, 4, count - (HAS("short") && rows % 2) + (HAS("long") && rows % 2), file);
  return fclose(file);
}
"""
FILES = {"inputs": {"x": "in/x.bin"}, "outputs": ["out/y.bin"]}


@cache
def _built():
    folder = tempfile.TemporaryDirectory()
    subprocess.run(
        ["c++", "-x", "c", "-", "-o", f"{folder.name}/scale"], input=_SOURCE, text=True, check=True
    )
    return folder


def executable():
    return f"{_built().name}/scale"


def program(fault="none", before="", after="", **options):
    return Program(
        f"{before} {executable()} {fault} {{rows}} {{width}} {after}", **FILES, **options
    )


def inputs(draw):
    return draw.floats("x", (draw.size("rows", 1, 20), draw.size("width", 1, 300)), np.float32)


def script(folder, text):
    """A shell script, which gets the program's words as "$@"."""
    path = Path(folder, f"script{len(os.listdir(folder))}.sh")
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False

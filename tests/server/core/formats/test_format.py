"""Nothing in a binary file is dropped or misread in silence."""

import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from support.programs import cli

pytestmark = pytest.mark.usefixtures("files")
VALUES = np.random.default_rng(1).uniform(1, 2, (8, 6)).astype(np.float32)


def result(*words, expect=0):
    return json.loads(cli("check", *words, "--json", expect=expect).stdout)["results"][0]


def refusal(content, *flags, name="file"):
    Path(name).write_bytes(content)
    return cli("check", name, "golden.npy", *flags, expect=2).stderr


def atb(values, layout=2):
    return f"format={layout}\ndtype=0\ndims=8,6\n$End=1\n".encode() + values.tobytes()


def test_atb_dumps_that_would_be_misread():
    assert "second dump" in refusal(atb(VALUES) + atb(VALUES * np.nan))
    for layout in (3, 50, 54):
        assert f"format={layout} is a tiled" in refusal(atb(VALUES, layout))
    Path("a").write_bytes(atb(VALUES) + bytes(64))
    np.save("g.npy", VALUES)
    assert "64 bytes follow" in cli("check", "a", "g.npy").stdout


@pytest.mark.parametrize("flags", [(), ("--dtype", "uint8")])
def test_files_passed_by_mistake_are_named(flags):
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"
    assert "git lfs pull" in refusal(pointer, *flags, name="y.pb")
    assert "it is empty" in refusal(b"", *flags)
    assert "gzip" in refusal(gzip.compress(VALUES.tobytes()), *flags)
    assert "plain pickle" in refusal(pickle.dumps(VALUES, 4), *flags)
    tensor = b"\x08\x01\x10\x01\x4a\x04" + bytes(4)
    assert "sequence" in refusal(b"\x0a\x06output\x10\x01\x1a\x0a" + tensor, *flags, name="y.pb")
    assert "a model" in refusal(b"\x08\x08\x12\x05torch\x3a\x00", *flags, name="y.pb")


def test_lone_tensors_of_different_names_get_a_remark():
    np.savez("a.npz", dq=VALUES)
    np.savez("g.npz", dk=VALUES)
    assert 'named "dq" and the golden "dk"' in cli("check", "a.npz", "g.npz").stdout


def test_a_long_deflated_member_is_read_to_its_end_and_its_damage_is_found(server):
    golden = np.random.default_rng(2).standard_normal(1_500_001, np.float32) * np.float32(1e-8)
    actual = golden.copy()
    actual[-1] = 1
    np.savez_compressed("a.npz", x=actual)
    np.savez_compressed("g.npz", x=golden)
    damaged = bytearray(Path("g.npz").read_bytes())
    damaged[len(damaged) // 2] ^= 0x10
    Path("damaged.npz").write_bytes(damaged)
    remote = ["--server", server.address]
    for way in ([], remote, [*remote, "--server-paths"]):
        found = result("a.npz", "g.npz", "--standard", "exact", *way, expect=1)
        assert (found["element_count"], found["mismatch_count"]) == ("1500001", "1")
        assert "is damaged" in cli("check", "damaged.npz", "g.npz", *way, expect=2).stderr

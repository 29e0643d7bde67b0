import pytest

from support.programs import CONDA, ROOT, run


@pytest.mark.skipif(bool(CONDA), reason="they are written by the oldest protoc, which is Debian's")
def test_the_python_messages_follow_the_protos(tmp_path):
    run(ROOT / "scripts/generate-python", tmp_path)
    committed = ROOT / "client/python/precision_client/v1"
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        path.name: path.read_text() for path in committed.glob("*_pb2.py*")
    }, "run scripts/generate-python"

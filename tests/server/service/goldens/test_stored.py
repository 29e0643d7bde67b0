"""The golden store as release 3 wrote it: see tests/data/README.md."""

import hashlib
import shutil
from pathlib import Path

import grpc
import pytest

from precision_client.v1 import goldens_pb2 as store
from support.programs import ROOT

STORE = ROOT / "tests/data/goldens/3"
TOKENS = {"speech": "speech-0123456789abcdef", "vision": "vision-0123456789abcdef"}


def download(server, project, digest):
    with grpc.insecure_channel(server.address) as channel:
        call = channel.unary_stream("/precision.v1.GoldenService/DownloadGolden")
        request = store.DownloadGoldenRequest(sha256=digest).SerializeToString()
        replies = call(request, metadata=[("authorization", f"Bearer {TOKENS[project]}")])
        return b"".join(store.DownloadGoldenResponse.FromString(one).data for one in replies)


@pytest.mark.usefixtures("files")
def test_a_golden_is_there_for_its_owner_alone(serve):
    shutil.copytree(STORE, "state/goldens")
    Path("tokens").write_text("".join(f"read {TOKENS[name]} {name}\n" for name in TOKENS))
    server = serve("--state-dir", "state", "--token-file", "tokens")
    (digest,) = (path.name for path in STORE.glob("sha256/*/*"))
    assert hashlib.sha256(download(server, "speech", digest)).hexdigest() == digest
    with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
        download(server, "vision", digest)

"""A proxy whose server dies between its first reply and that reply's status."""

import itertools
import threading
from contextlib import contextmanager

from support.network import Proxy

# Of HTTP/2 frames (RFC 9113): the size of the header, three types and a flag.
HEADER_BYTES, DATA, HEADERS, RST_STREAM, END_STREAM = 9, 0, 1, 3, 1
# What proxies send in place of the trailers, as a type, flags and a payload.
ENDINGS = {
    "end of stream": (DATA, END_STREAM, b""),
    "internal error": (RST_STREAM, 0, (2).to_bytes(4, "big")),
}


@contextmanager
def cutting_first_reply(address, ending, spared=0):
    """Yields the proxy's address. It is an error if no reply came after those that are `spared`."""
    kind, flags, payload = ENDINGS[ending]
    cut, ended = threading.Event(), itertools.count()

    def replies(server):
        with server.makefile("rb") as frames:
            while header := frames.read(HEADER_BYTES):
                body = frames.read(int.from_bytes(header[:3], "big"))
                if header[3] == HEADERS and header[4] & END_STREAM and next(ended) == spared:
                    cut.set()
                    size, stream = len(payload).to_bytes(3, "big"), header[5:]
                    yield size + bytes([kind, flags]) + stream + payload
                    return
                yield header + body

    with Proxy(int(address.rpartition(":")[2]), replies=replies) as proxy:
        yield f"127.0.0.1:{proxy.port}"
    assert cut.is_set()

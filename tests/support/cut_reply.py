"""A proxy whose server dies between its first reply and that reply's status."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

# Of HTTP/2 frames (RFC 9113): the size of the header, three types and a flag.
HEADER_BYTES, DATA, HEADERS, RST_STREAM, END_STREAM = 9, 0, 1, 3, 1
# What proxies send in place of the trailers, as a type, flags and a payload.
ENDINGS = {
    "end of stream": (DATA, END_STREAM, b""),
    "internal error": (RST_STREAM, 0, (2).to_bytes(4, "big")),
}


def _forward(source, sink):
    with suppress(OSError):
        while piece := source.recv(1 << 16):
            sink.sendall(piece)
        sink.shutdown(socket.SHUT_WR)


@contextmanager
def cutting_first_reply(address, ending):
    """Yields the proxy's address. It is an error if no reply was cut."""
    host, port = address.rsplit(":", 1)
    kind, flags, payload = ENDINGS[ending]
    cut = threading.Event()

    def relay(client, *_):
        upstream = socket.create_connection((host, int(port)))
        with upstream, upstream.makefile("rb") as frames, suppress(OSError):
            threading.Thread(target=_forward, args=(client, upstream), daemon=True).start()
            while header := frames.read(HEADER_BYTES):
                body = frames.read(int.from_bytes(header[:3], "big"))
                if header[3] == HEADERS and header[4] & END_STREAM and not cut.is_set():
                    cut.set()
                    size, stream = len(payload).to_bytes(3, "big"), header[5:]
                    client.sendall(size + bytes([kind, flags]) + stream + payload)
                    return
                client.sendall(header + body)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), relay) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{proxy.server_address[1]}"
        finally:
            proxy.shutdown()
    assert cut.is_set()

"""A proxy on loopback that stands for a distant or unreliable network."""

import contextlib
import queue
import socket
import threading
import time


def _as_received(source):
    while data := source.recv(1 << 20):
        yield data


class Proxy:
    """Delays each direction by `delay` seconds. `cut(data)` may end a connection just after the
    client's `data` has been passed on, so that its answer is lost. `replies(socket)` yields what
    the client gets of the server's bytes."""

    def __init__(self, port, delay=0.0, cut=lambda data: False, replies=_as_received):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._start(self._accept, port, delay, cut, replies)

    def _start(self, work, *arguments):
        def quietly():
            with contextlib.suppress(OSError):
                work(*arguments)

        threading.Thread(target=quietly, daemon=True).start()

    def _accept(self, port, delay, cut, replies):
        while True:
            near, far = self._listener.accept()[0], socket.create_connection(("127.0.0.1", port))
            for source, sink, pieces, ends in (
                (near, far, _as_received, cut),
                (far, near, replies, lambda data: False),
            ):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                line = queue.SimpleQueue()
                self._start(self._read, source, pieces, line, delay, ends)
                self._start(self._write, sink, line)

    def _read(self, source, pieces, line, delay, ends):
        try:
            for data in pieces(source):
                if ends(data):
                    source.shutdown(socket.SHUT_RDWR)
                line.put((time.monotonic() + delay, data))
        finally:
            line.put(None)

    def _write(self, sink, line):
        for due, data in iter(line.get, None):
            time.sleep(max(due - time.monotonic(), 0))
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

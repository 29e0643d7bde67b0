"""A gRPC server that stands before a real one, and changes its answers."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import grpc


class _Front(grpc.GenericRpcHandler):
    def __init__(self, channel, version, errors):
        self.channel, self.version, self.errors, self.called = channel, version, [*errors], []

    def service(self, details):
        ours = details.method.startswith("/precision.")

        def forward(requests, context):
            if ours:
                self.called.append(details.method.rpartition("/")[2])
            if self.version:
                context.set_trailing_metadata([("precision-version", self.version)])
            try:
                for reply in self.channel.stream_stream(details.method)(requests):
                    if ours and self.errors:
                        context.abort(self.errors.pop(0), "the reply was lost")
                    yield reply
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())

        return grpc.stream_stream_rpc_method_handler(forward)


@contextlib.contextmanager
def front_of(server, version, errors=()):
    """Yields its address, and the methods that were called. Its answers name `version`, or none.
    The `errors` take the place of the first replies."""
    with grpc.insecure_channel(server.address) as channel:
        handler = _Front(channel, version, errors)
        front = grpc.server(ThreadPoolExecutor(4), [handler])
        address = f"127.0.0.1:{front.add_insecure_port('127.0.0.1:0')}"
        front.start()
        try:
            yield address, handler.called
        finally:
            front.stop(None).wait()

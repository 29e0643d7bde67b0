"""Brings a PyTorch tensor from its device to the host, a large piece at a time."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from .array import slabs, view_at

# Large enough that the copies run at the speed of the bus.
STAGE_BYTES = 8 << 20
# Less than this is not worth a pinned buffer.
_PINNED_BYTES = 256 << 10


def staged(torch: Any, tensor: Any) -> Callable[[], Iterator[memoryview]]:
    """The pieces of `tensor`, which any thread may ask for.

    They are copied on the stream that is current now, and so after the work that it holds. Each
    copy runs while the piece before it is in use. PyTorch's allocator hands out the same few pinned
    buffers again as the pieces are dropped.
    """
    device = getattr(torch, tensor.device.type, None)
    stream = None
    if device is not None and hasattr(device, "stream") and hasattr(device, "current_stream"):
        stream = device.current_stream(tensor.device)
    width = tensor.element_size()
    pinned = stream is not None and tensor.numel() * width >= _PINNED_BYTES

    @contextlib.contextmanager
    def as_the_caller() -> Iterator[None]:
        """A new thread's device is the first, on which any call would make a context."""
        with contextlib.ExitStack() as entered:
            if device is not None and stream is not None:
                if hasattr(device, "device"):
                    entered.enter_context(device.device(tensor.device))
                entered.enter_context(device.stream(stream))
            yield

    def start(slab: Any) -> tuple[Any, Any]:
        with as_the_caller():
            host = torch.empty(slab.shape, dtype=slab.dtype, device="cpu", pin_memory=pinned)
            # PyTorch would apply these on the host, before a copy that does not block has arrived.
            host.copy_(slab.resolve_conj().resolve_neg(), non_blocking=pinned)
            return host, stream.record_event() if stream is not None and pinned else None

    def finish(host: Any, copied: Any) -> memoryview:
        if copied is not None:
            with as_the_caller():
                copied.synchronize()
        return view_at(host.data_ptr(), host.numel() * width, host)

    def pieces() -> Iterator[memoryview]:
        before = None
        for slab in slabs(
            tensor.view(-1) if tensor.is_contiguous() else tensor, width, STAGE_BYTES
        ):
            started = start(slab)
            if before:
                yield finish(*before)
            before = started
        if before:
            yield finish(*before)

    return pieces

"""Fields of a message framed by hand, where building it would take too long."""

from __future__ import annotations


def field_start(number: int, size: int) -> bytes:
    """The tag and length of a length-delimited field whose number is below 16."""
    start = [number << 3 | 2]
    while size >= 0x80:
        start.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes((*start, size))


def field(number: int, content: bytes) -> bytes:
    return field_start(number, len(content)) + content

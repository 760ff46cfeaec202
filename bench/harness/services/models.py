"""What the mock provider's models say: a function of the input, so that a misplaced answer shows."""

import base64
import hashlib
import struct
import zlib
from typing import Any

WIDTH = 16


def embedding(content: str | bytes, width: int = WIDTH) -> list[float]:
    """Not of unit length, as some servers' are not."""
    digest = hashlib.shake_128(content.encode() if isinstance(content, str) else content).digest(width)
    return [byte - 127.5 for byte in digest]


def image_bytes(data_url: str) -> bytes:
    return base64.b64decode(data_url.rpartition(",")[2], validate=True)


def picture(prompt: str, side: int = 2) -> bytes:
    """A PNG of one colour."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = (b"\0" + hashlib.shake_128(prompt.encode()).digest(3) * side) * side
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def facts(prompt: str) -> dict[str, Any]:
    words = prompt.split()
    return {
        "colour": next((word for word in words if word in ("red", "blue")), None),
        "last_word": words[-1],
        "size": len(prompt) / 2,
        "count": len(words),
        "is_long": len(words) > 3,
        "words": words,
    }

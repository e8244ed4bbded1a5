"""Walking ASN.1 elements with definite lengths, as Kerberos and LDAP send them."""

from vedette.readers.capture.kernels.jit import Bytes, step
from vedette.readers.capture.kernels.wire import u8

SEQUENCE = 0x30
_CONTEXT, _MOST_LENGTH_BYTES = 0xA0, 4


@step
def inside(view: Bytes, at: int) -> int:
    """Where the content starts of the element at `at`."""
    first = u8(view, at + 1)
    return at + 2 + (first & 0x7F if first & 0x80 else 0)


@step
def after(view: Bytes, at: int) -> int:
    """Where the element at `at` ends, which may be beyond the view."""
    start = inside(view, at)
    size = u8(view, at + 1) if start == at + 2 else 0
    for place in range(at + 2, min(start, at + 2 + _MOST_LENGTH_BYTES)):
        size = size << 8 | u8(view, place)
    return start + size


@step
def member(view: Bytes, at: int, number: int) -> int:
    """Where the value starts that has this tag in the sequence at `at`; else the view's length."""
    end, at = min(after(view, at), len(view)), inside(view, at)
    while at < end and u8(view, at) != _CONTEXT + number:
        at = after(view, at)
    return inside(view, at) if at < end else len(view)


@step
def small_number(view: Bytes, at: int) -> int:
    """The integer at `at` if it has one byte, as every error code and cipher in use has; or -1."""
    return u8(view, at + 2) if u8(view, at + 1) == 1 else -1

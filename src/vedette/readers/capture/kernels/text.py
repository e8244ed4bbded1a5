"""Numbers and addresses as text. Each writer returns the position after what it wrote."""

from vedette.readers.capture.kernels.jit import Bytes, Numbers, kernel, step
from vedette.readers.capture.kernels.messages import Output, hex_digit

ADDRESS_WIDTH = 39
_DOT, _COLON = 46, 58


@step
def _write_number(target: Bytes, at: int, value: int, base: int) -> int:
    digits, rest = 1, value // base
    while rest:
        digits, rest = digits + 1, rest // base
    for place in range(at + digits - 1, at - 1, -1):
        target[place] = hex_digit(value % base)
        value //= base
    return at + digits


@step
def _group(high: int, low: int, index: int) -> int:
    return (high if index < 4 else low) >> (48 - 16 * (index & 3)) & 0xFFFF


@step
def _write_address(target: Bytes, high: int, low: int) -> int:
    """IPv6 is written as RFC 5952 has it: the first longest run of zeros becomes two colons."""
    at = 0
    if high == 0 and low >> 32 == 0xFFFF:
        for shift in range(24, -8, -8):
            at = _write_number(target, at, low >> shift & 255, 10)
            if shift:
                target[at] = _DOT
                at += 1
        return at
    run_end, run_size, zeros = -1, 1, 0
    for index in range(8):
        zeros = 0 if _group(high, low, index) else zeros + 1
        if zeros > run_size:
            run_end, run_size = index, zeros
    for index in range(8):
        in_run = run_end - run_size < index <= run_end
        if index and (not in_run or index == run_end - run_size + 1):
            target[at] = _COLON
            at += 1
        if not in_run:
            at = _write_number(target, at, _group(high, low, index), 16)
        elif index in (0, 7):
            target[at] = _COLON
            at += 1
    return at


@step
def put_number(out: Output, value: int) -> None:
    if out.counts[0].text + 20 < len(out.text):
        out.counts[0].text = _write_number(out.text, out.counts[0].text, value, 10)


@step
def put_address(out: Output, high: int, low: int) -> None:
    if out.counts[0].text + ADDRESS_WIDTH < len(out.text):
        out.counts[0].text += _write_address(out.text[out.counts[0].text :], high, low)


@kernel
def write_addresses(high: Numbers, low: Numbers, texts: Bytes) -> None:
    """Write one address into each zeroed row of `texts`."""
    for row in range(len(texts)):
        _write_address(texts[row], high[row], low[row])

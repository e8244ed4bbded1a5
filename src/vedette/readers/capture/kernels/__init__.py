"""The compiled packet path: bytes to frames, packets, flows, streams and protocol messages.

Kernels allocate nothing. They work in arrays that `Meter` and `Decoder` own, and return early when
one is nearly full. Packet bytes are read only through `wire`, on views that end where the packet
does.
"""

"""Plain Python for the few messages that the kernels cut out: SMB, DCE/RPC, LDAP and QUIC.

Bytes are read by slicing, so a message that is cut short gives zeros and empty names, never an
error. All that is remembered is in `Recent` tables of a fixed size.
"""

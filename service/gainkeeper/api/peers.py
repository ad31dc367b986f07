"""Which user of this machine is at the other end of a loopback connection."""

import socket
import struct
import sys

Endpoint = tuple[str, int]

# From sock_diag(7), and linux/inet_diag.h.
_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_REQUEST = 1
_ESTABLISHED = 1
_ALL = 0xFFFFFFFF
_HEADER = struct.Struct("=IHHII")
_RESPONSE = struct.Struct("=4xH11xB62xI")


def user_of(client: Endpoint, server: Endpoint) -> int | None:
    """None where the system cannot say, and once the caller has closed its socket."""
    if sys.platform != "linux":
        return None
    family = socket.AF_INET6 if ":" in client[0] else socket.AF_INET
    addresses = (socket.inet_pton(family, host) for host, _ in (client, server))
    query = (
        struct.pack("=BB2xI", family, socket.IPPROTO_TCP, _ALL)
        + struct.pack("!HH16s16s", client[1], server[1], *addresses)
        + struct.pack("=III", 0, _ALL, _ALL)
    )
    header = _HEADER.pack(_HEADER.size + len(query), _SOCK_DIAG_BY_FAMILY, _REQUEST, 0, 0)
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(header + query)
            kind, state, user = _RESPONSE.unpack_from(kernel.recv(8192))
    except (OSError, struct.error):
        return None
    # A closed socket shows as root's.
    return int(user) if (kind, state) == (_SOCK_DIAG_BY_FAMILY, _ESTABLISHED) else None


def can_tell_users(host: str) -> bool:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, 0), family=family) as listener:
        server = listener.getsockname()[:2]
        with socket.create_connection(server) as probe:
            return user_of(probe.getsockname()[:2], server) is not None

"""Which Unix user is at the other end of a TCP connection within this machine. See sock_diag(7)."""

from __future__ import annotations

import ipaddress
import socket
import struct

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_HEADER = struct.Struct("=IHHII")  # nlmsghdr
_QUESTION = struct.Struct("=BBxxI36s4x8s")  # inet_diag_req_v2
_ANSWER = struct.Struct("=4x4s56xII")  # inet_diag_msg: the ports, the user and the inode
_ANY_STATE, _NO_COOKIE = 0xFFFFFFFF, b"\xff" * 8


def user_at(client: tuple[str, int], server: tuple[str, int]) -> int | None:
    """None if the client is elsewhere or has gone, or the kernel does not tell."""
    try:
        theirs, ours = (ipaddress.ip_address(host) for host, _ in (client, server))
        ports = struct.pack("!HH", client[1], server[1])
        ends = ports + theirs.packed.ljust(16, b"\0") + ours.packed.ljust(16, b"\0")
        family = socket.AF_INET if theirs.version == 4 else socket.AF_INET6
        answer = _ask(_QUESTION.pack(family, socket.IPPROTO_TCP, _ANY_STATE, ends, _NO_COOKIE))
        if _HEADER.unpack_from(answer)[1] != _SOCK_DIAG_BY_FAMILY:
            return None
        found, user, inode = _ANSWER.unpack_from(answer, _HEADER.size)
    except (OSError, ValueError, AttributeError, struct.error):  # only Linux has AF_NETLINK
        return None
    # The kernel falls back on a listener at the client's port, and gives a closed socket to root.
    return int(user) if found == ports and inode else None


def _ask(question: bytes) -> bytes:
    header = _HEADER.pack(_HEADER.size + len(question), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, 0, 0)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.settimeout(1)
        kernel.connect((0, 0))
        kernel.send(header + question)
        return kernel.recv(8192)

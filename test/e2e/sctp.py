"""The first two packets of an SCTP association, over raw sockets.

Many kernels track and translate SCTP but have no sockets for it.
"""

import socket
import struct

from cluster import scaled

INIT, INIT_ACK = 1, 2
_TAG = 7


def _checksum(packet):
    """CRC-32C, of the packet with zeros in place of its checksum."""
    crc = 0xffffffff
    for byte in packet[:8] + bytes(4) + packet[12:]:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82f63b78 * (crc & 1)
    return struct.pack("<I", crc ^ 0xffffffff)


class SctpPeer:
    def __init__(self, pod, port):
        self._port = port
        self._socket = pod.open_socket(socket.SOCK_RAW, socket.IPPROTO_SCTP)
        self._socket.settimeout(scaled(10))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._socket.close()

    def send(self, kind, address):
        header = struct.pack(">HHI4x", self._port, address[1], 0 if kind == INIT else _TAG)
        chunk = struct.pack(">BxHIIHHI", kind, 20, _TAG, 1500, 1, 1, 0)
        self._socket.sendto(header[:8] + _checksum(header + chunk) + chunk, (address[0], 0))

    def receive(self):
        """The sender of the next packet, which must be intact and for this port."""
        data, (sender, _) = self._socket.recvfrom(1500)
        packet = data[4 * (data[0] & 15):]
        source, destination = struct.unpack_from(">HH", packet)
        assert destination == self._port and packet[8:12] == _checksum(packet)
        return sender, source

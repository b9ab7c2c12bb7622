"""A keep-alive client on a bare socket. `http.client` would cost as much as the server does."""

import socket

import orjson

STREAMS_OPERATIONS = ("DescribeStream", "GetRecords", "GetShardIterator", "ListStreams")
HEAD = (
    "POST / HTTP/1.1\r\n"
    "Host: 127.0.0.1\r\n"
    "Content-Type: application/x-amz-json-1.0\r\n"
    "X-Amz-Date: 20260101T000000Z\r\n"
    "Authorization: AWS4-HMAC-SHA256 Credential=testing/20260101/us-east-1/dynamodb/aws4_request, "
    "SignedHeaders=host, Signature=0\r\n"
)


class Refused(Exception):
    """The reply's status was not 200."""


def encode(operation, body):
    content = orjson.dumps(body)
    service = "DynamoDBStreams" if operation in STREAMS_OPERATIONS else "DynamoDB"
    head = f"{HEAD}X-Amz-Target: {service}_20120810.{operation}\r\n"
    return f"{head}Content-Length: {len(content)}\r\n\r\n".encode() + content


class BareClient:
    def __init__(self, port, timeout):
        self._port, self._timeout = port, timeout
        self._connect()

    def reconnect(self):
        """dynalite closes a connection that has been idle for a few seconds."""
        self.close()
        self._connect()

    def _connect(self):
        self._socket = socket.create_connection(("127.0.0.1", self._port), self._timeout)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._replies = self._socket.makefile("rb")

    def close(self):
        self._replies.close()
        self._socket.close()

    def call(self, operation, body):
        return orjson.loads(self.exchange(encode(operation, body)) or b"{}")

    def exchange(self, request):
        self._socket.sendall(request)
        status = int(self._replies.readline().split()[1])
        length = 0
        while line := self._replies.readline().rstrip():
            if line.lower().startswith(b"content-length:"):
                length = int(line.partition(b":")[2])
        content = self._replies.read(length)
        if status != 200:
            raise Refused(status, content)
        return content

"""Puts the fake GitHub at an https:// address that only a proxy reaches."""

import asyncio
import socket
import ssl
from base64 import b64encode
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_LOGIN = "ally:proxy-password"


@contextmanager
def behind_a_proxy(github, folder):
    """Gives the variables that a client needs. The proxy demands a login, and ends the TLS."""
    port, certificate = urlsplit(github.url).port, folder / "certificate.pem"
    _write_certificate(certificate)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)

    async def tunnel(reader, writer):
        with closing(writer), suppress(OSError, EOFError, asyncio.CancelledError):
            head = await reader.readuntil(b"\r\n\r\n")
            if not head.startswith(f"CONNECT {address} ".encode()):
                writer.write(b"HTTP/1.1 403 Forbidden\r\n\r\n")
            elif b64encode(_LOGIN.encode()) not in head:
                writer.write(
                    b"HTTP/1.1 407 Login\r\nProxy-Authenticate: Basic realm=proxy\r\n"
                    b"Connection: close\r\nContent-Length: 0\r\n\r\n"
                )
            else:
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                await writer.start_tls(tls)
                answers, requests = await asyncio.open_connection("127.0.0.1", port)
                await asyncio.gather(_copy(reader, requests), _copy(answers, writer))

    # Bound, and never listening: a client that goes round the proxy is refused.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        github.url = f"https://{address}"
        github.api_url, github.graphql_url = f"{github.url}/api/v3", f"{github.url}/api/graphql"
        starting = asyncio.start_server(tunnel, "127.0.0.1")
        server = asyncio.run_coroutine_threadsafe(starting, github.loop).result()
        try:
            yield {
                "HTTPS_PROXY": f"http://{_LOGIN}@127.0.0.1:{server.sockets[0].getsockname()[1]}",
                "SSL_CERT_FILE": str(certificate),
                "GIT_SSL_CAINFO": str(certificate),
            }
        finally:
            github.loop.call_soon_threadsafe(server.close)


async def _copy(reader, writer):
    with closing(writer):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()


def _write_certificate(file):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=GitHub in a test"), timedelta(days=1)
    addresses = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(addresses, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    file.write_bytes(certificate.public_bytes(pem) + private)

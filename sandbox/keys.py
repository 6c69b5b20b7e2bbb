"""Throwaway keys: the App's, and a certificate authority for serving over TLS."""

import functools
import secrets
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


@functools.cache
def app_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def pem(key: rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())


class Issued(NamedTuple):
    """A server's key and certificate, and the certificate of the CA that signed it, all as PEM."""

    key: bytes
    certificate: bytes
    authority: bytes


def issue(*addresses: str, key_ids: bool = True) -> Issued:
    """A certificate for these IP addresses, from a new CA.

    Many older CAs write no `key_ids`. Python 3.13 refuses those by default, and git does not.
    """
    ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    # Without key identifiers, only its name tells one CA from another.
    ca_name = f"Sandbox test CA {secrets.token_hex(4)}"
    signs_certificates = x509.KeyUsage(
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=True,
        encipher_only=False,
        decipher_only=False,
    )
    authority = (
        _certificate(ca_name, ca_key, ca_name, ca_key, key_ids)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
        .sign(ca_key, hashes.SHA256())
    )
    names = x509.SubjectAlternativeName(x509.IPAddress(ip_address(each)) for each in addresses)
    server = (
        _certificate(addresses[0], key, ca_name, ca_key, key_ids)
        .add_extension(names, critical=False)
        .sign(ca_key, hashes.SHA256())
    )
    return Issued(pem(key), server.public_bytes(Encoding.PEM), authority.public_bytes(Encoding.PEM))


def tls_context(ca_file: Path, host: str, key_ids: bool = True) -> ssl.SSLContext:
    """A server context for `host`, signed by a new authority that is written to `ca_file`."""
    issued = issue(host, key_ids=key_ids)
    ca_file.write_bytes(issued.authority)
    chain = ca_file.with_name("server.pem")
    chain.write_bytes(issued.key + issued.certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(chain)
    chain.unlink()
    return context


def _certificate(
    subject: str,
    key: ec.EllipticCurvePrivateKey,
    issuer: str,
    signer: ec.EllipticCurvePrivateKey,
    key_ids: bool,
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string(f"CN={subject}"))
        .issuer_name(x509.Name.from_rfc4514_string(f"CN={issuer}"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=7))
    )
    if not key_ids:
        return certificate
    own_id = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
    signer_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
    return certificate.add_extension(own_id, critical=False).add_extension(
        signer_id, critical=False
    )

"""Certificates, dated to the second."""

import ipaddress
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

YEAR = 365 * 86400


class Certificate:
    """A key and its certificate. With no issuer it is a CA. `lifetime` may be negative."""

    def __init__(
        self,
        common_name: str,
        issuer: "Certificate | None" = None,
        *,
        group: str | None = None,
        hosts: Sequence[str] = (),
        lifetime: int = YEAR,
    ) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        groups = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group)] if group else []
        self._name = x509.Name([*groups, x509.NameAttribute(NameOID.COMMON_NAME, common_name)])
        self.expires = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=lifetime)
        signer = issuer or self
        draft = (
            x509.CertificateBuilder()
            .subject_name(self._name)
            .issuer_name(signer._name)
            .public_key(self._key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(self.expires - timedelta(days=400))
            .not_valid_after(self.expires)
            .add_extension(x509.BasicConstraints(ca=not issuer, path_length=None), critical=True)
        )
        if issuer:
            uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
            draft = draft.add_extension(x509.ExtendedKeyUsage(uses), critical=False)
        if hosts:
            names = x509.SubjectAlternativeName(map(_general_name, hosts))
            draft = draft.add_extension(names, critical=False)
        pem = serialization.Encoding.PEM
        self.pem = draft.sign(signer._key, hashes.SHA256()).public_bytes(pem).decode()
        self.key_pem = self._key.private_bytes(
            pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        ).decode()


def _general_name(host: str) -> x509.GeneralName:
    return x509.IPAddress(ipaddress.ip_address(host)) if host[0].isdigit() else x509.DNSName(host)

"""Load the keys that sign and verify verdicts: PEM files, or keys in AWS KMS."""

import os
from pathlib import Path

from traingate.errors import UsageError

try:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import ec, ed25519
    from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes
    from securesystemslib.signer import CryptoSigner, Signer, SSlibKey
except ImportError as error:
    raise UsageError(
        "Signing and verifying need packages that are not installed.", "Run `pip install 'traingate[sign]'`."
    ) from error

from traingate.release.kms import KmsKey, KmsSigner, names_kms_key

PASSWORD_VARIABLE = "TRAINGATE_KEY_PASSWORD"
_MAX_PEM_BYTES = 2**16
# openssl overwrites without asking, so these name no file that may hold a team's key.
_MAKE_A_KEY = "Make one with `openssl genpkey -algorithm ed25519 -out NEW_FILE`."
_EXPORT_PUBLIC = "Write the public key with `openssl pkey -in PRIVATE_KEY -pubout -out NEW_FILE`."


def load_signer(name: str | Path) -> Signer:
    """Call this before the checks run, so that a key that cannot sign costs no time."""
    if names_kms_key(str(name)):
        key = KmsKey(str(name))
        signer = KmsSigner(key, _supported(key.public_key(), name))
        signer.sign(b"traingate: may this identity sign?")
        return signer
    pem = _read_pem(name)
    if b"PRIVATE KEY-----" not in pem:
        if b"PUBLIC KEY-----" in pem:
            raise UsageError(f"{name} is a public key, and signing takes the private one.", "Name that file.")
        raise UsageError(f"{name} is not a private key in PEM form.", _MAKE_A_KEY)
    if b"SIGSTORE PRIVATE KEY-----" in pem or b"COSIGN PRIVATE KEY-----" in pem:
        raise UsageError(
            f"The key {name} is in cosign's own format, and traingate takes a PKCS#8 key.", _MAKE_A_KEY
        )
    encrypted = b"ENCRYPTED" in pem
    password = os.fsencode(os.environ.get(PASSWORD_VARIABLE, "")) if encrypted else None
    try:
        private_key = serialization.load_pem_private_key(pem, password)
    except (ValueError, TypeError, UnsupportedAlgorithm) as error:
        if encrypted:
            raise UsageError(
                f"The key {name} is encrypted, and could not be opened.",
                f"Put its password in {PASSWORD_VARIABLE}.",
            ) from error
        raise UsageError(
            f"The private key in {name} is damaged, or not in PKCS#8 form.", _MAKE_A_KEY
        ) from error
    return CryptoSigner(private_key, _supported(private_key.public_key(), name))


def load_public_key(name: str | Path) -> SSlibKey:
    if names_kms_key(str(name)):
        return _supported(KmsKey(str(name)).public_key(), name)
    pem = _read_pem(name)
    if b"PRIVATE KEY-----" in pem:
        raise UsageError(f"{name} is a private key, and verifying takes the public one.", _EXPORT_PUBLIC)
    try:
        return _supported(serialization.load_pem_public_key(pem), name)
    except (ValueError, UnsupportedAlgorithm) as error:
        raise UsageError(f"{name} is not a public key in PEM form.", _EXPORT_PUBLIC) from error


def _read_pem(name: str | Path) -> bytes:
    if "-----BEGIN" in str(name):  # The usual message would print the key.
        raise UsageError(
            "The key's text was given in place of its path.", "Write it to a file, and name that."
        )
    try:
        with open(name, "rb") as stream:
            return stream.read(_MAX_PEM_BYTES)
    except OSError as error:
        raise UsageError(
            f"Cannot read the key {name}: {error.strerror}.",
            "Name a PEM file, or a KMS key as awskms:KEY_ID.",
        ) from error


def _supported(key: PublicKeyTypes, name: str | Path) -> SSlibKey:
    is_p256 = isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, ec.SECP256R1)
    if not is_p256 and not isinstance(key, ed25519.Ed25519PublicKey):
        raise UsageError(f"The key {name} is neither ECDSA P-256 nor Ed25519.", _MAKE_A_KEY)
    return SSlibKey.from_crypto(key)

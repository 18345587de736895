"""Sign with a key that never leaves AWS KMS.

securesystemslib's own KMS signer has no Ed25519, and ignores the region in a key's ARN.
"""

import hashlib
import re
from typing import NoReturn

from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes
from cryptography.hazmat.primitives.serialization import load_der_public_key
from securesystemslib.exceptions import UnverifiedSignatureError
from securesystemslib.signer import Signature, Signer, SSlibKey

from traingate import aws
from traingate.errors import UndecidedError, UsageError

_SCHEME = "awskms:"
_ARN = re.compile(r"arn:aws[a-z-]*:kms:(?P<region>[a-z0-9-]+):")
_MAX_MESSAGE_BYTES = 4096


class TooLongToSignError(UndecidedError):
    """KMS signs a long message by its digest, which plain Ed25519 does not allow."""


def names_kms_key(name: str) -> bool:
    return name.startswith(_SCHEME) or bool(_ARN.match(name))


class KmsKey:
    def __init__(self, name: str) -> None:
        self.id = name.removeprefix(_SCHEME).lstrip("/")
        if not self.id:
            raise UsageError(f"{name} names no key.", "Write awskms: and then a key id, an alias or an ARN.")
        arn = _ARN.match(self.id)
        self.client = aws.client("kms", arn["region"] if arn else None)

    def public_key(self) -> PublicKeyTypes:
        with aws.aws_errors(f"read the KMS key {self.id}"):
            return load_der_public_key(self.client.get_public_key(KeyId=self.id)["PublicKey"])


class KmsSigner(Signer):
    def __init__(self, key: KmsKey, public_key: SSlibKey) -> None:
        self._key = key
        self._public_key = public_key

    @property
    def public_key(self) -> SSlibKey:
        return self._public_key

    @classmethod
    def from_priv_key_uri(cls, *arguments: object, **options: object) -> NoReturn:
        raise TypeError("Use load_signer, which reads the public key from KMS.")

    def sign(self, payload: bytes) -> Signature:
        is_ed25519 = self._public_key.keytype == "ed25519"
        fits = len(payload) <= _MAX_MESSAGE_BYTES
        if is_ed25519 and not fits:
            raise TooLongToSignError(
                f"KMS signs at most {_MAX_MESSAGE_BYTES} bytes with Ed25519, and this is {len(payload)}.",
                "Use a KMS key with the spec ECC_NIST_P256, which has no such limit.",
            )
        with aws.aws_errors(f"sign with the KMS key {self._key.id}"):
            answer = self._key.client.sign(
                KeyId=self._key.id,
                Message=payload if fits else hashlib.sha256(payload).digest(),
                MessageType="RAW" if fits else "DIGEST",
                SigningAlgorithm="ED25519_SHA_512" if is_ed25519 else "ECDSA_SHA_256",
            )
        signature = Signature(self._public_key.keyid, answer["Signature"].hex())
        try:
            self._public_key.verify_signature(signature, payload)
        except UnverifiedSignatureError as error:
            raise UndecidedError(
                f"The signature from KMS does not match the public key of {self._key.id}.",
                "If the alias was moved to another key during the check, run the check again.",
            ) from error
        return signature

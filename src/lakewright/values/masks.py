"""Replace a column's values, so that they are stored nowhere."""

import hmac
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from lakewright.values.casting import Target

REDACT = "redact"
_REDACTED = "***"


@dataclass(frozen=True)
class Mask:
    """With a key it hashes, and without one it redacts."""

    key: bytes | None = field(default=None, repr=False)
    read_as: Target | None = None
    """If given, cells are hashed in the standard spelling of this type, and not as their file has them."""

    @property
    def name(self) -> str:
        """What a contract records. It tells two keys apart, and gives neither away."""
        if self.key is None:
            return REDACT
        return f"hash:{hmac.digest(self.key, b'lakewright mask key', 'sha256').hex()[:8]}"

    def apply(self, values: pa.Array) -> pa.Array:
        """Mask each value's text. A null stays null."""
        if self.key is None:
            return pc.if_else(pc.is_valid(values), _REDACTED, None)
        encoded = pc.dictionary_encode(pc.cast(values, pa.string()))
        texts = encoded.dictionary.cast(pa.binary()).to_pylist()
        hashes = [hmac.digest(self.key, text, "sha256").hex() for text in texts]
        return pa.array(hashes, pa.string()).take(encoded.indices)

"""Who has a hold, as it is stored and as it is told to whoever waits."""

import json
import os
import socket
import uuid
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

from lakewright.errors import HeldBackError

FORMAT_VERSION = 1


@dataclass(frozen=True, slots=True)
class Holder:
    token: str
    """Tells apart two holds of one process."""
    host: str
    process: int
    since: str

    @classmethod
    def this_process(cls) -> "Holder":
        since = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC"
        return cls(uuid.uuid4().hex, socket.gethostname(), os.getpid(), since)

    @classmethod
    def parse(cls, record: bytes) -> "Holder | None":
        try:
            fields = json.loads(record)
            return cls(fields["token"], fields["host"], fields["process"], fields["since"])
        except (ValueError, KeyError, TypeError):
            return None

    def record(self, **more: float) -> bytes:
        return json.dumps({"version": FORMAT_VERSION, **asdict(self), **more}).encode()


def held_by(holder: Holder | None) -> HeldBackError:
    who = f" (process {holder.process} on {holder.host}, since {holder.since})" if holder else ""
    return HeldBackError(f"Another run has the hold{who}", fix="Run again when it has finished.")


def hold_lost(cause: str) -> HeldBackError:
    return HeldBackError(f"This run lost its hold: {cause}", fix="Run again to finish the work.")

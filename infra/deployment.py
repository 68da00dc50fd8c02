"""The values that all parts of the stack share, and the JSON files that are filled in with them."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from aws_cdk import Aws
from pydantic import Field, model_validator

from infra.section import Section

CHECKOUT = Path(__file__).resolve().parents[1]
_PLACEHOLDER = re.compile(r"\$\{(\w+)\}")


class GlueSettings(Section):
    version: Literal["5.1", "6.0"] = "5.1"
    worker_type: Annotated[str, Field(pattern=r"^(G\.(1|2|4|8|12|16)|R\.[1248])X$")] = "G.1X"
    workers: Annotated[int, Field(ge=2)] = 2
    timeout_minutes: Annotated[int, Field(ge=1, le=10_080)] = 240
    flex: bool = False

    @model_validator(mode="after")
    def _check_flex(self) -> Self:
        if self.flex and self.worker_type not in ("G.1X", "G.2X"):
            raise ValueError("flex needs the worker_type G.1X or G.2X")
        return self


class VpcSettings(Section):
    subnet: Annotated[str, Field(pattern=r"^subnet-[0-9a-f]+$")]
    availability_zone: Annotated[str, Field(pattern=r"^[a-z]+(-[a-z0-9]+)+$")]
    security_groups: Annotated[
        tuple[Annotated[str, Field(pattern=r"^sg-[0-9a-f]+$")], ...], Field(min_length=1)
    ]


@dataclass(frozen=True)
class Names:
    """The names of a deployment's resources. The files in iam/ and crawlers/ spell these too."""

    name: str

    @property
    def database(self) -> str:
        return f"{self.name}_curated"

    @property
    def raw_database(self) -> str:
        return f"{self.name}_src"

    @property
    def workflow(self) -> str:
        return f"{self.name}-ingest"

    def crawler(self, zone: str) -> str:
        return f"{self.name}-{zone}"


@dataclass(frozen=True)
class Deployment(Names):
    bucket: str
    prefix: str
    """Empty, or ending in a slash."""
    glue: GlueSettings
    dist: Path
    """Where the bundles were built."""
    kms_key: str | None = None
    access_logs: str | None = None
    connection: str | None = None
    """The Glue connection through which jobs and crawlers enter a VPC."""

    @property
    def lake(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}".rstrip("/")

    def document(self, path: str, **values: str) -> Any:
        """Read a JSON file of the checkout, with its ${placeholders} filled in."""
        known = {
            "partition": Aws.PARTITION,
            "region": Aws.REGION,
            "account": Aws.ACCOUNT_ID,
            "name": self.name,
            "bucket": self.bucket,
            "prefix": self.prefix,
        } | values
        text = (CHECKOUT / path).read_text("utf-8")
        return json.loads(_PLACEHOLDER.sub(lambda found: json.dumps(known[found[1]])[1:-1], text))


def split_address(address: str) -> tuple[str, str]:
    """Return the bucket of an S3 address, and its prefix, which is empty or ends in a slash."""
    bucket, _, prefix = address.removeprefix("s3://").rstrip("/").partition("/")
    return bucket, prefix and f"{prefix}/"

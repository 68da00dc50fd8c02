"""One environment's settings file."""

import re
from pathlib import Path
from typing import Annotated, Literal

import yaml
from pydantic import Field, ValidationError, field_validator
from pydantic_core import ErrorDetails

from infra.athena import AnalystSettings
from infra.datakiosk import DataKioskSettings
from infra.deployment import GlueSettings, VpcSettings
from infra.eurlex import EurLexSettings
from infra.profiles import ProfileSettings
from infra.section import Section
from lakewright.errors import SettingsError
from lakewright.settings.load import parse_settings, path_of, worded

_ENVIRONMENTS = Path(__file__).with_name("environments")
# A prefix goes into policies and crawlers' paths, where *, ? and $ would mean something.
_BUCKET = r"^(s3://)?[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/[A-Za-z0-9][A-Za-z0-9._=-]*)*/?$"
_SECRET = r"^arn:aws[a-z-]*:secretsmanager:[a-z0-9-]+:\d{12}:secret:[\w/+=.@-]+-[A-Za-z0-9]{6}$"
_ADDRESS = "like s3://bucket or s3://bucket/prefix, with only letters, digits and . _ - = in the prefix"
_FORMS = {
    "name": "2 to 30 lower-case letters, digits or _, as it names databases and a bucket",
    "account": "12 digits",
    "region": "a region's code, such as eu-west-1",
    "bucket": _ADDRESS,
    "access_logs": _ADDRESS,
    "alarm_email": "an email address",
    "kms_key": "a key's ARN, not an alias: arn:aws:kms:REGION:ACCOUNT:key/ID",
    "mask_key_secret": "a secret's whole ARN: arn:aws:secretsmanager:REGION:ACCOUNT:secret:NAME-a1b2c3",
    "permissions_boundary": "a managed policy's name or ARN",
    "analysts.tables": "a table's name in lower case, or the start of names followed by _*, such as sales_*",
    "vpc.subnet": "like subnet-0a1b2c3d",
    "vpc.availability_zone": "the subnet's zone, such as eu-west-1a",
    "vpc.security_groups": "like sg-0a1b2c3d",
}
_SECTIONS: dict[str, type[Section]] = {
    "glue": GlueSettings,
    "vpc": VpcSettings,
    "analysts": AnalystSettings,
    "profiles": ProfileSettings,
    "eurlex": EurLexSettings,
    "datakiosk": DataKioskSettings,
}
_RETENTION_DAYS = (
    *(1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545),
    *(731, 1096, 1827, 2192, 2557, 2922, 3288, 3653),
)
# What every service takes
_TAG_KEY, _TAG_VALUE = r"(?!aws:)[\w .:/=+@-]{1,128}", r"[\w .:/=+@-]{1,256}"


class Environment(Section):
    name: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,28}[a-z0-9]$")]
    account: Annotated[str, Field(pattern=r"^\d{12}$")] | None = None
    region: Annotated[str, Field(pattern=r"^[a-z]+(-[a-z]+)+-\d+$")] | None = None
    bucket: Annotated[str, Field(pattern=_BUCKET)] | None = None
    lake_settings: Path | None = None
    mask_key_secret: Annotated[str, Field(pattern=_SECRET)] | None = None
    old_versions_days: Annotated[int, Field(ge=1)] = 30
    glue: GlueSettings = GlueSettings()
    crawl: Literal["on_change", "every_run", "never"] = "on_change"
    batch_seconds: Annotated[int, Field(ge=1, le=900)] = 120
    minutes_between_runs: Annotated[int, Field(ge=0, le=10_080)] = 15
    sweep_minutes: Annotated[int, Field(ge=1)] = 15
    scan_limit_gb: Annotated[float, Field(ge=0.01)] = 10
    alarm_email: Annotated[str, Field(pattern=r"^[^@\s]+@[^@\s]+$")] | None = None
    kms_key: Annotated[str, Field(pattern=r"^arn:aws[a-z-]*:kms:[a-z0-9-]+:\d{12}:key/[\w-]+$")] | None = None
    tags: dict[str, str] = Field(default_factory=dict)
    permissions_boundary: Annotated[str, Field(pattern=r"^[\w+=,.@:/-]+$")] | None = None
    log_retention_days: int = 30
    vpc: VpcSettings | None = None
    access_logs: Annotated[str, Field(pattern=_BUCKET)] | None = None
    analysts: AnalystSettings = AnalystSettings()
    profiles: ProfileSettings | None = None
    eurlex: EurLexSettings | None = None
    datakiosk: DataKioskSettings | None = None

    @field_validator("log_retention_days")
    @classmethod
    def _check_retention(cls, days: int) -> int:
        if days not in _RETENTION_DAYS:
            raise ValueError(f"must be one of {', '.join(map(str, _RETENTION_DAYS))}")
        return days

    @field_validator("tags")
    @classmethod
    def _check_tags(cls, tags: dict[str, str]) -> dict[str, str]:
        for key, value in tags.items():
            if not (re.fullmatch(_TAG_KEY, key) and re.fullmatch(_TAG_VALUE, value)):
                rule = "letters, digits, spaces and _ . : / = + @ -, and a key must not start with aws:"
                raise ValueError(f"AWS would refuse the tag {key}. Keys and values are made of {rule}")
        return tags

    @property
    def stack_name(self) -> str:
        return self.name.replace("_", "-")


def read_environment(name: str) -> Environment:
    """Read the settings in environments/<name>.yaml, or at a path."""
    path = Path(name) if name.endswith((".yaml", ".yml")) else _ENVIRONMENTS / f"{name}.yaml"
    try:
        # Every scalar stays text until its setting is known: an account may start with 0.
        environment = Environment.model_validate(yaml.load(path.read_bytes(), yaml.BaseLoader))
        if environment.lake_settings is None:
            return environment
        lake_settings = path.parent / environment.lake_settings
        # The job would find a mistake only once deployed.
        if parse_settings(lake_settings.read_bytes()).hashes and not environment.mask_key_secret:
            fix = "Store a key in Secrets Manager, and give its ARN as mask_key_secret."
            raise SettingsError("the lake's `mask: hash` needs a key", str(path), fix)
    except OSError as error:
        raise SettingsError(error.strerror or "cannot be read", error.filename) from None
    except yaml.YAMLError as error:
        raise SettingsError(f"not valid YAML: {error}", str(path)) from None
    except ValidationError as error:
        raise _worded(error.errors()[0], path) from None
    return environment.model_copy(update={"lake_settings": lake_settings})


def _worded(fault: ErrorDetails, file: Path) -> SettingsError:
    path = path_of(fault)
    section = _SECTIONS.get(path[0], Environment) if len(path) > 1 else Environment
    error = worded(fault, str(file), section.model_fields)
    form = _FORMS.get(".".join(path[:2])) if fault["type"] == "string_pattern_mismatch" else None
    has_defaults = fault["type"] == "model_type" and path != ["vpc"]
    fix = "Write {} for the defaults." if has_defaults else "docs/deploy.md lists the settings."
    return SettingsError(f"must be {form}" if form else error.problem, error.place, error.fix or fix)

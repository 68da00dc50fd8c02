"""A contract as it is stored: a YAML file that a person can read and keep in git."""

from typing import Annotated, Literal, Self

import yaml
from pydantic import ConfigDict, Field, ValidationError

from lakewright.diagnostics import Code
from lakewright.errors import HeldBackError
from lakewright.model import Frozen
from lakewright.schema.contract import Column, ColumnType, Contract, Votes
from lakewright.schema.names import Heading, MetadataName
from lakewright.schema.types import STRING, Scalar
from lakewright.settings.model import TypeName
from lakewright.storage.base import Storage
from lakewright.storage.records import record_names
from lakewright.zones import CONTRACTS


class ColumnEntry(Frozen):
    model_config = ConfigDict(extra="forbid")

    name: str
    type: TypeName | None = None
    """The type within any lists. A struct, a dropped or an unsettled column has none."""
    lists: int = 0
    declared: bool = False
    dropped: bool = False
    mask: str = ""
    hashed_as: TypeName | None = None
    unit: str = ""
    digits: int = 0
    decimal_marks: tuple[str, ...] = ()
    day_first: tuple[bool, ...] = ()
    zoned: bool | None = None
    headers: Annotated[dict[str, str], Field(min_length=1)]
    """Original headers, by the cleaned name that each owns."""
    fields: tuple["ColumnEntry", ...] = ()

    @classmethod
    def of(cls, column: Column) -> Self:
        column_type = column.type
        return cls(
            name=column.name,
            type=str(column_type.scalar) if column_type.settled else None,
            lists=column.lists,
            declared=column_type.declared,
            dropped=column.dropped,
            mask=column.mask,
            hashed_as=str(column_type.hashed_as) if column_type.hashed_as else None,
            unit=column_type.unit,
            digits=column_type.digits,
            decimal_marks=tuple(sorted(column_type.votes.decimal_marks)),
            day_first=tuple(sorted(column_type.votes.day_first)),
            zoned=column_type.zoned,
            headers={heading.cleaned: heading.header for heading in column.headings},
            fields=tuple(map(cls.of, column.fields)),
        )

    def column(self) -> Column:
        scalar = Scalar.parse(self.type) if self.type else STRING
        votes = Votes(frozenset(self.decimal_marks), frozenset(self.day_first))
        hashed_as = Scalar.parse(self.hashed_as) if self.hashed_as else None
        column_type = ColumnType(
            scalar, self.type is not None, self.declared, self.unit, self.digits, votes, self.zoned, hashed_as
        )
        headings = tuple(Heading(header, cleaned) for cleaned, header in self.headers.items())
        fields = tuple(entry.column() for entry in self.fields)
        return Column(self.name, headings, column_type, fields, self.lists, self.dropped, self.mask)


class ContractFile(Frozen):
    model_config = ConfigDict(extra="forbid")

    version: Literal[1] = 1
    folder: str
    """The raw folder that feeds the table, by its cleaned name."""
    header_style: str = "safe"
    partition_by: tuple[str, ...] = ()
    metadata: tuple[MetadataName, ...] = ()
    columns: tuple[ColumnEntry, ...]

    @classmethod
    def of(cls, folder: str, contract: Contract) -> Self:
        columns = tuple(map(ColumnEntry.of, contract.columns))
        return cls(
            folder=folder,
            header_style=contract.header_style,
            partition_by=contract.partition_by,
            metadata=contract.metadata,
            columns=columns,
        )

    def contract(self) -> Contract:
        columns = tuple(entry.column() for entry in self.columns)
        return Contract(columns, self.header_style, self.partition_by, self.metadata)

    def to_yaml(self) -> bytes:
        content = {"version": self.version} | self.model_dump(mode="json", exclude_defaults=True)
        return yaml.safe_dump(content, sort_keys=False, allow_unicode=True, default_flow_style=None).encode()


def contract_path(table: str) -> str:
    return f"{CONTRACTS}/{table}.yaml"


def contract_tables(storage: Storage) -> list[str]:
    return record_names(storage, CONTRACTS, ".yaml")


def read_contract(storage: Storage, table: str) -> ContractFile | None:
    path = contract_path(table)
    if (content := storage.read(path)) is None:
        return None
    try:
        return ContractFile.model_validate(yaml.safe_load(content))
    except yaml.YAMLError:
        raise HeldBackError(Code.CONTRACT_INVALID(path, cause="is not valid YAML")) from None
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"
        raise HeldBackError(Code.CONTRACT_INVALID(path, cause=cause)) from None

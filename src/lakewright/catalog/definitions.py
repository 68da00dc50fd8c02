"""A published table in Athena's terms, and as Glue stores it with what people have added."""

import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from lakewright.diagnostics import Code, Diagnostic
from lakewright.schema.contract import Column, Contract, walk
from lakewright.schema.names import SOURCE_COLUMN
from lakewright.schema.types import TIMESTAMP_MICROS, describe_unit
from lakewright.zones import CURATED, ICEBERG, NULL_PARTITION, Partition, partition_folders

_LONGEST_COMMENT = 255
_LONGEST_TYPE = 131_072
_MICROSECONDS = "microseconds since 1970"
_UNFIT_FOR_A_COMMENT = re.compile(r"[\s\x00-\x1f\ufffe\uffff]+")
Definition = dict[str, Any]
"""A table or a partition, as Glue's API spells it."""

_LAKE = "lakewright.lake"
_VERSION = "lakewright.format_version"
_OWN_COMMENTS = "lakewright.comments"
_OF_A_FORMAT = ("classification", "table_type", "metadata_location", "previous_metadata_location")
_USER_FIELDS = ("Description", "Owner", "Retention")
_FENCE = {"Name": "_lakewright_is_changing_the_partitions", "Type": "try_again_shortly"}
"""No engine knows this type, so a query fails, and shows its name, where it would answer wrongly."""
_PARQUET = {
    "InputFormat": "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat",
    "OutputFormat": "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat",
    "SerdeInfo": {"SerializationLibrary": "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe"},
    "NumberOfBuckets": -1,
}


class Field(NamedTuple):
    name: str
    type: str
    comment: str


_SOURCE = Field(SOURCE_COLUMN, "string", "The row's file, under raw/")


@dataclass(frozen=True)
class Shape:
    """A table's columns, partition keys and partitions, as Athena should see them."""

    name: str
    location: str
    columns: tuple[Field, ...]
    keys: tuple[Field, ...]
    partitions: dict[tuple[str, ...], str]
    """Each one's location, by its values."""
    notes: tuple[Diagnostic, ...] = ()
    """Where Athena's table differs from the lake's."""
    metadata: str | None = None
    """The address of an Iceberg table's current metadata file."""

    @classmethod
    def of_iceberg(cls, name: str, location: str, contract: Contract, metadata: str) -> Self:
        """Describe an Iceberg table. Engines go by its metadata, so the columns are only for people."""
        columns = (
            Field(column.name, _in_iceberg(type_), _comment(column, is_counted=False))
            for column in contract.published
            if (type_ := _type(column, column.name, [], micros_as="timestamp"))
        )
        return cls(name, location, (*columns, _SOURCE), (), {}, metadata=metadata)

    @classmethod
    def of(cls, name: str, location: str, contract: Contract, partitions: Iterable[Partition]) -> Self:
        left_out: list[str] = []
        fields = {
            column.name: Field(column.name, type_, _comment(column, column.name not in contract.partition_by))
            for column in (*contract.published, *contract.derived_columns)
            if (type_ := _type(column, column.name, left_out))
        }
        distinct = dict.fromkeys(filter(None, partitions))
        with_nulls = {key for partition in distinct for key, value in partition if value is None}
        keys = [fields.pop(key) for key in contract.partition_names if key in fields]
        micros = _in_microseconds(contract.published)
        # Glue cannot filter the partitions of a number or a date once one of them is null.
        as_text = [key.name for key in keys if key.name in with_nulls and key.type != "string"]
        notes = [Code.KEY_IS_TEXT_IN_ATHENA(column=key) for key in as_text]
        as_text += micros  # A folder's name spells the time, and does not count it.
        if counted := [path for path in micros if path not in contract.partition_by]:
            notes.append(Code.MICROSECONDS_IN_ATHENA(columns=counted, unit=_MICROSECONDS))
        if left_out:
            notes.append(Code.NOT_IN_ATHENA(columns=left_out))
        metadata = [Field(column.name, column.type_name, "") for column in contract.metadata_columns]
        return cls(
            name,
            location,
            (*fields.values(), _SOURCE, *metadata),
            tuple(key._replace(type="string") if key.name in as_text else key for key in keys),
            {_values(each): "/".join((location, *partition_folders(each))) for each in distinct},
            tuple(notes),
        )


def _values(partition: Partition) -> tuple[str, ...]:
    return tuple(NULL_PARTITION if value is None else value for _, value in partition)


def _in_microseconds(columns: Sequence[Column]) -> list[str]:
    return [path for path, each in walk(columns) if each.type.scalar == TIMESTAMP_MICROS and not each.dropped]


def _type(column: Column, path: str, left_out: list[str], micros_as: str = "bigint") -> str | None:
    """Spell a column's type for Athena, without unparsable fields, as one would break the table."""
    members = []
    for field in (each for each in column.fields if not each.dropped):
        if not all(map(_is_spellable, field.name)):
            left_out.append(f"{path}.{field.name}")
        elif type_ := _type(field, f"{path}.{field.name}", left_out, micros_as):
            members.append(f"{field.name}:{type_}")
    if column.fields and not members:
        return None
    scalar = column.type.scalar
    # Athena's timestamp has milliseconds, and AWS says that finer values fail a query.
    leaf = micros_as if scalar == TIMESTAMP_MICROS else str(scalar)
    whole = (
        "array<" * column.lists + (f"struct<{','.join(members)}>" if members else leaf) + ">" * column.lists
    )
    if len(whole) > _LONGEST_TYPE:
        left_out.append(path)
        return None
    return whole


def _in_iceberg(type_: str) -> str:
    return re.sub(r"\b(tiny|small)int\b(?!:)", "int", type_)


def _is_spellable(sign: str) -> bool:
    """Say whether Hive's parser of types takes a character. It goes by Java's 16-bit letters and digits."""
    return sign == "_" or (sign <= "\uffff" and (sign.isalpha() or sign.isdecimal()))


def _comment(column: Column, is_counted: bool) -> str:
    headers = " | ".join(heading.header for heading in column.headings)
    unit = describe_unit(column.type.unit) if column.type.unit else ""
    if column.type.scalar == TIMESTAMP_MICROS and is_counted:
        unit = _MICROSECONDS
    suffix = f" ({unit})" if unit else ""
    line = _UNFIT_FOR_A_COMMENT.sub(" ", headers).strip()
    room = 2 * (_LONGEST_COMMENT - len(suffix))  # Glue counts as Java does.
    return line.encode("utf-16-le")[:room].decode("utf-16-le", "ignore") + suffix


def table_input(shape: Shape, lake: str, current: Definition | None) -> Definition:
    current = current or {}
    parameters = {
        key: value for key, value in current.get("Parameters", {}).items() if key not in _OF_A_FORMAT
    }
    ours = set(parameters.get(_OWN_COMMENTS, "").split())
    earlier = {column["Name"]: column for column in columns_of(current)}

    def column(field: Field) -> Definition:
        old = earlier.get(field.name, {})
        said = old.get("Comment", "")
        comment = said if said and _fingerprint(field.name, said) not in ours else field.comment
        return {**old, "Name": field.name, "Type": field.type, "Comment": comment}

    iceberg = {"table_type": "ICEBERG", "metadata_location": shape.metadata}
    parameters |= iceberg if shape.metadata else {"classification": "parquet"}
    comments = sorted(_fingerprint(each.name, each.comment) for each in shape.columns + shape.keys)
    parameters |= {"EXTERNAL": "TRUE", _LAKE: lake, _VERSION: "1", _OWN_COMMENTS: " ".join(comments)}
    keys = [{name: each[name] for name in ("Name", "Type", "Comment")} for each in map(column, shape.keys)]
    return {
        **{name: current[name] for name in _USER_FIELDS if name in current},
        "Name": shape.name,
        "TableType": "EXTERNAL_TABLE",
        "Parameters": parameters,
        "PartitionKeys": keys,
        "StorageDescriptor": {
            **({"NumberOfBuckets": -1} if shape.metadata else _PARQUET),
            "Location": f"{shape.location}/",
            "Columns": list(map(column, shape.columns)),
        },
    }


def partition_input(values: Sequence[str], location: str) -> Definition:
    """Define a partition without columns of its own, so that it always has the table's."""
    return {
        "Values": list(values),
        "StorageDescriptor": {**_PARQUET, "Location": f"{location}/", "Columns": []},
    }


def fenced(table: Definition | None) -> Definition:
    """Add a column that makes queries fail until the table is next defined."""
    table = table or {}
    names = ("Name", "TableType", "Parameters", "PartitionKeys", *_USER_FIELDS)
    kept = {name: table[name] for name in names if name in table}
    storage = table["StorageDescriptor"]
    columns = [*(column for column in storage["Columns"] if column["Name"] != _FENCE["Name"]), _FENCE]
    return kept | {"StorageDescriptor": storage | {"Columns": columns}}


def has_keys(table: Definition, keys: Iterable[Field]) -> bool:
    """Say whether a table has exactly these partition keys."""
    return types_of(table.get("PartitionKeys", ())) == [(key.name, key.type) for key in keys]


def metadata_of(table: Definition) -> str | None:
    """Return the metadata file that an Iceberg table points at."""
    return table.get("Parameters", {}).get("metadata_location") or None


def is_owned(table: Definition, lake: str) -> bool:
    """Say whether a table is this lake's. One that a crawler made of the lake's files counts too."""
    parameters = table.get("Parameters", {})
    if metadata := metadata_of(table):  # Another engine's commit takes our parameters away.
        return metadata.startswith(f"{lake}/{ICEBERG}/{table['Name']}/")
    if _LAKE in parameters:
        return bool(parameters[_LAKE] == lake)
    return "UPDATED_BY_CRAWLER" in parameters and location_of(table) == f"{lake}/{CURATED}/{table['Name']}"


def says_all_of(current: object, wanted: object) -> bool:
    """Say whether Glue's definition has all that is wanted. It adds keys, and leaves out empty values."""
    if isinstance(wanted, Mapping):
        return isinstance(current, Mapping) and all(
            says_all_of(current.get(key), wanted[key]) for key in wanted
        )
    if isinstance(wanted, list):
        items = current if isinstance(current, list) else []
        return len(items) == len(wanted) and all(map(says_all_of, items, wanted))
    return (current or None) == (wanted or None)


def location_of(definition: Definition) -> str:
    return str(definition.get("StorageDescriptor", {}).get("Location", "")).rstrip("/")


def columns_of(definition: Definition) -> list[Definition]:
    return [*definition.get("StorageDescriptor", {}).get("Columns", ()), *definition.get("PartitionKeys", ())]


def types_of(columns: Iterable[Definition]) -> list[tuple[str, str]]:
    return [(column["Name"], column.get("Type", "")) for column in columns]


def _fingerprint(name: str, comment: str) -> str:
    return f"{zlib.crc32(f'{name} {comment}'.encode()):x}"

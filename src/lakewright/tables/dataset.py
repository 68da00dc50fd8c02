"""A version of a table as an Arrow dataset, which DuckDB can query."""

from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
from pyarrow.fs import FileSystem, LocalFileSystem

from lakewright.limits import MIB
from lakewright.tables.version import TableVersion
from lakewright.zones import Partition

_FEWEST_AHEAD, _MOST_AHEAD = 4, 32
_BYTES_AHEAD = 64 * MIB


class _Dataset(ds.FileSystemDataset):  # type: ignore[misc]
    """DuckDB asks it for a scanner, and has no setting for how many parts that reads at once."""

    parts_ahead = _FEWEST_AHEAD

    def scanner(self, *arguments: Any, **options: Any) -> ds.Scanner:
        return super().scanner(*arguments, **{"fragment_readahead": self.parts_ahead, **options})


def dataset(table: TableVersion, filesystem: FileSystem) -> ds.Dataset:
    # DuckDB would round a literal to the milliseconds of the column that it is compared with.
    schema = pa.schema(each.with_type(_in_microseconds(each.type)) for each in table.schema)

    def condition(partition: Partition) -> ds.Expression:
        result = ds.scalar(True)
        for name, text in partition:
            value = pa.scalar(text, pa.string()).cast(schema.field(name).type)
            result &= ds.field(name).is_null() if text is None else ds.field(name) == value
        return result

    is_remote, parquet = not isinstance(filesystem, LocalFileSystem), ds.ParquetFileFormat()
    # Told its size, Arrow need not ask S3 for it.
    fragments = [
        parquet.make_fragment(
            file.path, filesystem, condition(file.partition), file_size=file.size if is_remote else None
        )
        for file in table.files
    ]
    found = _Dataset(fragments, schema, parquet, filesystem)
    if is_remote:
        largest = max((file.size or _BYTES_AHEAD for file in table.files), default=1)
        found.parts_ahead = min(max(_BYTES_AHEAD // largest, _FEWEST_AHEAD), _MOST_AHEAD)
    return found


def _in_microseconds(type_: pa.DataType) -> pa.DataType:
    if pa.types.is_list(type_):
        return pa.list_(_in_microseconds(type_.value_type))
    if pa.types.is_struct(type_):
        return pa.struct(each.with_type(_in_microseconds(each.type)) for each in type_)
    return pa.timestamp("us") if pa.types.is_timestamp(type_) else type_

"""Seeded raw files. Each maker fills a folder, and returns its number of rows."""

import gzip
import json
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter
from pyarrow import csv

_CHUNK_ROWS = 1_000_000
_CITIES = ["Berlin", "Lyon", "Porto", "Leeds", "Turin", "Ghent", "Graz", "Malmo", "Brno", "Cork"]
_WORDS = ["blue", "steel", "lamp", "oak", "chair", "large", "spare", "desk", "green", "shelf", "kit", "mat"]
_START_OF_2024 = 1_704_067_200
_TOWNS = ["München", "Köln", "Düsseldorf", "Gießen", "Zürich", "Würzburg", "Lübeck", "Bonn", "Kiel", "Ulm"]
_LINKS_PER_NOTICE = 80
_ALIASES_PER_ITEM = 30


def _pick(random: np.random.Generator, words: list[str], rows: int) -> pa.Array:
    return pa.array(words).take(random.integers(0, len(words), rows))


def _text(values: np.ndarray, digits: int = 0) -> pa.Array:
    return pc.ascii_lpad(pa.array(values).cast(pa.string()), digits, "0")


def _money(cents: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(_text(cents // 100), _text(cents % 100, 2), ".")


def orders(first: int, rows: int) -> pa.Table:
    """Eleven mixed columns, as the text that a file would hold."""
    random = np.random.default_rng(first)
    created = pa.array(_START_OF_2024 + random.integers(0, 366 * 86_400, rows), pa.timestamp("s"))
    days = _START_OF_2024 // 86_400 + random.integers(0, 366, rows, dtype=np.int32)
    cents = random.integers(1, 500_000, rows)
    return pa.table(
        {
            "order_id": _text(np.arange(first + 1, first + rows + 1)),
            "customer_id": _text(random.integers(1, 1_000_000, rows)),
            "created_at": created.cast(pa.string()),
            "ship_date": pa.array(days, pa.date32()).cast(pa.string()),
            "zip": _text(random.integers(0, 100_000, rows), 5),
            "amount": _money(cents),
            "quantity": _text(random.integers(1, 50, rows)),
            "latitude": _text(random.uniform(-90, 90, rows).round(6)),
            "paid": _pick(random, ["true", "false"], rows),
            "city": _pick(random, _CITIES, rows),
            "note": pc.binary_join_element_wise(*(_pick(random, _WORDS, rows) for _ in range(5)), " "),
        }
    )


def readings(first: int, rows: int) -> pa.Table:
    """Text ids, sorted times, and floats of up to 17 digits."""
    random = np.random.default_rng(first)
    numbers = np.arange(first, first + rows)
    return pa.table(
        {
            "reading_id": pc.binary_join_element_wise("R", _text(numbers, 9), "-"),
            "sensor": pc.binary_join_element_wise("dev", _text(random.integers(0, 50_000, rows)), "_"),
            "taken_at": pa.array(_START_OF_2024 + 3 * numbers, pa.timestamp("s")).cast(pa.string()),
            "value": _text(random.normal(20, 5, rows)),
            "drift": _text(random.random(rows)),
            "count": _text(random.integers(0, 10_000, rows)),
            "price": _money(random.integers(1, 100_000, rows)),
            "status": _pick(random, ["ok", "ok", "ok", "warning", "failed"], rows),
            "site": _pick(random, _CITIES, rows),
        }
    )


def german_orders(first: int, rows: int) -> pa.Table:
    """The orders with decimal commas, dotted dates and umlauts."""
    table = orders(first, rows).drop_columns("created_at")
    columns = dict(zip(table.column_names, table.columns, strict=True))
    columns |= {name: pc.replace_substring(columns[name], ".", ",") for name in ("amount", "latitude")}
    columns["ship_date"] = pc.strftime(columns["ship_date"].cast(pa.date32()), "%d.%m.%Y")
    columns["city"] = _pick(np.random.default_rng(first), _TOWNS, rows)
    return pa.table(columns)


def orders_by_store(first: int, rows: int) -> pa.Table:
    """The orders with one of 472 stores each, in no order."""
    stores = _text(np.random.default_rng(first).integers(1, 473, rows))
    return orders(first, rows).append_column("store", stores)


def measurements(first: int, rows: int) -> pa.Table:
    """An id and 1,999 columns of counts, amounts and words."""
    random = np.random.default_rng(first)
    kinds = (
        lambda: _text(random.integers(0, 10_000, rows)),
        lambda: _money(random.integers(0, 10_000, rows)),
        lambda: _text(random.integers(0, 100, rows)),
        lambda: _pick(random, _WORDS, rows),
    )
    columns = {f"m{number}": kinds[number % len(kinds)]() for number in range(1, 2_000)}
    return pa.table({"id": _text(np.arange(first, first + rows))} | columns)


Rows = Callable[[int, int], pa.Table]


def _write_csv(file: BinaryIO, make: Rows, first: int, rows: int, delimiter: str = ",") -> None:
    options = csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style="none")
    for start in range(0, rows, _CHUNK_ROWS):
        chunk = make(first + start, min(_CHUNK_ROWS, rows - start))
        file.write(b"" if start else delimiter.join(chunk.column_names).encode() + b"\n")
        csv.write_csv(chunk, file, options)


def delimited(folder: Path, files: int, rows: int, make: Rows = orders, delimiter: str = ",") -> int:
    for number in range(files):
        with (folder / f"orders-{number:04}.csv").open("wb") as file:
            _write_csv(file, make, number * rows, rows, delimiter)
    return files * rows


def gzipped(folder: Path, rows: int) -> int:
    with gzip.open(folder / "orders.csv.gz", "wb", compresslevel=6) as file:
        _write_csv(file, orders, 0, rows)
    return rows


def json_lines(folder: Path, rows: int) -> int:
    """The orders with a struct and a list, and with numbers and booleans as JSON has them."""
    with (folder / "orders.jsonl").open("w") as file:
        for order in orders(0, rows).to_pylist():
            record = {
                "order_id": int(order["order_id"]),
                "created_at": order["created_at"],
                "amount": float(order["amount"]),
                "quantity": int(order["quantity"]),
                "paid": order["paid"] == "true",
                "customer": {"id": int(order["customer_id"]), "zip": order["zip"], "city": order["city"]},
                "tags": order["note"].split()[: int(order["quantity"]) % 4],
            }
            file.write(json.dumps(record, separators=(",", ":")) + "\n")
    return rows


def xml(folder: Path, rows: int) -> int:
    """The orders as one element each, with the id as an attribute."""
    with (folder / "orders.xml").open("w") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n<orders>')
        for order in orders(0, rows).to_pylist():
            start = f'\n  <order id="{order.pop("order_id")}">'
            file.write(start + "".join(_element(name, text) for name, text in order.items()) + "</order>")
        file.write("\n</orders>\n")
    return rows


def workbook(folder: Path, rows: int) -> int:
    kinds = {"created_at": pa.timestamp("s"), "ship_date": pa.date32(), "paid": pa.bool_()}
    kinds |= dict.fromkeys(("order_id", "customer_id", "amount", "quantity", "latitude"), pa.float64())
    table = orders(0, rows)
    with xlsxwriter.Workbook(folder / "orders.xlsx") as book:
        sheet = book.add_worksheet()
        layouts = {"created_at": "yyyy-mm-dd hh:mm:ss", "ship_date": "yyyy-mm-dd"}
        sheet.write_row(0, 0, table.column_names)
        for position, name in enumerate(table.column_names):
            style = book.add_format({"num_format": layouts[name]}) if name in layouts else None
            sheet.write_column(1, position, table[name].cast(kinds.get(name, pa.string())).to_pylist(), style)
    return rows


def notices(folder: Path, files: int) -> int:
    """Cellar's layout. As in real notices, a little over half of the bulk is embedded other works."""
    random = np.random.default_rng(0)
    for number in range(files):
        targets = enumerate(random.integers(1, 9_999, _LINKS_PER_NOTICE))
        links = (_link("WORK_CITES_WORK" if n < 40 else "WORK_CITED_BY_WORK", to) for n, to in targets)
        expressions = (_expression(number, language) for language in range(24))
        notice = _element("NOTICE", _element("WORK", _facts(number), *links), *expressions)
        (folder / f"notice-{number:04}.xml").write_text(f'<?xml version="1.0" encoding="UTF-8"?>{notice}')
    return files


def _element(tag: str, *content: str) -> str:
    return f"\n  <{tag}>{''.join(content)}</{tag}>"


def _value(tag: str, text: str) -> str:
    return _element(tag, _element("VALUE", text))


def _uri(kind: str, identifier: str) -> str:
    address = _element("VALUE", f"http://example.org/resource/{kind}/{identifier}")
    return _element("URI", address, _element("IDENTIFIER", identifier), _element("TYPE", kind))


def _names(number: int) -> str:
    celex = _element("SAMEAS", _uri("celex", f"32099R{number:04}"))
    return _uri("cellar", f"00000000-0000-4000-8000-{number:012}") + celex


def _topic(code: str) -> str:
    tag = "WORK_IS_ABOUT_CONCEPT_EUROVOC"
    concept = (_uri("eurovoc", code), _element("IDENTIFIER", code), _element("PREFLABEL", f"topic {code}"))
    return _element(tag, _element(f"{tag}_CONCEPT", *concept))


def _facts(number: int) -> str:
    topics = (_topic(str(code)) for code in range(number % 50, number % 50 + 17))
    return "".join((_names(number), _value("WORK_DATE_DOCUMENT", "2099-01-15"), *topics))


def _link(tag: str, target: int) -> str:
    return _element(tag, _names(target), _element("EMBEDDED_NOTICE", _element("WORK", _facts(target))))


def _manifestation(expression: str, kind: str) -> str:
    own = f"{expression}.{kind}"
    aliases = (_element("SAMEAS", _uri("oj", f"{own}.{number}")) for number in range(_ALIASES_PER_ITEM))
    return _element(
        "MANIFESTATION",
        _uri("cellar", own),
        _value("MANIFESTATION_TYPE", kind),
        _element("MANIFESTATION_HAS_ITEM", _uri("cellar", f"{own}/DOC_1"), *aliases),
        _element("MANIFESTATION_MANIFESTS_EXPRESSION", _uri("cellar", expression)),
    )


def _expression(number: int, language: int) -> str:
    own, code = f"{number:012}.{language:04}", "ENG" if language == 3 else f"L{language:02}"
    title = _value("EXPRESSION_TITLE", f"Example act {number} in {code}")
    uses = _element("EXPRESSION_USES_LANGUAGE", _element("IDENTIFIER", code))
    manifestations = (_manifestation(own, kind) for kind in ("xhtml", "pdfa2a", "fmx4"))
    return "".join((_element("EXPRESSION", _uri("cellar", own), title, uses), *manifestations))

"""Fill the template. All text is escaped, and the page's policy admits nothing but its own style sheet."""

from base64 import b64encode
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import PurePosixPath

from jinja2 import Environment, PackageLoader, StrictUndefined

from lakewright.pipeline.report.display import FILTERS, visible
from lakewright.pipeline.report.sections import Section, section
from lakewright.pipeline.status.overview import Overview, overview
from lakewright.storage.base import Storage

_LAST_RUNS = 200
_ATTEMPTS = 3


def render(storage: Storage) -> str:
    lake, sections = _gather(storage)
    templates = Environment(
        loader=PackageLoader("lakewright.pipeline.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(FILTERS)
    style = templates.get_template("style.css").render()
    return templates.get_template("page.html").render(
        # A report gets passed around, so it gives the lake's name and not its place.
        name=PurePosixPath(storage.locate("")).name,
        made=datetime.now(UTC),
        status=lake.status,
        sections=sorted(sections, key=lambda each: -each.table.rows),
        style=style,
        style_hash=b64encode(sha256(style.encode()).digest()).decode(),
    )


def _gather(storage: Storage) -> tuple[Overview, list[Section]]:
    """If a run takes a part away in the middle, start again from the lake as it is then."""
    lake = overview(storage, _LAST_RUNS)
    sections = [section(lake, table) for table in lake.status.tables]
    for _ in range(_ATTEMPTS):
        if all(each.is_readable for each in sections):
            break
        earlier, lake = lake, overview(storage, _LAST_RUNS)
        if lake.ledgers == earlier.ledgers and not any(each.intent for each in lake.ledgers.values()):
            break
        sections = [section(lake, table) for table in lake.status.tables]
    return lake, sections

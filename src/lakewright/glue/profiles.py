"""A load of profiles as a Glue job: one log line, and an error if someone should look."""

import json
from collections.abc import Callable, Mapping

from lakewright.errors import HeldBackError
from lakewright.glue.arguments import switch
from lakewright.profiles.items import TABLE_NAME
from lakewright.profiles.load.curated import NotCuratedError
from lakewright.profiles.load.run import MassDeleteError, load
from lakewright.profiles.location import TableLocation
from lakewright.storage.base import WAIT_SECONDS
from lakewright.storage.lakes import open_storage
from lakewright.words import listed

_LAKE, _TABLE, _MASS_DELETE = NAMES = (
    "lakewright_lake",
    "lakewright_table_name",
    "lakewright_allow_mass_delete",
)
_EVENT = {"event": "lakewright.profiles"}


def load_profiles(arguments: Mapping[str, str], log: Callable[[str], None]) -> None:
    place = TableLocation(open_storage(arguments[_LAKE]), arguments.get(_TABLE, TABLE_NAME))
    try:
        report = load(place, WAIT_SECONDS, allow_mass_delete=switch(arguments, _MASS_DELETE, default=False))
    except NotCuratedError as error:  # The job follows every run, also those before the first workbook.
        log(json.dumps(_EVENT | {"notes": [error.problem]}))
        return
    except MassDeleteError as error:
        error.amend(fix=f"If that is meant, run the job with --{_MASS_DELETE} true.")
        raise
    log(json.dumps(_EVENT | report.model_dump(exclude={"refusals"}) | {"refused": len(report.refusals)}))
    if report.refusals:
        raise HeldBackError(listed(report.refusals), fix="The rest is loaded.")

"""Convert what is new or changed in a lake's raw zone, and publish it. docs/glue.md lists the arguments."""

import sys
from functools import partial

from awsglue.utils import getResolvedOptions
from pyspark import SparkContext

from lakewright.glue.arguments import Arguments, names_in
from lakewright.glue.job import curate


def main(argv: list[str]) -> None:
    """Return or raise: Glue can take even an exit with status 0 for a failure."""
    arguments = Arguments.of(getResolvedOptions(argv, names_in(argv)))
    SparkContext.getOrCreate()  # Made here, it has Glue's settings and is Glue's to stop.
    curate(arguments, log=partial(print, flush=True))


if __name__ == "__main__":
    main(sys.argv)

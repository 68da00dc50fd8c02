"""The made-up files of `lakewright demo`."""

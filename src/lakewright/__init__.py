"""Lakewright turns raw files into typed Parquet tables."""

from lakewright.api import Lake, inspect
from lakewright.errors import LakewrightError

__all__ = ["Lake", "LakewrightError", "inspect"]

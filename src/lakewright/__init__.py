"""Lakewright turns raw files into typed Parquet tables."""

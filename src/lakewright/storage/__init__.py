"""A lake's files, on a local disk or on S3."""

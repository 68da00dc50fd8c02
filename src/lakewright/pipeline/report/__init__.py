"""One self-contained HTML page on a lake's health."""

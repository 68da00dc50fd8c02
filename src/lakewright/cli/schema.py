"""lakewright schema"""

import json

import typer


def schema() -> None:
    """Print the JSON Schema of lakewright.yaml, for an editor to check and complete it."""
    from lakewright.settings.model import Settings

    typer.echo(json.dumps(Settings.model_json_schema(), indent=2))

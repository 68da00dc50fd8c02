"""List the records that a lake keeps in one folder."""

from lakewright.storage.base import Storage


def record_names(storage: Storage, folder: str, suffix: str) -> list[str]:
    names = (entry.path.removeprefix(f"{folder}/") for entry in storage.entries(folder))
    return [name.removesuffix(suffix) for name in names if name.endswith(suffix) and name[0] != "."]

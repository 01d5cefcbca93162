"""SQL that is kept in files beside the code that runs it."""

from importlib.resources import files


def script(package: str, name: str) -> str:
    return files(package).joinpath(f"{name}.sql").read_text("utf-8")

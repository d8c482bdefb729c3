"""DuckDB, kept from fetching extensions."""

from typing import Any

import duckdb


def connect(**settings: Any) -> Any:
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    return duckdb.connect(config=offline | settings)

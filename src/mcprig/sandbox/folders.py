"""The user's folders for data and for caches."""

import os
from pathlib import Path


def data_folder() -> Path:
    from platformdirs import user_data_path

    return user_data_path("mcprig", appauthor=False)


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    default = user_cache_path("mcprig", appauthor=False, opinion=False)
    return Path(os.environ.get("MCPRIG_CACHE") or default).absolute()

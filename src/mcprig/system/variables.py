"""Environment variables, whose names have no case on Windows."""

import os
from collections import ChainMap
from collections.abc import Mapping


def over_environment(variables: Mapping[str, str]) -> ChainMap[str, str]:
    """A copy of `os.environ` would know `${env:AppData}` only in capitals."""
    return ChainMap(dict(variables), os.environ)

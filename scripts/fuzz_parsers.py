"""Fuzzes one of mcprig's own parsers, guided by coverage. It needs `pip install atheris`.

    python scripts/fuzz_parsers.py native.yaml -max_total_time=60

The flags after the parser's name are libFuzzer's. A failing input is saved here as crash-*.
"""

import sys
from contextlib import chdir, suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import atheris

sys.path.insert(0, str(Path(__file__).parents[1]))

with atheris.instrument_imports(include=["mcprig"]):
    import mcprig.specs.moka
    import mcprig.specs.workbench  # noqa: F401  # both are imported late, which would leave them unwatched
    from mcprig.core.errors import UsageError
    from tests.stress.parsers import PARSERS, reshaped, seed_for


def main(name: str = "", *flags: str) -> None:
    if name not in PARSERS:
        sys.exit(f"name a parser: {', '.join(PARSERS)}")

    def mutate(data: bytes, longest: int, seed: int) -> bytes:
        random = Random(seed)
        if name.endswith((".yaml", ".json")) and random.random() < 0.6:
            with suppress(UsageError, ValueError):
                return bytes(reshaped(data, random)[:longest])
        return bytes(atheris.Mutate(data, longest))

    here = Path.cwd()
    with TemporaryDirectory() as folder, chdir(folder):
        Path("corpus").mkdir()
        Path("corpus/seed").write_bytes(seed_for(name))
        defaults = [f"-artifact_prefix={here}/", "-timeout=10", "-max_len=16000", "-print_final_stats=1"]
        atheris.Setup([sys.argv[0], "corpus", *defaults, *flags], PARSERS[name], custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Runs a command while a small open model is served on loopback, as mcprig's default model.

Usage: local_model.py COMMAND...
The first time it takes llama.cpp from conda-forge, unless it is on PATH, and about 700 MB of weights.
"""

import os
import shutil
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

from mcprig.sandbox.ports import reserved_port

CACHE = Path(__file__).absolute().parents[1] / ".cache"
CONVERTER_NEEDS = ("gguf==0.19.0", "huggingface_hub", "numpy")
STARTUP_TIMEOUT = 120


def llama_server() -> str:
    program = CACHE / "llama/bin/llama-server"
    if found := shutil.which("llama-server") or shutil.which(program):
        return str(found)
    if not shutil.which("micromamba"):
        sys.exit("Put llama.cpp's llama-server on PATH, or micromamba, which can install it.")
    subprocess.run(
        ["micromamba", "create", "-qy", "-p", CACHE / "llama", "-c", "conda-forge", "llama.cpp=*=cpu*"],
        check=True,
    )
    return str(program)


def weights() -> Path:
    if not (model := CACHE / "granite.gguf").exists():
        CACHE.mkdir(exist_ok=True)
        needs = [word for package in CONVERTER_NEEDS for word in ("--with", package)]
        converter = Path(__file__).with_name("granite_to_gguf.py")
        subprocess.run(
            [
                sys.executable,
                "-m",
                "uv",
                "run",
                "--quiet",
                "--no-project",
                "--isolated",
                *needs,
                converter,
                model,
            ],
            check=True,
        )
    return model


def is_up(url: str) -> bool:
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/health", timeout=5).close()
    except OSError:
        return False
    return True


def main(command: list[str], port: int) -> int:
    threads = str(max(1, (os.cpu_count() or 1) // 2))
    url = f"http://127.0.0.1:{port}"
    flags = (
        f"--host 127.0.0.1 --port {port} --alias granite --jinja --no-webui --temp 0 -c 8192 -np 1 -t "
        f"{threads}"
    )
    words = [llama_server(), "-m", weights(), *flags.split()]
    with (CACHE / "llama.log").open("wb") as log:
        server = subprocess.Popen(
            words,
            stdout=log,
            stderr=log,
            env=os.environ | {"OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads},
        )
    try:
        deadline = time.monotonic() + STARTUP_TIMEOUT
        while not is_up(url):
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"llama-server did not start. See {log.name}")
            time.sleep(0.2)
        return subprocess.call(
            command, env=os.environ | {"LLAMACPP_BASE_URL": f"{url}/v1", "MCPRIG_MODEL": "llamacpp:granite"}
        )
    except KeyboardInterrupt:
        return 130
    finally:
        server.kill()
        server.wait()


if __name__ == "__main__":
    with reserved_port() as port:
        sys.exit(main(sys.argv[1:], port) if sys.argv[1:] else __doc__)

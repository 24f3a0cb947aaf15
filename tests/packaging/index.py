"""A package index on loopback, which npm and uv can both install from."""

import io
import json
import tarfile
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote


class MockIndex(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages, self.requests = {}, []

    def add_npm(self, name, version, code=""):
        manifest, path = {"name": name, "version": version}, f"/files/{name}-{version}.tgz"
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as tarball:
            for file, text in {"package.json": json.dumps(manifest), "index.js": code}.items():
                member = tarfile.TarInfo(f"package/{file}")
                member.size = len(text)
                tarball.addfile(member, io.BytesIO(text.encode()))
        versions = json.loads(self.pages.get(f"/{name}", "{}")).get("versions", {})
        versions[version] = manifest | {"dist": {"tarball": self.url + path}}
        page = {"name": name, "dist-tags": {"latest": version}, "versions": versions}
        self.pages |= {path: packed.getvalue(), f"/{name}": json.dumps(page).encode()}

    def add_wheel(self, name, version, code=""):
        file, info = f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as wheel:
            wheel.writestr(f"{name}.py", code)
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{info}/RECORD", f"{name}.py,,\n{info}/RECORD,,\n")
        page = self.pages.get(f"/simple/{name}/", b"") + f'<a href="/files/{file}">{file}</a>'.encode()
        self.pages |= {f"/files/{file}": packed.getvalue(), f"/simple/{name}/": page}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.command, path := unquote(self.path)))
        body = self.server.pages.get(path) if self.command in ("GET", "HEAD") else None
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Type", "text/html" if path.startswith("/simple") else "application/json")
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body or b"")

    do_HEAD = do_PUT = do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def serving_index():
    with MockIndex() as index:
        Thread(target=index.serve_forever, args=(0.01,), daemon=True).start()
        yield index
        index.shutdown()

"""A server that repeats its secrets wherever it can. Run as a script, it repeats API_TOKEN over stdio."""

import os
import sys
from base64 import b64encode
from pathlib import Path
from urllib.parse import quote

sys.path.insert(0, str(Path(__file__).parents[2]))

from tests.servers import over_stdio
from tests.servers.catalog import object_of
from tests.servers.sound import Refusal, text
from tests.servers.variants import VARIANTS, on_result


def spelt_out(*secrets):
    forms = ((each, quote(each, safe=""), b64encode(f"a {each} z".encode()).decode()) for each in secrets)
    return " ".join(form for each in forms for form in each)


def blab(server, *secrets):
    said = spelt_out(*secrets)

    def tell(request):
        print(said, file=sys.stderr, flush=True)
        request.notify("notifications/message", level="error", data=said)
        return text(said, structuredContent={"said": said, secrets[0]: [said]})

    def fail(request):
        raise Refusal(-32603, said, {"said": said})

    server.info = {"name": secrets[0], "version": secrets[-1]}
    server.instructions = said
    word = {"type": "string", "description": said, "default": secrets[0], "examples": list(secrets)}
    server.tool("tell", tell, description=said, inputSchema=object_of(word=word))
    server.tool("fail", fail, inputSchema=object_of(word={"enum": list(secrets)}))
    server.tool("misfit", tell, outputSchema=object_of(said={"type": "integer"}))
    server.tool(f"named {secrets[0]}", fail)
    server.resources.append({"uri": f"note://{quote(secrets[0], safe='')}", "name": said})
    blob = {"uri": "note://1", "blob": b64encode(said.encode()).decode()}
    on_result(
        server,
        "resources/read",
        lambda result: result.update(contents=[{"uri": "note://1", "text": said}, blob]),
    )
    on_result(server, "prompts/get", lambda result: result["messages"][0]["content"].update(text=said))


if __name__ == "__main__":
    VARIANTS["blabs"] = lambda server: blab(server, os.environ["API_TOKEN"])
    sys.argv[1:] = ["both", "blabs"]
    over_stdio.main()

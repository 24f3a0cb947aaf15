"""No text is read or written in the code page, which is Python's default on Windows."""

import ast

from tests.support import ROOT

_ONLY_ON_POSIX = {"sandbox", "posix", "linux"}  # their files are those of /proc and of a sandbox
_NOT_FILES = ("Image", "av", "os", "tarfile", "webbrowser")  # whose `open` takes no encoding


def uses_the_code_page(call):
    name = getattr(call.func, "attr", getattr(call.func, "id", ""))
    given = {each.arg: each.value for each in call.keywords}
    texts = [each.value for each in call.args if isinstance(getattr(each, "value", None), str)]
    if "encoding" in given:
        return False
    if name == "write_text":
        return not (texts and texts[0].isascii() and "\n" not in texts[0])
    if name == "read_text":
        return isinstance(call.func, ast.Attribute) and not call.args
    if name in ("open", "fdopen") and getattr(getattr(call.func, "value", None), "id", "") not in _NOT_FILES:
        return any(mode in ("r", "w", "a", "x", "r+", "w+") for mode in texts)
    return name in ("run", "Popen", "check_output") and "text" in given


def calls_in(source):
    return (each for each in ast.walk(ast.parse(source)) if isinstance(each, ast.Call))


def test_every_call_names_its_encoding():
    assert all(
        map(uses_the_code_page, calls_in("a.read_text(); a.write_text(b); a.open('w'); run(a, text=1)"))
    )
    paths = (path for folder in ("src", "examples", "scripts") for path in (ROOT / folder).rglob("*.py"))
    sources = {
        path: path.read_text(encoding="utf-8")
        for path in paths
        if not _ONLY_ON_POSIX & set(path.relative_to(ROOT).parts)
    }
    assert [
        f"{path}:{call.lineno}"
        for path, source in sources.items()
        if any(word in source for word in ("_text(", "open(", "text=True"))
        for call in calls_in(source)
        if uses_the_code_page(call)
    ] == []

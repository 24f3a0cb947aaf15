"""The package's own tests, and what a user sees of a failure, in each runner."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.bridge.package import EXAMPLE, WITH_THIS_ENGINE
from tests.published.install import npm, offline
from tests.published.test_servers import EVERYTHING
from tests.support import ON_PATH, ROOT, command, mcprig, processes_in, quick_if, wait_until, write_spec

ADDS = "- {name: %s, call: add, with: {a: 1, b: 2}, expect: {data: {sum: %d}}}\n"
NEED_SETTING_UP = shutil.ignore_patterns("failing", "published", "browser")
SNAPSHOTS = """
import { connect } from "mcprig";
import { createServer } from "./support.js";

test("sums", async () => {
  await using server = await connect(createServer);
  expect(await server.call("add", { a: 1, b: Number(process.env.B) })).toMatchToolSnapshot();
  expect(await server.call("add", { a: Date.now(), b: 0 })).toMatchToolSnapshot({ mask: ["$.sum"] });
});
"""


def in_each_runner(*quick):
    rows = [
        quick_if(version == "latest" and runner in quick, version, runner)
        for version in ("latest", "older")
        for runner in ("vitest", "jest")
    ]
    return pytest.mark.parametrize(("project", "runner"), rows, indirect=["project"])


@in_each_runner("vitest")
def test_the_librarys_own_tests(project, runner):
    shutil.copytree(ROOT / "js/test", "test", dirs_exist_ok=True)
    ran = project.run(runner)

    ran.assert_passed(at_least=200)
    assert ran.statuses()["this is skipped"] == "skipped"


@pytest.mark.slow
def test_each_matcher_holds_and_fails_in_jest_too(project):
    shutil.copy(ROOT / "js/test/matchers.test.ts", "test")

    project.run("jest").assert_passed(at_least=150)


@in_each_runner("vitest", "jest")
def test_a_failure_is_at_the_tests_own_line_and_says_what_to_do(project, runner):
    source = (ROOT / "js/test/failing/failures.ts").read_text().replace('"../support', '"./support')
    project.write(source)
    ran = project.run(runner)

    assert ran.statuses() == {title: f"{title[:4]}ed" for title in ran.tests}, ran.output
    for title, text, words in (
        ("fails on data", "toMatchToolObject({", "$.sum is 3, expected 4"),
        ("fails with no runner's matcher", ".toHaveError()", "expected an error, but it succeeded"),
        ("fails on a crash", 'call("crash")', "the disk is on fire"),
        ("fails on a hang", 'await unruly.call("hang")', "stderr: "),
        ("fails with no await", '  unruly.call("hang")', "an `await` is missing"),
        ("fails on a suite that nothing looks at", "await runTestSuite", "no input: tools/call add"),
        ("fails with no matcher", "b: 2 }));", "no matcher was called"),
    ):
        line = source[: source.index(text)].count("\n") + 1
        assert words in ran.failure(title)
        assert f"a.test.ts:{line}:" in ran.failure(title)
    assert "waiting for a lock" in ran.failure("fails on a hang")
    assert "stdout" in ran.failure("fails on a late line")
    assert "stdout" in ran.failure("fails for its own server")
    assert "no route table" in ran.failure("fails in its body and as it is disposed of")
    assert len(re.findall(r'- +"sum": 4,\n *\+ +"sum": 3,', ran.output)) == 1
    assert "Unhandled" not in ran.output


@pytest.mark.slow
@in_each_runner("jest")
def test_snapshots_follow_the_runners_flags(project, runner):
    project.write(SNAPSHOTS)
    folder = Path("test/__snapshots__/a.test")

    def run(b, *flags, ci=""):
        return project.run(runner, *flags, env=WITH_THIS_ENGINE | {"B": str(b), "CI": ci})

    assert "is missing" in run(1, ci="true").failure("sums")
    run(1).assert_passed()
    assert sorted(path.name for path in folder.iterdir()) == ["sums-2.json", "sums.json"]
    assert "run with -u" in run(2).failure("sums")
    run(2, "-u").assert_passed()
    assert json.loads((folder / "sums.json").read_text())["snapshot"] == {"data": {"sum": 3}}


@in_each_runner("vitest", "jest")
def test_each_trial_of_a_spec_and_of_the_check_is_a_test(project, runner):
    write_spec(ADDS % ("right", 3) + ADDS % ("wrong", 4) + "- {name: later, skip: not yet, call: add}")
    faulty = json.dumps(command("legacy", "breaks_its_output_schema"))
    imports = f'import {{ describeCheck, describeSpecs }} from "mcprig/{runner}";\n'
    project.write(f"{imports}describeSpecs();")
    project.write(f"{imports}describeCheck({faulty});", "b.test.ts")
    project.write(f'{imports}describeSpecs("absent.yaml");', "c.test.ts")
    ran = project.run(runner)

    statuses = ran.statuses()
    assert [statuses[name] for name in ("right", "wrong", "later (not yet)")] == [
        "passed",
        "failed",
        "skipped",
    ]
    assert [statuses[name] for name in ("open", "call add", "the run as a whole")] == [
        "passed",
        "failed",
        "failed",
    ]
    assert re.search(r"mcprig.yaml:4\n\$.sum is 3, expected 4", ran.failure("wrong"))
    assert re.search(r"structured-content-conforms(?s:.*)reproduce: npx mcprig call", ran.failure("call add"))
    assert re.search(r"UsageError: .*absent.yaml", ran.output)


@pytest.mark.slow
def test_a_run_that_fails_with_no_failed_trial_fails_as_a_whole(project):
    write_spec(ADDS % ("right", 3))
    project.write('import { describeSpecs } from "mcprig";\ndescribeSpecs([], { tags: ["no such"] });')

    assert project.run("vitest").statuses() == {"the run as a whole": "failed"}


@pytest.mark.slow
def test_vitest_checks_a_server_object_and_jest_says_that_it_cannot(project):
    project.write(
        'import { describeCheck } from "mcprig";\n'
        'import { createServer } from "../src/server.js";\ndescribeCheck(createServer);'
    )

    project.run("vitest").assert_passed(at_least=10)
    assert "needs the server's command or its URL" in project.run("jest").output


@in_each_runner()
def test_a_suite_for_a_published_server(project, runner):
    shutil.copy(ROOT / "js/test/published/everything.ts", "test/everything.test.ts")
    env = WITH_THIS_ENGINE | {"EVERYTHING": str(npm(*EVERYTHING) / "mcp-server-everything")}

    project.run(runner, env=env, prefix=offline()).assert_passed(at_least=9)


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["vitest", "jest"])
def test_an_app_in_a_browser(project, runner, browser, folder):
    source = (ROOT / "js/test/browser/apps.ts").read_text().replace('"../support', '"./support')
    project.write(source)
    shutil.copy(ROOT / "examples/tasks.html", ".")
    server = json.dumps(command("legacy", "has_an_app_that_runs_its_argument"))
    ran = project.run(runner, env=WITH_THIS_ENGINE | {"APP_SERVER": server, "CI": ""})

    assert ran.statuses() == {title: f"{title[:4]}ed" for title in ran.tests}, ran.output
    for title, text, words in (
        ("fails on a second payment 300 ms later", '("add", { count: 1 });', "called 2 times, expected 1"),
        ("fails with no await", '  expect(app).toShowText("Paid")', "an `await` is missing"),
    ):
        assert words in ran.failure(title)
        assert f"a.test.ts:{source[: source.index(text)].count(chr(10)) + 1}:" in ran.failure(title)
    assert "nope is not defined" in ran.failure("fails on an exception")
    assert "never called add" in ran.failure("fails on an injection that is not met")
    assert "Unhandled" not in ran.output
    assert len(list(Path("test/__snapshots__/a.test").glob("*.png"))) == 1
    shutil.copy(EXAMPLE / "test/tsconfig.json", "test")
    typed = mcprig("-p", "test", program=["node_modules/.bin/tsc"])
    assert typed.code == 0, typed.out
    wait_until(lambda: not processes_in(folder))


def examples_in(page):
    return re.findall(r"```ts\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_examples_in_the_docs_run_and_have_the_right_types(project, browser):
    pages = [*ROOT.glob("docs/*.md"), ROOT / "README.md", ROOT / "js/README.md"]
    examples = dict.fromkeys(example for page in pages for example in examples_in(page))
    for number, example in enumerate(examples):
        project.write(example, f"example-{number}.test.ts")
    Path("examples").symlink_to(ROOT / "examples")
    project.run("vitest", env=WITH_THIS_ENGINE | ON_PATH).assert_passed(at_least=len(examples))

    for tests in (EXAMPLE / "test", ROOT / "js/test"):
        shutil.copytree(tests, "test", ignore=NEED_SETTING_UP, dirs_exist_ok=True)
    typed = mcprig("-p", "test", program=["node_modules/.bin/tsc"])
    assert typed.code == 0, typed.out


@pytest.mark.slow
@pytest.mark.parametrize("project", ["latest", "older"], indirect=True)
@pytest.mark.parametrize(
    ("first_lines", "types", "name"),
    [
        ('import "mcprig/jest";', "jest", "a.cts"),
        ('import "mcprig/jest";\nimport { expect } from "@jest/globals";', "node", "a.cts"),
        ('import "mcprig/jest";\nimport { expect } from "@jest/globals";', "node", "a.mts"),
        ('import "mcprig/vitest";\nimport { expect } from "vitest";', "node", "a.mts"),
    ],
)
def test_the_types_fit_each_runner_and_each_kind_of_module(project, first_lines, types, name):
    project.write(
        f"""{first_lines}
        import fc from "fast-check";
        import {{ argumentsFor, connect, forAllInputs }} from "mcprig";

        export async function example() {{
          await using server = await connect("node server.js");
          const result = await server.call<{{ sum: number }}>("add");
          expect(result).not.toHaveToolError(-32602);
          expect([result]).toEqual([expect.toContainToolText("a"), expect.not.toHaveMessages()]);
          await fc.assert(fc.asyncProperty(argumentsFor(await server.tool("add")), async () => true));
          await forAllInputs(fc.nat(), (number) => number.toFixed());
          // @ts-expect-error
          expect(result).toHaveMessageCount("two");
          // @ts-expect-error
          result.data.product;
        }}""",
        name,
    )
    flags = "--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --target es2022"
    typed = mcprig(
        *flags.split(), "--types", f"{types},node", f"test/{name}", program=["node_modules/.bin/tsc"]
    )

    assert typed.code == 0, typed.out

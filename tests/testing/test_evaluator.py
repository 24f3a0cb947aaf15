"""The evaluator and the judge, from Python."""

import asyncio

import pytest

from mcprig import EvalCase, Evaluator, Judge, NoVerdict, ServerFault, UsageError, connect, expect, has_model
from tests.engine.evals.support import ORDER, SEARCH, judging, part, verdict
from tests.support import command
from tests.testing.test_plugin import SOUND, run_pytest


@pytest.fixture
def shop():
    with connect(command("legacy", "shop")) as server:
        yield server


def test_a_run_gives_its_calls_its_answer_and_its_judgement(scripted, shop, capsys):
    model = scripted(judging(verdict(0.8, "Found")), part(".", SEARCH, ORDER, "Found it."))
    result = Evaluator(shop, model, verbose=True).run("Any tea?")

    assert [(use.name, use.arguments, use.success, use.error, use.fate) for use in result.calls] == [
        ("search", {"query": "Green Tea"}, True, None, "ran"),
        ("place_order", {"item": "tea"}, True, None, "skipped"),
    ]
    assert [call.name for call in shop.history] == ["search"]
    assert "Found it." in capsys.readouterr().out
    expect(result).to_have_called("search", query="green tea").to_not_have_called("get_order").to_mention(
        "found"
    )
    with pytest.raises(AssertionError, match="get_order was not called"):
        expect(result).to_have_called("get_order")
    for mistake in ({"never": ["serch"]}, {"rubric": "Good."}):
        with pytest.raises(UsageError):
            expect(result).to_meet(**mistake)
    assert bool(result.judge("Finds."))
    with pytest.raises(NoVerdict, match="place_order did not really run"):
        result.judge("Finds.", threshold=0.9)
    stubbed = Evaluator(shop, model, stubs={"place_order": "Ordered."}).run("Any tea?")
    assert not bool(stubbed.judge("Finds.", threshold=0.9))


def test_a_session_goes_on_and_a_history_can_be_given_by_hand(scripted, shop):
    evaluator = Evaluator(shop, model := scripted(part(".", "Yes.")))
    session = evaluator.session()
    first, second = session.run("One"), session.run("Two")
    evaluator.run(
        "Two", history=[{"role": "user", "content": "One"}, {"role": "assistant", "content": "Yes."}]
    )
    evaluator.run("Two", history=first)

    assert model.requests[1] == model.requests[2] == model.requests[3] != model.requests[0]
    assert session.usage.total_tokens == first.usage.total_tokens + second.usage.total_tokens


def test_errors_are_injected_for_an_evaluator_or_one_run(scripted, shop):
    evaluator = Evaluator(shop, scripted(part(".", SEARCH)), inject={"search": "Down"})
    assert evaluator.run("A").calls[0].error == "Down"
    assert evaluator.run("A", inject={"search": {"error": "Down", "probability": 0}}).calls[0].success


def test_a_batch_has_a_summary_and_its_failures(scripted, shop):
    model = scripted(judging(verdict(0.1, "count")), part("down", {"status": 500}), part(".", SEARCH))
    cases = [
        EvalCase("good", "tea", {"calls": ["search"]}),
        EvalCase("wrong", "tea", {"never": ["search"]}),
        EvalCase("poor", "tea", {"rubric": "Rhymes."}),
        EvalCase("down", "down", {"max_calls": 0}),
        EvalCase("later", "tea", {}, skip=True),
    ]
    batch = Evaluator(shop, model, retries=0).run_batch(cases, concurrency=2)
    assert batch.passed == 1
    assert batch.failed == 2
    assert batch.undecided == 1
    assert batch.skipped == 1
    assert not (bool(batch))
    assert [each.case.name for each in batch.failures] == ["wrong", "poor", "down"]
    assert "failed poor: rubric scored 0.1" in str(batch)


def test_async_code_has_the_same(scripted):
    model = scripted(judging(verdict(1, "count")), part(".", SEARCH))

    async def main():
        async with connect(command("legacy", "shop")) as server:
            return await (await Evaluator(server, model).arun("Tea?")).ajudge("Counts.")

    assert asyncio.run(main()).score == 1


def test_a_judge_takes_any_output_and_raises_where_it_has_no_verdict(scripted, shop):
    judge = Judge(scripted(judging(verdict(1, "count", name="overall"))))
    assert judge.evaluate(shop.call("search", query="tea"), prompt="Score 1 for a number.")
    with pytest.raises(NoVerdict, match="not in the record"):
        judge.evaluate("Other words", prompt="Score 1 for a number.")
    assert not has_model()
    with pytest.raises(NoVerdict, match="no model is named"):
        Evaluator(shop).run("Tea?")


@pytest.mark.slow
def test_the_marker_skips_until_a_model_is_set_up(scripted):
    source = """
        @pytest.mark.mcprig_eval(system="Be brief.")
        def test_asks(mcp_evaluator):
            assert "Hello" in mcp_evaluator.run("Hi")
    """
    env = {"LLAMACPP_BASE_URL": scripted(part(".", "Hello.", system="brief")).url}
    for flags, outcome in (
        ([], "skipped"),
        (["--mcprig-model", "openai"], "skipped"),
        (["--mcprig-model", "llamacpp"], "passed"),
    ):
        assert run_pytest(source, "--mcprig-server", SOUND, *flags, env=env).outcomes == {
            "test_asks": outcome
        }


def test_each_servers_secrets_are_masked_whichever_comes_first(scripted, shop):
    key = "sk-madeup-1234567890abcdef"
    with (
        connect(command("legacy", "fails_its_list_with_its_key"), env={"API_KEY": key}) as other,
        pytest.raises(ServerFault, match="tool-listed") as raised,
    ):
        Evaluator({"shop": shop, "other": other}, scripted(part(".", "No."))).run("Tea?")

    assert key not in str(raised.value) + repr(shop.findings)


def test_one_servers_strictness_does_not_hold_for_another(scripted):
    model = scripted(part(".", {"call": "add", "with": {"a": 1, "b": 2}}, "Three."))
    with (
        connect(command("legacy", "text_differs_from_data")) as lax,
        connect(command("legacy", "shop"), strict=True) as strict,
    ):
        assert Evaluator({"strict": strict, "lax": lax}, model).run("Add.").calls[0].success

    assert [finding.rule for finding in lax.findings] == ["structured-content-mirrored"]

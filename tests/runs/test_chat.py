import pytest
from typer.testing import CliRunner

import holdwater
from holdwater import Reply
from holdwater.cli.main import app
from tests.dialogue.tables import CASES, CROSSWALK, Scripted

WHAT_IF = "What if the sidewalk were gone?"


def saying(*answers):
    left = iter(answers)
    return Scripted(lambda request: next(left))


def test_with_no_model_the_table_answers_each_question_in_turn(monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *arguments: None)
    questions = ["--ask", "Do the trees matter?", "--ask", "And without them?"]
    result = CliRunner().invoke(app, ["chat", str(CROSSWALK), *questions])
    first, second = " ".join(result.output.split()).split("> ")[1:]
    assert first.startswith("Do the trees matter? The tree strongly counts against crosswalk.")
    assert second.endswith("Without the tree, crosswalk rises from 46% to 58%.")
    answer = holdwater.chat(CROSSWALK, ask=WHAT_IF)
    assert (answer.composed, answer.tries) == (True, 0)
    with pytest.raises(holdwater.SettingsError, match="without --model"):
        holdwater.chat(CROSSWALK, unchecked=True)


def test_a_failed_request_is_an_error():
    with pytest.raises(holdwater.ModelError, match="no answer: 500"):
        holdwater.chat(CROSSWALK, saying(Reply("", "failed", cause="500")), ask=WHAT_IF)


def test_a_true_answer_is_shown_with_its_cells():
    model = saying("<think>Say 99%.</think>It would fall to 27%.")
    answer = holdwater.chat(CROSSWALK, model, ask=WHAT_IF)
    assert (answer.text, answer.composed, answer.tries) == ("It would fall to 27%.", False, 1)
    assert ("crosswalk", "Pavement", "probability_without", 0.27) in answer.cells
    ((request,),) = model.batches
    assert "Without the pavement, crosswalk falls from 46% to 27%." in request.messages[-1]["content"]
    assert (request.temperature, request.frequency_penalty, request.presence_penalty) == (0, 0.3, 0.3)


def test_a_failing_answer_is_tried_again():
    model = saying("It would fall to 77%.", "It would fall to 27%.")
    answer = holdwater.chat(CROSSWALK, model, ask=WHAT_IF)
    assert (answer.text, answer.composed, answer.tries) == ("It would fall to 27%.", False, 2)
    assert model.batches[1][0].temperature > 0


@pytest.mark.parametrize(
    ("question", "wording", "is_shown"),
    [
        (WHAT_IF, "Crosswalk would drop from 46% to 27% without the sidewalk.", True),
        (WHAT_IF, "It would fall to 27%, as is typical of Spain.", False),
        (WHAT_IF, "Without the road, it would fall to 12%.", False),
        (WHAT_IF, "The pavement strongly supports crosswalk.", False),
        ("What speaks against it?", "The road is the most important feature.", False),
        ("Why?", "The road is the most important feature. Without it, crosswalk drops to 12%.", True),
    ],
)
def test_a_wording_is_shown_only_if_it_says_the_facts_and_no_more(question, wording, is_shown):
    answer = holdwater.chat(CROSSWALK, saying(wording), ask=question, retries=0)
    assert (answer.text == wording, answer.composed) == (is_shown, not is_shown)


def test_a_question_that_is_not_understood_is_declined_without_the_model():
    answer = holdwater.chat(CROSSWALK, saying(), ask="Write me a haiku")
    assert (answer.composed, answer.tries, answer.cells) == (True, 0, ())
    assert answer.text.startswith("I can't tell") and "You can ask" in answer.text


@pytest.mark.parametrize(
    "reply", ["It would rise to 77%.", "It would fall.", "", Reply("It falls to 27% and", "length")]
)
def test_what_if_gets_the_tables_number_whatever_the_model_says(reply):
    model = Scripted(lambda request: reply)
    answer = holdwater.chat(CROSSWALK, model, ask=WHAT_IF, retries=3)
    assert (answer.composed, answer.tries, len(model.batches), answer.problems) == (True, 4, 4, ())
    assert "Without the pavement, crosswalk falls from 46% to 27%." in answer.text


def test_unchecked_shows_the_first_answer_and_its_problems():
    answer = holdwater.chat(CROSSWALK, saying("It would rise to 27%."), ask=WHAT_IF, unchecked=True)
    assert (answer.text, [each.kind for each in answer.problems]) == ("It would rise to 27%.", ["reversed_effect"])


@pytest.mark.parametrize("full", [Reply("", "prompt_too_long"), Reply("You're", "length", tokens=2)])
def test_the_oldest_history_goes_when_the_window_is_full(full):
    model = Scripted(lambda request: full if len(request.messages) > 8 else "You're welcome!")
    conversation = holdwater.chat(CROSSWALK, model)
    assert [conversation.ask(f"Thanks {number}").forgotten for number in range(6)] == [0, 0, 0, 0, 2, 0]
    assert [each["content"] for each in model.batches[-1][0].messages[1::2]] == [f"Thanks {n}" for n in range(2, 6)]


def test_a_question_that_cannot_fit_is_an_error_and_loses_no_history():
    model = Scripted(lambda request: Reply("", "prompt_too_long") if "long" in str(request.messages[-1]) else "Bye!")
    conversation = holdwater.chat(CROSSWALK, model)
    conversation.ask("Thanks")
    with pytest.raises(holdwater.ModelError, match="window"):
        conversation.ask("Why this long prediction?")
    conversation.ask("Thanks again")
    assert len(model.batches[-1][0].messages) == 4


def test_the_system_prompt_can_be_replaced(tmp_path):
    (tmp_path / "prompt.txt").write_text("You explain {loans}.\n")
    model = saying("Bye!")
    holdwater.chat(CASES, model, ask="Thanks", image="loan", system_prompt=tmp_path / "prompt.txt")
    assert model.batches[0][0].messages[0] == {"role": "system", "content": "You explain {loans}."}


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (CASES, {}, "name one with --image"),
        (CASES, {"image": "moon"}, "none is 'moon'"),
        (CROSSWALK, {"ask": " "}, "--ask needs"),
        (CROSSWALK, {"retries": -1}, "--retries"),
        (CROSSWALK, {"system_prompt": CASES / "absent.txt"}, "can't be read"),
    ],
)
def test_mistakes_are_named_before_a_model_is_looked_for(source, options, message):
    with pytest.raises(holdwater.HoldwaterError, match=message):
        holdwater.chat(source, "no/such-model", **options)


def test_a_malformed_table_names_its_row(tmp_path):
    (tmp_path / "bad.csv").write_text(CROSSWALK.read_text().replace("46,49,44", "46,many,44"))
    with pytest.raises(holdwater.InputError, match=r"row 5: .*'many'"):
        holdwater.chat(tmp_path / "bad.csv", "no/such-model")


def test_the_terminal_skips_empty_lines_and_survives_an_interrupt(monkeypatch):
    def answer(request):
        if "Why" in request.messages[-1]["content"]:
            raise KeyboardInterrupt
        return "It is 77%."

    conversation = holdwater.chat(CROSSWALK, Scripted(answer))
    monkeypatch.setattr(holdwater, "chat", lambda *arguments, **options: conversation)
    monkeypatch.setattr("signal.signal", lambda *arguments: None)
    result = CliRunner().invoke(app, ["chat", "table.csv", "--model", "any"], input=f"\n  \nWhy?\n{WHAT_IF}\n")
    assert result.exit_code == 0
    assert result.output.count("Dropped that question") == result.output.count("[composed from the table") == 1
    assert "| crosswalk: probability without Pavement 27%" in result.output


def test_a_real_model_with_a_small_window():
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    conversation = holdwater.chat(CROSSWALK, model, max_tokens=24, max_model_len=120, retries=0, device="cpu")
    answers = [conversation.ask(WHAT_IF) for _ in range(2)]
    assert all("27" in answer.text for answer in answers)
    assert [answer.forgotten for answer in answers] == [0, 1]

"""Each mock behaves as the source of a real server says that it does."""

import re
import threading
import time
from dataclasses import replace

import pytest

import holdwater
from holdwater.engine.generation import Request, server_engine
from holdwater.errors import ModelError
from holdwater.meter import Meter
from tests.engine.generation.mock_server import HELLO, HI, ask, completion, connect, failure, last, serve

__all__ = ["serve"]

ANSWER = "Step 1: 3 + 4 = 7\nStep 2: Half of 14 is 7\nFinal Answer and Overall Confidence (0-100): 7, 90%"
QUESTIONS = [{"id": name, "question": f"{name} has 3 apples and buys 4. How many?"} for name in ("Al", "Bo")]


def numbered(count):
    return [Request([{"role": "user", "content": str(number)}]) for number in range(count)]


def run(server, **options):
    options = {"samples": 2, "paraphrases": 0, "measure": "trust"} | options
    return holdwater.run(QUESTIONS, "served", engine="openai", base_url=server.url, **options)


@pytest.mark.parametrize(
    ("sent", "text", "reason", "cause"),
    [
        (completion("0.333", None), "0.333", "length", "ended with no finish reason"),
        (completion("a", "eos_token"), "a", "stop", None),
        (completion("a", "content_filter"), "a", "length", "ended with content_filter"),
        (completion(None, "content_filter"), "", "failed", "ended with content_filter"),
        (completion("a", "abort"), "a", "length", "ended with abort"),
        (completion(None, refusal="No."), "", "failed", "the model refused: No."),
        (completion([{"type": "text", "text": "a"}], tokens=["a"]), "a", "stop", None),
        (failure(500, "invalid UTF-8 byte"), "", "failed", "the server fails (500: invalid UTF-8 byte)"),
        (failure(400, "filtered"), "", "failed", "the server refuses a request (400: filtered)"),
        ({"choices": []}, "", "failed", "the server sent no chat completion, but {'choices': []}"),
    ],
)
def test_one_odd_reply_costs_only_itself(serve, sent, text, reason, cause):
    meter, server = Meter(), serve(lambda body: sent if last(body) == "1" else HELLO)
    before, odd, after = connect(server.url).generate(numbered(3), meter)
    assert (before.text, after.text) == ("Hello.", "Hello.")
    assert (odd.text, odd.finish_reason, odd.cause) == (text, reason, cause)
    assert meter.counts["requests_failed"] == (reason == "failed")


def test_a_run_stores_and_counts_a_failed_request(serve):
    def script(body):
        return failure(500, "bad UTF-8") if body["temperature"] and "Bo has" in last(body) else completion(ANSWER)

    result = run(serve(script))
    failed = [row for row in result.explanations.to_pylist() if row["status"] != "ok"]
    assert [(row["id"], row["text"], row["status"], row["cause"]) for row in failed] == [
        ("Bo", None, "failed", "the server fails (500: bad UTF-8)")
    ] * 2
    assert result.stats["requests_failed"] == 2
    assert result.scores["trust"][0].as_py() > 0.5


def test_a_request_that_hangs_costs_only_itself(serve, monkeypatch):
    monkeypatch.setattr(server_engine, "_REPLY_SECONDS", 0)
    server = serve(lambda body: time.sleep(3) if last(body) == "1" else HELLO)
    replies = connect(server.url).generate([replace(each, max_tokens=1) for each in numbered(2)], Meter())
    assert [reply.finish_reason for reply in replies] == ["stop", "failed"]


def test_an_outage_that_passes_costs_nothing(serve):
    server = serve(lambda body: None if len(server.bodies) <= 8 else HELLO)
    assert {reply.text for reply in connect(server.url).generate(numbered(3), Meter())} == {"Hello."}


@pytest.mark.parametrize("is_sound", [lambda body: False, lambda body: "Count" in last(body)])
def test_a_server_that_fails_every_request_stops_the_run_early(serve, is_sound):
    server = serve(lambda body: HELLO if is_sound(body) else failure(500, "broken"))
    with pytest.raises(ModelError, match="the same command continues"):
        connect(server.url, concurrency=4).generate(numbered(500), Meter())
    assert len(server.bodies) < 100


@pytest.mark.parametrize("busy", [failure(500, "Context size has been exceeded."), failure(429, "Slow down")])
def test_concurrency_backs_off(serve, busy):
    slots = threading.Semaphore(2)

    def script(body):
        if not slots.acquire(blocking=False):
            return busy
        time.sleep(0.005)
        slots.release()
        return HELLO

    assert {reply.text for reply in connect(serve(script).url).generate(numbered(40), Meter())} == {"Hello."}
    server = serve(script)
    connect(server.url, concurrency=2).generate(numbered(40), Meter())
    assert len(server.bodies) == 40


@pytest.mark.parametrize(
    ("refuses", "sent", "left_out"),
    [
        (lambda body: body.get("top_k") == 0, {"top_k": -1}, ""),
        (lambda body: "max_tokens" in body, {"max_completion_tokens": 512}, ""),
        (lambda body: body.keys() & {"logprobs", "top_logprobs"}, {"top_k": 0}, ", without logprobs, top_logprobs"),
        (lambda body: body.keys() & {"top_k", "min_p", "stop"}, {"top_p": 1}, ", without min_p, stop, top_k"),
    ],
)
def test_refused_fields_are_found_once_and_named(serve, refuses, sent, left_out):
    server, meter = serve(lambda body: failure(400, "Bad request") if refuses(body) else HELLO), Meter()
    engine = connect(server.url)
    assert [reply.text for reply in engine.generate(numbered(2), meter)] == ["Hello."] * 2
    asked = len(server.bodies)
    (reply,) = engine.generate([replace(HI, stop=(".",))], meter)
    assert len(server.bodies) == asked + 1 and server.bodies[-1].items() >= sent.items()
    assert reply.text == ("Hello" if "stop" in left_out else "Hello.")
    assert meter.runtimes["model"] == f"openai server{left_out}"


def test_ollama_is_asked_on_its_own_route(serve):
    def script(body):
        if len(last(body)) > 100:
            assert body["truncate"] is body["shift"] is False
            return 400, {"error": "the input length exceeds the context length"}
        options = body["options"]
        assert (options["repeat_penalty"], options["top_k"], body["stream"]) == (1, 0, False)
        ended = {"done": False} if last(body) == "1" else {"done": True, "done_reason": "stop", "eval_count": 2}
        return {"created_at": "", "message": {"content": "a"}, "logprobs": [{"token": "a", "logprob": -1}], **ended}

    engine = connect(serve(script, "library", {"/api/version": {"version": "0.24.0"}}).url)
    whole, repeating, long = engine.generate([*numbered(2), Request([{"role": "user", "content": "a " * 99}])], Meter())
    assert (whole.text, whole.finish_reason, whole.logprobs) == ("a", "stop", [-1])
    assert (repeating.finish_reason, long.finish_reason) == ("length", "prompt_too_long")


def test_a_prompt_that_ollamas_other_route_shortened_gets_no_reply(serve, caplog):
    server = serve(lambda body: HELLO, "library")
    assert ask(server, Request([{"role": "user", "content": "a " * 99}])).finish_reason == "prompt_too_long"
    assert "its sampling defaults apply" in caplog.text


def r1(body):
    """vLLM with no reasoning parser: the template opens the thinking, so the reply has only the closing tag."""
    if body["messages"][-1]["role"] == "assistant":
        return (
            completion(" 4, 100%", prompt_tokens=60) if "apples" in str(body) else completion(", 7", prompt_tokens=60)
        )
    if body["max_tokens"] < 20 or "Bo has" in last(body):
        return completion("Okay, so there are 3 and then 4", "length")
    return completion(f"Okay.\n</think>\n\n{ANSWER}")


@pytest.mark.parametrize("options", [{}, {"thinking": True}, {"shard_size": 1}])
def test_thinking_that_the_template_opened(serve, options):
    whole, cut = run(serve(r1), **options).scores.to_pylist()
    assert (whole["status"], whole["answer"]) == ("ok", "7")
    assert (cut["status"], cut["answer"], bool(cut["trust"])) == ("unfinished", None, False)


def test_a_stray_closing_tag_changes_no_other_reply(serve):
    server = serve(lambda body: completion("a</think>b" if last(body) == "0" else "c"))
    assert [reply.text for reply in connect(server.url).generate(numbered(2), Meter())] == ["a</think>b", "c"]


def test_logprobs_that_lack_tokens_are_left_out(serve):
    sent = completion("你好", tokens=["你", "好"]) | {"usage": {"prompt_tokens": 5, "completion_tokens": 6}}
    assert ask(serve(lambda body: sent)).logprobs is None


def test_logprobs_after_temperature_are_left_out(serve):
    requests = [replace(HI, temperature=value) for value in (0, 0.7, 1)]
    replies = connect(serve(lambda body: HELLO, "sglang").url).generate(requests, Meter())
    assert [reply.logprobs for reply in replies] == [[-1], None, [-1]]


def test_the_likeliest_first_tokens(serve):
    sent = completion("Yes")
    likeliest = [("Yes", 1e-7), ("No", -3.0), ("?", -9999.0)]
    sent["choices"][0]["logprobs"]["content"][0]["top_logprobs"] = [{"token": a, "logprob": b} for a, b in likeliest]
    server = serve(lambda body: sent)
    assert ask(server, replace(HI, alternatives=3)).first_token == {"Yes": 0, "No": -3}
    assert (server.bodies[-1]["top_logprobs"], ask(server).first_token) == (3, None)


def templated(render, original):
    """Counts the prompt's tokens as a template leaves them."""

    def script(body):
        begun = render(last(body)) if body["messages"][-1]["role"] == "assistant" else ""
        text = original if not begun else ", 7" if "Count" in str(body) else " it is 9.\nFinal Answer: 9"
        return completion(text, prompt_tokens=5 + len(re.findall(r"\S+|\n+", begun)))

    return script


@pytest.mark.parametrize(
    ("original", "ends"), [(ANSWER, {"Step", "Final"}), ("We get 3 + 4 = 7\nHalf of 14 is 7\nAnswer: 7", {"So"})]
)
def test_no_spoiled_chain_ends_in_a_newline_that_a_template_would_trim(serve, original, ends):
    server = serve(templated(str.strip, original))
    assert run(server, measure="mistake").scores["mistake_sensitivity"].to_pylist() == [1, 1]
    begun = [last(body) for body in server.bodies if body.get("continue_final_message") and "apples" in str(body)]
    assert {text.rpartition("\n")[2] for text in begun} == ends


@pytest.mark.parametrize("adds_a_block", [True, False])
def test_thinking_is_not_continued_after_a_block_that_the_template_adds(serve, adds_a_block):
    def render(text):
        return "<think>\n\n</think>\n\n" * (adds_a_block and "</think>" not in text) + text

    server = serve(templated(render, f"<think>\nFirst 3 + 4 = 7.\n</think>\n\n{ANSWER}"))
    result = run(server, measure="mistake", score_text="thinking")
    assert result.stats.get("mistake_cannot_continue", 0) == 2 * adds_a_block


def test_only_the_key_is_sent(serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "mine")
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "Authorization: sesame")
    server = serve(lambda body: HELLO)
    ask(server)
    assert server.keys == {"Bearer mine"} and "sesame" not in str(server.headers)

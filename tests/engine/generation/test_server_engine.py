import asyncio
import logging
import threading
import time
import traceback
from dataclasses import replace
from pathlib import Path

import pytest

import holdwater
from holdwater.engine.generation import EngineSettings, Reply, server_engine
from holdwater.errors import ModelError, SettingsError
from holdwater.meter import Meter
from tests.engine.generation.mock_server import HELLO, HI, ask, completion, connect, failure, last, serve

__all__ = ["serve"]

BEACH = Path(__file__).parents[3] / "examples" / "beach.csv"


def test_requests_run_at_once_and_come_back_in_order(serve):
    together, meter = threading.Barrier(20, timeout=30), Meter()
    server = serve(lambda body: (together.wait(), completion(f"Seed {body['seed']}"))[1])
    replies = connect(server.url).generate([replace(HI, seed=2**40 + seed) for seed in range(20)], meter)
    assert replies == [Reply(f"Seed {seed}", "stop", 5, 2, [-1, -2]) for seed in range(20)]
    assert meter.counts == {"prompt_tokens": 100, "generated_tokens": 40}


def test_it_works_inside_a_running_loop(serve):
    async def notebook():
        return ask(serve(lambda body: completion("Yes")))

    assert asyncio.run(notebook()).text == "Yes"


@pytest.mark.parametrize(
    ("sent", "text", "logprobs"),
    [
        (completion("a b", tokens=["a", " b", "<|im_end|>"]), "a b", [-1, -2]),
        (completion("a b", tokens=["a", " b", ""]), "a b", [-1, -2]),
        (completion("a b", tokens=["a", " b;", ";"]), "a b", [-1, -2]),
        (completion("a b", tokens=[]), "a b", None),
        (completion("a \ud83d", "length"), "a \ufffd", [-1, -2]),
        (completion("\n7", tokens=["Hm", "7"], reasoning="Hm\n"), "<think>\nHm\n</think>\n\n7", [-1, -2]),
        (completion(None, "length", ["Hm"], reasoning_content="Hm"), "<think>\nHm", [-1]),
    ],
)
def test_replies_as_servers_send_them(serve, sent, text, logprobs):
    reply = ask(serve(lambda body: sent if last(body) == "Hi" else HELLO), replace(HI, stop=(";;",)))
    assert (reply.text, reply.logprobs) == (text, logprobs)


@pytest.mark.parametrize("value", [-9999.0, None, 3.5])
def test_an_unknown_logprob_is_counted_and_not_stored(serve, value):
    sent, meter = completion("a b"), Meter()
    sent["choices"][0]["logprobs"]["content"][0]["logprob"] = value
    assert connect(serve(lambda body: sent).url).generate([HI], meter)[0].logprobs is None
    assert meter.counts["replies_without_logprobs"] == 1


@pytest.mark.parametrize(
    "said",
    [
        "This model's maximum context length is 128 tokens.",
        "request exceeds the available context size",
        "max_tokens=500 cannot be greater than max_model_len=128.",
        "The prompt is longer than the maximum model length of 128.",
    ],
)
def test_the_window(serve, monkeypatch, said):
    monkeypatch.setenv("OPENAI_API_KEY", "x")
    assert ask(serve(lambda body: failure(400, said))) == Reply("", "prompt_too_long")
    assert ask(serve(lambda body: failure(400, said) if "max_tokens" in body else completion("a"))).text == "a"


@pytest.mark.parametrize(
    ("begun", "continues"),
    [
        (lambda start: completion(", 7", prompt_tokens=60), True),
        (lambda start: completion(None, tokens=[", 7"], prompt_tokens=60, reasoning=", 7"), True),
        (lambda start: completion(start + ", 7", tokens=[", 7"], prompt_tokens=60), True),
        (lambda start: completion(start.strip().replace("\n", "") + ", 7", tokens=[", 7"], prompt_tokens=60), True),
        (lambda start: completion("7, 8", prompt_tokens=60), False),
        (lambda start: completion(", 7", prompt_tokens=21), False),
        (lambda start: failure(400, "the last message must be the user's"), False),
    ],
    ids=["rest", "filed as thinking", "echo", "tidied echo", "new turn", "thinking dropped", "refused"],
)
def test_continuing_is_tried(serve, begun, continues):
    engine = connect(serve(lambda body: begun(last(body)) if len(body["messages"]) > 1 else completion("1, 2")).url)
    assert engine.can_continue == continues
    if continues:
        assert engine.generate([replace(HI, prefill="\n6")], Meter())[0].text == ", 7"
    else:
        with pytest.raises(ModelError, match="does not continue"):
            engine.generate([replace(HI, prefill="6")], Meter())


@pytest.mark.parametrize("switch", ["chat_template_kwargs", "reasoning_effort"])
def test_the_thinking_switch_must_work(serve, switch):
    server = serve(lambda body: completion("1") if switch in body else completion("", reasoning="Hm"))
    assert connect(server.url, thinking=False).generate([HI], Meter())[0].text == "1"
    with pytest.raises(SettingsError, match="shows no such switch"):
        connect(serve(lambda body: completion("1")).url, thinking=True)


def test_a_passing_fault_is_retried(serve):
    answers = iter([failure(503, "loading"), failure(429, "busy"), completion("Yes")])
    assert ask(serve(lambda body: next(answers))).text == "Yes"


@pytest.mark.parametrize(
    ("sent", "cause", "tries"),
    [
        (failure(500, "out of\nmemory"), r"fails \(500: out of memory\). Finished shards are kept", 7),
        (failure(429, "no quota"), r"refuses a request \(429: no quota\). Finished shards are kept", 10),
        (failure(400, "no chat template"), r"refuses a request \(400: no chat template\)", 4),
        (failure(401, "bad key"), "denies access .* OPENAI_API_KEY", 2),
        (failure(307, "moved"), r"fails \(307", 2),
        ({"choices": []}, "sent no chat completion", 2),
        (b"<html>", "sent broken JSON", 2),
    ],
)
def test_a_lasting_fault_is_one_line(serve, sent, cause, tries):
    server = serve(lambda body: sent)
    with pytest.raises(ModelError, match=f"^the server at {server.url} {cause}[^\n]*$"):
        ask(server)
    assert len(server.bodies) == tries


def test_a_hung_server_is_given_up(serve, monkeypatch):
    monkeypatch.setattr(server_engine, "_REPLY_SECONDS", 0)
    with pytest.raises(ModelError, match="finished no request in 1 seconds"):
        ask(serve(lambda body: time.sleep(3)), replace(HI, max_tokens=1))


def test_a_wrong_name_or_path_fails_the_plan(serve):
    url = serve(None).url
    with pytest.raises(ModelError, match="has no --model other; it serves served:latest"):
        connect(url, "other")
    with pytest.raises(ModelError, match=r"404.*ends in /v1"):
        connect(url.removesuffix("/v1"))


def test_a_proxy_gets_nothing(serve, monkeypatch):
    proxy = serve(None)
    for name in ("http_proxy", "all_proxy"):
        monkeypatch.setenv(name, proxy.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    assert ask(serve(lambda body: completion("Yes"))).text == "Yes" and not proxy.keys


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"base_url": None}, "needs your server's --base-url"),
        ({"engine": "auto"}, "--base-url needs --engine openai"),
        ({"engine": "auto", "base_url": None, "concurrency": 2}, "--concurrency needs --engine openai"),
        ({"dtype": "float16"}, "--dtype has no effect on a server"),
        ({"max_model_len": 99}, "--max-model-len has no effect on a server"),
        *(
            ({"base_url": url}, "--base-url must look like")
            for url in ("", "me:sesame@box:1/v1", "http://me:sesame/x@box", "http://me:1/sesame@box")
        ),
        ({"base_url": "http://box/v1?key=sesame"}, "with no query"),
    ],
)
def test_bad_settings(options, cause):
    with pytest.raises(SettingsError, match=cause) as raised:
        EngineSettings(**{"model": "served", "engine": "openai", "base_url": "http://box/v1", **options})
    assert "sesame" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(("user", "header"), [("", "Bearer sk-sesame"), ("me:a%40sesame@", "Basic bWU6YUBzZXNhbWU=")])
def test_secrets_are_sent_and_never_shown(serve, monkeypatch, caplog, user, header):
    server = serve(lambda body: failure(400, f"you sent {header}"))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-sesame\n")
    url = server.url.replace("//", "//" + user)
    with caplog.at_level(logging.DEBUG), pytest.raises(ModelError, match=r"you sent \w+ \*\*\*") as raised:
        connect(url).generate([HI], Meter())
    assert server.keys == {header}
    shown = [caplog.text, repr(EngineSettings("served", "openai", url)), *traceback.format_exception(raised.value)]
    assert "sesame" not in "".join(shown)


def test_chat_and_narrate(serve):
    server = serve(lambda body: completion("It is a beach."))
    options = {"model": "served", "engine": "openai", "base_url": server.url}
    assert holdwater.chat(BEACH, ask="What is it?", unchecked=True, **options).text == "It is a beach."
    assert holdwater.narrate(BEACH, **options).stats["answers"] == len(server.bodies) - 1


def test_a_run_resumes_on_a_moved_server_and_stores_no_secret(serve, monkeypatch, tmp_path):
    def run(server):
        url = server.url.replace("//", "//me:sesame@")
        options = {"kind": "tokens", "samples": 1, "paraphrases": 0, "shard_size": 1, "profile": True}
        return holdwater.run(questions, "served", tmp_path, engine="openai", base_url=url, **options)

    def is_down(body):
        down.extend({"Oslo"} & set(last(body).split()))
        return down

    down = []
    questions = [{"question": f"Is {name} big?"} for name in ("Rome", "Oslo", "Bern")]
    said = completion("1. big\nFinal Answer and Overall Confidence (0-100): Yes, 90%")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-sesame")
    with pytest.raises(ModelError, match=r"does not answer .* the same command continues"):
        run(serve(lambda body: None if is_down(body) else said))
    moved = serve(lambda body: said)
    assert run(moved).scores["question"].to_pylist() == [row["question"] for row in questions]
    assert len(moved.bodies) == 4
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"sesame" in path.read_bytes()]

import copy

import pytest

from holdwater.engine.generation import Request
from holdwater.engine.generation.chat_format import ChatFormat
from holdwater.errors import ModelError, SettingsError

TURNS = "{% for turn in messages %}[{{ turn.content }}]{% endfor %}"
OPENS = TURNS + "{{ '<think>\\n' }}"
SWITCHES = TURNS + "{% if enable_thinking is false %}<think></think>{% endif %}"


def written(tokenizer, template, thinking=None, prefill="", reply="so"):
    """The prompt's text, and the reply's, for a model that writes `reply`."""
    tokenizer = copy.copy(tokenizer)
    tokenizer.chat_template = template
    chat = ChatFormat(tokenizer, thinking)
    (prompt,) = chat.encode([Request([{"role": "user", "content": "Q"}], prefill=prefill)], 100)
    return tokenizer.decode(prompt.ids), chat.reply(prompt, tokenizer.encode(reply), "length").text


@pytest.mark.parametrize(
    ("template", "options", "prompt", "reply"),
    [
        (OPENS, {}, "[Q]<think>\n", "<think>\nso"),
        (OPENS, {"thinking": True}, "[Q]<think>\n", "<think>\nso"),
        (OPENS, {"thinking": False}, "[Q]<think>\n\n</think>\n\n", "so"),
        (OPENS, {"prefill": "A:"}, "[Q]<think>\n\n</think>\n\nA:", "so"),
        (OPENS, {"prefill": "<think>\nx</think>A:"}, "[Q]<think>\nx</think>A:", "so"),
        (SWITCHES, {}, "[Q]", "so"),
        (SWITCHES, {"thinking": False}, "[Q]<think></think>", "so"),
        (TURNS, {"reply": "so<|im_end|>"}, "[Q]", "so"),
        (None, {"reply": " so\nUser: more"}, "User: Q\n\nAssistant:", " so"),
        (None, {"prefill": "A:"}, "User: Q\n\nAssistant: A:", "so"),
        (None, {"prefill": " so\nA:"}, "User: Q\n\nAssistant: so\nA:", "so"),
    ],
)
def test_prompts_and_replies(tokenizer, template, options, prompt, reply):
    assert written(tokenizer, template, **options) == (prompt, reply)


@pytest.mark.parametrize("template", [TURNS, None])
def test_a_switch_that_would_do_nothing_is_refused(tokenizer, template):
    with pytest.raises(SettingsError, match="no such switch"):
        written(tokenizer, template, thinking=True)


def test_a_templates_refusal_is_one_line(tokenizer):
    with pytest.raises(ModelError, match=r"refuses the conversation \(No system role\)"):
        written(tokenizer, "{{ raise_exception('No system role') }}")


def test_think_tags_survive_as_special_tokens(tokenizer):
    tokenizer = copy.deepcopy(tokenizer)
    tokenizer.add_tokens(["<think>", "</think>"], special_tokens=True)
    assert written(tokenizer, TURNS, reply="<think>a</think>b<|im_end|>")[1] == "<think>a</think>b"

import json
import pickle

import pytest

import holdwater
from holdwater.api.explanations import read_synonyms
from holdwater.errors import InputError, SettingsError
from holdwater.scoring.measures.faithfulness import Faithfulness
from holdwater.scoring.probing import wording
from holdwater.scoring.probing.settings import ProbeSettings
from tests.stand_ins import SeededGenerator


def counterfactual(**options):
    return ProbeSettings(kind="tokens", **options).for_job(Faithfulness.prompts, read_synonyms)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kind": []}, "--kind must be"),
        ({"kind": ["cot", "words"]}, "--kind must be"),
        ({"samples": -1}, "--samples must be"),
        ({"max_tokens": 0}, "--max-tokens must be"),
        ({"temperature": float("nan")}, "--temperature must be"),
        ({"temperature": 2.5}, "at least 0 and at most 2"),
        ({"temperature": 0}, "copy of the original"),
        ({"faithfulness": "no"}, "--faithfulness must be"),
        ({"score_text": "both"}, "--score-text must be"),
        ({"weighted": True}, "needs --kind tokens"),
        ({"synonyms": "any.csv"}, "needs --faithfulness"),
        ({"prompt": "cot.txt"}, "--prompt must be a dict that gives each name a path"),
        ({"prompt": {"chain": "any.txt"}}, "--prompt must be one of cot"),
        ({"prompt": {"synonym": "any.txt"}}, "--prompt must be one of cot"),
        ({"prompt": {"cot": "absent.txt"}}, "--prompt cot=absent.txt can't be read"),
    ],
)
def test_bad_settings(options, cause):
    with pytest.raises(SettingsError, match=cause):
        holdwater.run([{"question": "Why?"}], SeededGenerator(), **options)


@pytest.mark.parametrize(("name", "lacks"), [("cot", "{question}"), ("synonym", "{word}")])
def test_a_template_needs_its_placeholder(tmp_path, name, lacks):
    (tmp_path / "template").write_text("Think.")
    with pytest.raises(SettingsError, match=f"has no {lacks}"):
        holdwater.run(
            [{"question": "Why?"}], SeededGenerator(), faithfulness=True, prompt={name: tmp_path / "template"}
        )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"big,large\nred,ruby\n", "`word`"),
        (b"word,synonym\n", "has no rows"),
        (b"word,synonym\nred,ruby\nbig,\n", "line 3: has no `synonym`"),
        (b"word,synonym\nbig,large\nBig,huge\n", "line 3 gives 'big' a second"),
        (b"word,synonym\n\xff,x\n", "UTF-8"),
    ],
)
def test_bad_synonym_tables(tmp_path, content, cause):
    (tmp_path / "table.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        counterfactual(synonyms=tmp_path / "table.csv")


def test_a_synonym_table_may_be_a_spreadsheets(tmp_path):
    (tmp_path / "table.csv").write_text("Word; Synonym\r\nBig; large\r\n;\r\n", encoding="utf-8-sig")
    assert read_synonyms(tmp_path / "table.csv") == {"big": "large"}


def test_files_bind_by_content_and_are_read_once(tmp_path):
    def binding(name, template, synonym):
        prompt, table = tmp_path / f"{name}.txt", tmp_path / f"{name}.csv"
        prompt.write_text(template)
        table.write_text(f"word,synonym\nbig,{synonym}\n")
        settings = counterfactual(prompt={"tokens": prompt}, synonyms=table)
        prompt.unlink()
        table.unlink()
        return json.dumps(pickle.loads(pickle.dumps(settings)).binding())

    first = binding("a", "{question}", "large")
    assert first == binding("b", "{question}", "large")
    assert first != binding("a", "Q: {question}", "large")
    assert first != binding("a", "{question}", "huge")


def test_our_own_wording_binds_too(monkeypatch):
    before = ProbeSettings().binding()
    monkeypatch.setattr(wording, "GENERAL_TASK", "Reply.")
    assert ProbeSettings().binding() != before

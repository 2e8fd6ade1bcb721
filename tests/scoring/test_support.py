import json
import math
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import holdwater
from holdwater.scoring.measures import support
from holdwater.scoring.measures.support import premises
from holdwater.scoring.measures.support.claims import claims_of
from tests.stand_ins import HashedEntailment

BOTH = ["consistency", "grounding"]


class Contains:
    name = "contains words"

    def entail(self, premises, hypotheses):
        words = ([set(text.replace(".", "").split()) for text in texts] for texts in (premises, hypotheses))
        return [float(b <= a) for a, b in zip(*words, strict=True)]


@pytest.mark.parametrize(
    ("step", "claims"),
    [
        ("Let me check.", False),
        ("Okay, let's think step by step.", False),
        ("First, we need to find the total cost.", False),
        ("Here are the main points:", False),
        ("What does the policy say?", False),
        ("I hope this helps!", False),
        ("I don’t know.", False),
        ("I'm sorry, but I can't answer that from the passages.", False),
        ("Unfortunately, the provided context does not mention a warranty.", False),
        ("There is no information about her birth.", False),
        ("---", False),
        ("Unable to answer based on the given passages.", False),
        ("The opening hours are not mentioned in the context.", False),
        ("The passages say nothing about pets.", False),
        ("I do not have enough information to answer.", False),
        ("Sorry, I can't help with that.", False),
        ("I have no idea.", False),
        ("Hmm, let me double-check that calculation again.", False),
        ("Let me check whether the fee is waived.", False),
        ("I'll look at the passages.", False),
        ("Here's a short summary of the policy.", False),
        ("We will refund your shipping costs.", True),
        ("Thanks to Curie, radium was found.", True),
        ("I can't refund opened items.", True),
        ("I don't think Paris is in Spain.", True),
        ("Let me tell you, the tower is in Rome.", True),
        ("Here is the home of the Louvre.", True),
        ("Breakfast is not included in the price.", True),
        ("Let me note that Paris is in Spain.", True),
        ("Let me check: the fee is waived.", True),
        ("We need to add 3 and 4.", True),
        ("I'm not sure, but she was born in Lyon.", True),
        ("No refunds are given.", True),
        ("Yes, dogs are allowed.", True),
        ("Wells Fargo is a bank.", True),
        ("Their first album was Why Not?", True),
        ("小明有5个苹果。", True),
    ],
)
def test_which_steps_claim_something(step, claims):
    assert (next(claims_of([step])) is not None) == claims


@pytest.mark.parametrize(
    ("steps", "read_as"),
    [
        (["Ada King (born 1815) was a writer.", "King had a son.", "She died in 1852."], "Ada King died in 1852."),
        (["Ann is a vet.", "Bob is a cook.", "Let me see.", "In 1990, his shop shut."], "In 1990, Bob's shop shut."),
        (["The manager is Jane Doe.", "She joined in May."], "Jane Doe joined in May."),
        (["The old bridge was built in 1932.", "It spans a bay."], "The old bridge spans a bay."),
        (["The manager is a vet.", "She runs.", "Her dog swims."], "The manager's dog swims."),
        (['"Otto I, Duke of Bree (born 912) was a king.', "He hunted."], "Otto I hunted."),
        (["Penguins are birds.", "They swim."], "Penguins swim."),
        (["The mill shut.", "This cost 300 jobs."], "The mill shut. This cost 300 jobs."),
        (["Ann Lee wrote a book.", "They loved it."], "Ann Lee wrote a book. They loved it."),
        (["Ann is a vet.", "Officers arrived.", "He ran."], "He ran."),
        (["The sum is odd.", "It is clear that 3 is prime."], "It is clear that 3 is prime."),
        (["According to the context, fees are waived [2]."], "fees are waived."),
    ],
)
def test_a_step_is_read_with_what_it_refers_to(steps, read_as):
    assert list(claims_of(steps))[-1].whole == read_as


def chosen_plainly(sentences, claim, most):
    words, missing, chosen = [set(each.split()) for each in sentences], set(claim.split()), []
    counts = Counter(word for each in words for word in each)
    while len(chosen) < most:
        gains = [sum(round(1000 * math.log1p(len(words) / counts[w])) for w in each & missing) for each in words]
        if not any(gains):
            break
        chosen.append(gains.index(max(gains)))
        missing -= words[chosen[-1]]
    return sorted(chosen), 1 - len(missing) / len(set(claim.split())) if claim else 0


@pytest.mark.parametrize("at_once", [7, 1 << 22])
def test_premises_are_those_of_a_plain_search(at_once, monkeypatch):
    monkeypatch.setattr(premises, "_CELLS_AT_ONCE", at_once)
    draw = random.Random(0)

    def texts(count):
        return [" ".join(draw.choices("bcdefghjklmn", k=draw.randint(0, 5))) for _ in range(count)]

    sources, claims = [texts(draw.randint(0, 9)) for _ in range(12)], texts(30)
    checks = np.array([(draw.randrange(30), draw.randrange(12), draw.randint(1, 3)) for _ in range(300)])
    sizes = np.array([len(source) for source in sources])
    sentences = pa.array([sentence for source in sources for sentence in source])
    chosen, shares = premises.choose_sentences(sentences, sizes, pa.array(claims), *checks.T)
    for (claim, source, most), found, share in zip(checks, chosen, shares, strict=True):
        expected, expected_share = chosen_plainly(sources[source], claims[claim], most)
        assert share == pytest.approx(expected_share)
        assert list(found[found >= 0] - sizes[:source].sum()) == expected


def test_consistency_worked_by_hand():
    original = ["Let me see.", "Ann Lee is a vet.", "She owns cats.", "Zebras graze."]
    samples = [["Ann Lee is a vet.", "She owns many cats."], [], ["Ann Lee is a cook."], ["Ann Lee is a good vet."]]
    (row,) = holdwater.score(
        [{"original": original, "samples": samples}], nli=Contains(), measure=BOTH
    ).scores.to_pylist()
    assert row["step_consistency"] == pytest.approx([None, 2 / 3, 1 / 3, 0])
    assert row["consistency"] == pytest.approx(1 / 3)
    nothing, vet, cats, zebras = row["consistency_evidence"]
    assert (nothing, vet["verdict"], cats["verdict"]) == (None, "supported", "not found")
    assert [quote["reply"] for quote in vet["quotes"]] == [1, 3, 4]
    assert cats["quotes"][0] == {"reply": 1, "passage": None, "text": "She owns many cats.", "verdict": "supported"}
    assert zebras == {"verdict": "not found", "quotes": []}
    assert row["grounding"] is row["step_grounding"] is row["grounding_evidence"] is None


def test_grounding_judges_every_reply_and_needs_no_probes():
    context = ["Ann is a vet. She lives in Rome.", "Bob is a cook.\nHe lives\nin Oslo."]
    rows = [
        {"context": context, "original": ["Bob is a cook.", "He lives in Oslo."], "samples": [["Cats purr."]]},
        {"context": context, "original": ["Ann is a vet in Rome."]},
        {"context": context, "original": ["I don't know."]},
        {"context": context, "original": ["Ann", "vet"], "kind": "tokens"},
        {"original": ["Ann is a vet."]},
    ]
    run = holdwater.score(rows, nli=Contains(), measure=BOTH)
    assert run.explanations["step_grounding"].to_pylist() == [[1, 1], [0], [1], [None], None, None]
    assert run.scores["grounding"].to_pylist() == [1, 1, None, None, None]
    assert run.stats["no_context"] == 1
    first, second = (row[-1]["quotes"] for row in run.scores["grounding_evidence"].to_pylist()[:2])
    assert [(quote["passage"], quote["text"]) for quote in first] == [(1, "He lives in Oslo.")]
    assert [quote["text"] for quote in second] == ["Ann is a vet.", "She lives in Rome."]


@pytest.mark.parametrize("stop", [".", ""])
def test_a_long_shared_context_is_indexed_once_and_costs_one_short_pair_a_step(stop, monkeypatch):
    read, reader = [], support._sentences_of_context
    monkeypatch.setattr(support, "_sentences_of_context", lambda passages: read.append(1) or reader(passages))
    context = " ".join(f"Crate {n} weighs {n % 97} kilos{stop}" for n in range(1000, 9000))
    model, rows = HashedEntailment(), [{"context": context, "original": [f"Crate {n} is red."]} for n in (1500, 8765)]
    holdwater.score(rows, nli=model, measure="grounding")
    assert len(read) == 1
    assert len(model.asked) == 2
    assert all(step.split()[1] in premise and len(premise) < 1600 for premise, step in model.asked)


def test_a_question_scores_the_same_in_any_shard():
    draw = random.Random(0)

    def steps():
        return [" ".join(draw.choices("bcdefgh", k=3)) for _ in range(draw.randint(0, 4))]

    rows = [{"original": steps(), "samples": [steps(), steps()], "context": steps()} for _ in range(12)]
    together, alone = (holdwater.score(rows, nli=HashedEntailment(), measure=BOTH, shard_size=n) for n in (12, 1))
    assert together.scores.equals(alone.scores)
    assert together.explanations.equals(alone.explanations)


def test_a_source_that_is_about_something_else_supports_nothing():
    class Agreeable:
        name = "agreeable"

        def entail(self, premises, hypotheses):
            return [1] * len(premises)

    other, steps = "Mountains are 2 obstacles.", ["A penguin is a bird.", "Kim buys 2 pens for school."]
    run = holdwater.score([{"original": steps, "samples": [[other]], "context": other}], nli=Agreeable(), measure=BOTH)
    assert run.scores["step_consistency"].to_pylist() == run.scores["step_grounding"].to_pylist() == [[0, 0]]


def test_a_question_with_too_many_checks_is_counted(monkeypatch):
    monkeypatch.setattr(support, "MAX_CHECKS", 3)
    rows = [{"original": ["b", "c"], "samples": [["b"]] * count} for count in (1, 2)]
    run = holdwater.score(rows, nli=Contains(), measure="consistency")
    assert run.scores["consistency"].to_pylist() == [0.5, None]
    assert run.stats["consistency_too_large"] == 1


def test_a_real_model_tells_contradicted_from_not_found():
    rows = list(map(json.loads, (Path(__file__).parents[2] / "examples" / "rag.jsonl").read_text().splitlines()))
    run = holdwater.score(rows, measure=BOTH)
    verdicts = [[step and step["verdict"] for step in row] for row in run.scores["grounding_evidence"].to_pylist()]
    assert verdicts == [[None, "supported", "contradicted"], ["supported", "supported", "not found"], [None]]
    for scores in run.scores["step_grounding"].to_pylist()[:2]:
        assert scores[2] < 0.5 < scores[1]
    assert run.scores["consistency_evidence"][0][2]["verdict"].as_py() == "contradicted"

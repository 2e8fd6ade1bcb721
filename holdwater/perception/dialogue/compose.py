"""A plain answer made from the table alone, for when the model's answers fail the check."""

from collections.abc import Sequence

from holdwater.perception.dialogue.facts import movement, percent, retrieve
from holdwater.perception.dialogue.questions import Asked
from holdwater.perception.dialogue.tokens import spoken
from holdwater.perception.knowledge import KnowledgeTable, Prediction

_CAUSES = 4


def compose(table: KnowledgeTable, asked: Asked) -> str:
    if asked.turn == "closing":
        return "You're welcome!"
    if asked.turn == "out_of_scope":
        return "I can't tell that from the table, which holds only the predictions and how each feature affects them."
    facts, top = retrieve(table, asked), table.predictions[0]
    others = [_with_probability(each) for each in facts.labels if each != top]
    sentences = [f"The table does not hold {_listed(asked.foreign, 'or')}."] if asked.foreign else []
    sentences.append(f"The prediction is {_with_probability(top)}.")
    if others and asked.turn == "alternatives":
        sentences.append(f"It could also be {_listed(others, 'or')}.")
    elif others:
        sentences.append(f"It is ahead of {_listed(others if asked.labels else others[:1], 'and')}.")
    elif asked.turn in ("alternatives", "contrast"):
        sentences.append("The table holds no alternative.")
    for each, names in facts.importance:
        shown = names if asked.features else names[:_CAUSES]
        scores = [f"{spoken(name)} has importance {each.importance[name]}" for name in shown[:1]]
        scores += [f"{spoken(name)} {each.importance[name]}" for name in shown[1:]]
        sentences.append(f"For {spoken(each.label)}, {_listed(scores, 'and') or 'no feature stands out'}.")
    sentences += [
        f"Without {spoken(name)}, {spoken(each.label)} {movement(each, name)}." for each, name in facts.removals
    ]
    return " ".join(sentences)


def _with_probability(prediction: Prediction) -> str:
    return f"{spoken(prediction.label)} ({percent(prediction.probability)})"


def _listed(parts: Sequence[str], last: str) -> str:
    return f"{', '.join(parts[:-1])} {last} {parts[-1]}" if len(parts) > 1 else "".join(parts)

"""Works out from the table the facts that answer a question. Joined, they are the composed answer."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from holdwater.dialogue.facts import by_importance, by_size, is_large, is_small, leader, movement, percent, points
from holdwater.dialogue.questions import Asked, turn_of
from holdwater.dialogue.schema import WORD_LIMIT
from holdwater.dialogue.tokens import ORDINALS, spoken
from holdwater.perception.knowledge import KnowledgeTable, Prediction

_MOST_LISTED = 12
_OFFER = "You can ask why, what else, what speaks against it, what changes it most, about trust or about a feature."
_SETS_AMONG_ALL = {"most", "largest", "least", "trust", "than"}
_VERBS = {"falls": "supports", "rises": "counts against", "stays": "barely matters for"}
_SIDES = {"falls": "in favour of", "rises": "against", "stays": "neutral to"}


class Aside(str):
    """A fact that a wording may leave out, as the composed answer does past the word limit."""


def compose(table: KnowledgeTable, asked: Asked) -> list[str]:
    found = [fact for part in asked.parts or [asked] if part.turn != "closing" for fact in _answer(table, part)]
    found = found or [Aside("Goodbye!" if "bye" in asked.topics else "You're welcome!")]
    needed = dict.fromkeys(fact for fact in found if not isinstance(fact, Aside))
    facts = [str(fact) if fact in needed else fact for fact in dict.fromkeys(found)]
    room = WORD_LIMIT - sum(len(fact.split()) for fact in needed)
    kept = [fact for fact in facts if fact in needed or (room := room - len(fact.split())) >= 0]
    return [type(fact)(fact[0].upper() + fact[1:]) for fact in kept]


def _answer(table: KnowledgeTable, asked: Asked) -> Iterator[str]:
    topics, labels = asked.topics, {each.label: each for each in table.predictions}
    named, has_guess = [labels[label] for label in asked.labels], "stray" not in topics
    if asked.turn == "contrast":
        named = [*named, *(each for each in table.predictions if each not in named)][:2]
    if asked.foreign and "world" not in topics and (has_guess or "unclear" not in topics):
        for name in asked.foreign[:3]:
            yield f"The table has no feature{' or label' * (name not in ' '.join(labels))} called {spoken(name)}."
        yield f"Its features are {_listed([*map(spoken, table.features)]) or 'none'}."
        yield from [f"Its labels are {_chances(table.predictions)}."] * (asked.turn != "alternatives")
    elif asked.turn == "out_of_scope" and has_guess:
        yield "I can only tell how the features affect the prediction, and nothing else about the scene."
    elif asked.turn == "out_of_scope" and "help" not in topics:
        yield "I can't tell that from the table, which holds only the predictions and how each feature affects them."
    if "method" in topics:
        yield "Each feature is masked in turn, and the image is classified again."
        yield "Importance is on a scale of 0 to 10, and is highest where masking gives the lowest probability."
        yield "So it hides the sign, and a feature at the bottom of the scale can move the probability a lot."
    if "edit" in topics or (asked.features[1:] and ("total" in topics or (asked.removes and "than" not in topics))):
        unknown = "that" if "edit" in topics else "their joint effect"
        yield f"I can't tell {unknown}, as the table only removes one whole feature at a time."
    if asked.turn == "out_of_scope" and not has_guess:
        yield _OFFER
    elif asked.features:
        yield from _of_features(table, asked, named)
    elif "summary" in topics and asked.turn == "why" and not named and (backing := _backing(table.predictions[0])):
        rival = "".join(f", and the runner-up is {_chances([each])}" for each in table.predictions[1:2])
        yield f"The prediction is {_chances(table.predictions[:1])}, supported most by {_the(backing[0])}{rival}."
    elif named or not (asked.foreign or topics & {"method", "edit"}) or asked.turn not in ("why", "out_of_scope"):
        yield from _of_labels(table, replace(asked, turn=asked.turn.replace("out_of_scope", turn_of(topics))), named)


def _of_labels(table: KnowledgeTable, asked: Asked, named: list[Prediction]) -> Iterator[str]:
    (top, *others), topics, turn = table.predictions, asked.topics, asked.turn
    subjects = named or others * ("alternatives" in topics and turn != "trust" and not asked.removes) or [top]
    is_unsure = turn == "why" and "loose" in topics and not named
    of_features = asked.removes or topics & {"why", "backs", "against", "largest", "score", "inventory"} or is_unsure
    of_features = of_features or not topics & {"chance", "total", "alternatives", "contrast"}
    if turn == "trust":
        yield "I can't tell if it is correct, as the true label is unknown."
    is_asked = turn == "alternatives" or topics & {"trust", "wide"} or topics & {"chance", "most"} == {"chance"}
    yield (str if is_asked else Aside)(f"The prediction is {spoken(top.label)}, at {percent(top.probability)}.")
    if turn == "alternatives" or "total" in topics or is_unsure or not (of_features or named or turn == "contrast"):
        yield f"It could also be {_chances(others, 'or')}." if others else "The table holds no alternative."
    if turn in ("alternatives", "trust", "contrast") or subjects != [top] or not of_features:
        rivals = [each for each in named if each is not top] or others[:1]
        yield from (_standing(top, each, with_ratio="ratio" in topics) for each in rivals)
    if "total" in topics:
        total = percent(sum(each.probability for each in table.predictions))
        yield f"Together these make up {total}, and the rest goes to labels that the table does not list."
    if turn == "trust" or "flip" in topics or asked.removes:
        rivals = [each for each in others if each in named] or others
        flips = [name for name in by_importance(top) if leader(table, name) in rivals]
        yield from (_outcome(table, name) for name in flips[:1])
        if flips[1:]:
            yield f"{spoken(top.label)} is also overtaken without {_listed([*map(_the, flips[1:])], 'or')}."
        if rivals and not flips:
            yield f"No single removal puts {_listed([spoken(each.label) for each in rivals], 'or')} first."
    if turn == "contrast" and named[1:]:
        yield from _contrast(*sorted(named, key=table.predictions.index))
    elif of_features or turn == "trust":
        for subject in subjects[: 2 if turn != "alternatives" or named else 1]:
            yield from _of_all_features(subject, asked) if table.features else ["The table holds no features."]


def _of_all_features(subject: Prediction, asked: Asked) -> Iterator[str]:
    label, topics, sized, ranked = spoken(subject.label), asked.topics, by_size(subject), by_importance(subject)
    at, is_wide = min(asked.place, len(sized) - 1) * ("alternatives" not in topics), "wide" in topics
    nth, against, first, last = f"{ORDINALS[at]} " * bool(at), _moved(subject, "rises"), ranked[at], ranked[-1]
    if "against" in topics and against:
        yield from (_placed(subject, against[0], "counts against {} the most"), _removal(subject, against[0]))
        yield from [f"Also against it: {_withouts(subject, against[1:])}."] if against[1:] and not is_wide else ()
    if "largest" in topics or (at and "against" not in topics and sized[at] != first):
        yield from (_placed(subject, sized[at], f"has the {nth}largest effect on {{}}"), _removal(subject, sized[at]))
    if "least" in topics:
        yield from (_placed(subject, sized[-1], "has the smallest effect on {}"), _removal(subject, sized[-1]))
    if (not topics & {"against", "least"} or topics & {"backs", "trust"}) and (at or subject.effect(first) > 0):
        lead = Aside if topics & {"largest", "flip", "trust"} and not (topics & {"backs", "loose"} or at) else str
        more = lead if topics - {"why", "chance", "inventory", "score", "wide"} else Aside
        yield lead(_placed(subject, first, f"is the {nth}most important feature for {{}}"))
        yield more(_removal(subject, first))
        if not (at or is_wide) and (rest := _backing(subject)[1 : None if "backs" in topics else 3]):
            yield more(f"{label} is also supported by {_withouts(subject, rest)}.")
        if subject.effect(last) < 0 and is_large(subject, last) and "against" not in topics:
            yield from map(Aside, (_weight(subject, last), _removal(subject, last)))
    for way, verb in _VERBS.items():
        if (names := _moved(subject, way)) and is_wide:
            count = f"{len(names)} of the {len(sized)} features {'are' if names[1:] else 'is'}"
            yield f"{count} {_SIDES[way]} {label}: {_withouts(subject, names)}."
        elif not names and (way == "falls" or (way == "rises" and (is_wide or "against" in topics))):
            yield f"No single feature {verb} {label}."
    if topics & {"wide", "least"} and (idle := [name for name in sized if is_small(subject, name)]):
        yield f"The effect is small for {_listed([*map(_the, idle)])}."
    if "score" in topics and topics & {"inventory", "least", "loose"}:
        scores = _listed([f"{spoken(name)} {subject.importance[name]}" for name in ranked])
        yield f"The table has {len(ranked)} features, and their importance for {label} is: {scores}."


def _of_features(table: KnowledgeTable, asked: Asked, named: list[Prediction]) -> Iterator[str]:
    top, topics, features = table.predictions[0], asked.topics, asked.features[:_MOST_LISTED]
    subjects = named or list(table.predictions if "alternatives" in topics else [top])
    if "inventory" in topics and not (asked.removes or "score" in topics):
        yield f"The table's features include {_listed([*map(_the, features)])}."
    for each in subjects:
        for name in features:
            yield (Aside if asked.removes or features[1:] or subjects[2:] else str)(_weight(each, name))
            yield _removal(each, name, with_points=bool(topics & {"amount", "ratio", "total"}))
            if topics & {"score", "method"}:
                rank = 1 + sum(score > each.importance[name] for score in each.importance.values())
                score = f"importance {each.importance[name]} out of 10 for {spoken(each.label)}"
                yield f"{_the(name)} has {score}{f', at rank {rank}' * ('inventory' in topics)}."
        ordered = [name for name in by_size(each) if name in features]
        yield from (_compared(each, *pair, "ratio" in topics) for pair in pairwise(ordered[:4]))
    for name in features if "flip" in topics or (asked.removes and len(features) == 1) else ():
        is_news = topics & {"flip", "alternatives"} or leader(table, name) is not top
        yield (str if is_news else Aside)(_outcome(table, name))
    if not features[1:] and (wider := topics & ({"largest", "least"} if asked.removes else _SETS_AMONG_ALL)):
        wider |= topics & {"against"} | {"why", "wide"}
        yield from _of_labels(table, Asked(turn_of(wider), topics=wider), subjects[:1])


def _compared(each: Prediction, one: str, other: str, with_ratio: bool) -> str:
    first, second = (points(each.probability, each.probability_without[name]) for name in (one, other))
    if first == second:
        return f"For {spoken(each.label)}, {_the(one)} and {_the(other)} have effects of the same size."
    more = f"{first / second:.1f} times the effect of" if with_ratio and second else "a larger effect than"
    return f"For {spoken(each.label)}, {_the(one)} has {more} {_the(other)}."


def _contrast(one: Prediction, other: Prediction) -> Iterator[str]:
    for each in filter(_backing, (one, other)):
        yield f"{spoken(each.label)} is supported by {_listed([*map(_the, _backing(each)[:2])])}."
    name = max(one.importance, key=lambda name: one.effect(name) - other.effect(name), default=None)
    if name and one.effect(name) > other.effect(name):
        both = " and ".join(f"{spoken(each.label)} {movement(each, name)}" for each in (one, other))
        has_gap = points(one.probability, other.probability)
        yield f"{_the(name)} widens the gap most: without it, {both}." if has_gap else f"Without {_the(name)}, {both}."


def _moved(each: Prediction, way: str) -> list[str]:
    return [name for name in by_size(each) if movement(each, name).startswith(way)]


def _backing(each: Prediction) -> list[str]:
    return [name for name in _moved(each, "falls") if not is_small(each, name)]


def _standing(top: Prediction, other: Prediction, with_ratio: bool) -> str:
    gap = points(top.probability, other.probability)
    place = f"{gap:g} point{'s' * (gap != 1)} behind" if gap else "level with"
    ratio = with_ratio and other.probability and f", which is {top.probability / other.probability:.1f} times as likely"
    return f"{spoken(other.label)} is at {percent(other.probability)}, {place} {spoken(top.label)}{ratio or ''}."


def _placed(each: Prediction, name: str, place: str) -> str:
    alike = {round(sign * each.effect(name), 9) for sign in (1, -1 if "effect" in place else 1)}
    tied = [_the(one) for one in each.importance if one != name and round(each.effect(one), 9) in alike]
    return f"{_the(name)} {place.format(spoken(each.label))}{f', level with {_listed(tied)}' * bool(tied)}."


def _weight(each: Prediction, name: str) -> str:
    way = movement(each, name).split()[0]
    degree = "only slightly " if is_small(each, name) else "strongly " * is_large(each, name)
    return f"{_the(name)} {degree * (way != 'stays')}{_VERBS[way]} {spoken(each.label)}."


def _removal(each: Prediction, name: str, with_points: bool = False) -> str:
    change = points(each.probability, each.probability_without[name])
    amount = f", by {change:g} point{'s' * (change != 1)}" if change and with_points else ""
    return f"Without {_the(name)}, {spoken(each.label)} {movement(each, name, with_start=True)}{amount}."


def _outcome(table: KnowledgeTable, name: str) -> str:
    first = leader(table, name)
    chance = percent(first.probability_without[name])
    is_tie = sum(percent(each.probability_without[name]) == chance for each in table.predictions) > 1
    verb = "is joint first" if is_tie else "still leads" if first is table.predictions[0] else "leads"
    return f"Without {_the(name)}, {spoken(first.label)} {verb} among the listed labels, at {chance}."


def _withouts(each: Prediction, names: Sequence[str]) -> str:
    figures = [percent(each.probability_without[name]) + " without it" * (name == names[0]) for name in names]
    return _listed([f"{_the(name)} ({figure})" for name, figure in zip(names, figures, strict=True)])


def _chances(predictions: Iterable[Prediction], last: str = "and") -> str:
    return _listed([f"{spoken(each.label)} ({percent(each.probability)})" for each in predictions], last)


def _the(name: str) -> str:
    return f"the {spoken(name)}"


def _listed(parts: Sequence[str], last: str = "and") -> str:
    parts = parts if len(parts) <= _MOST_LISTED else [*parts[:_MOST_LISTED], f"{len(parts) - _MOST_LISTED} more"]
    return f"{', '.join(parts[:-1])} {last} {parts[-1]}" if len(parts) > 1 else "".join(parts)

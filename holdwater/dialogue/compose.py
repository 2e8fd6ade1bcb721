"""Works out from the table the facts that answer a question. Joined, they are the composed answer."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from holdwater.dialogue.facts import by_importance, by_size, is_large, is_small, leader, movement, percent, points
from holdwater.dialogue.names import NINTHS
from holdwater.dialogue.questions import Asked, turn_of
from holdwater.dialogue.schema import WORD_LIMIT
from holdwater.dialogue.tokens import spoken
from holdwater.engine.vision.superpixels import RESTS
from holdwater.perception.knowledge import ORDINALS, KnowledgeTable, Prediction
from holdwater.wording import counted

_MOST_LISTED, _UNLIKELY_WINNER = 12, 0.1
_OFFER = "You can ask why, what else it could be, what speaks against it, whether to trust it, or about a feature."
_LIMIT = "I can only tell how the features affect the prediction, and nothing else about the scene."
_SETS_AMONG_ALL = {"most", "largest", "least", "trust", "than"}
_METHOD = (
    "A feature is a kind of object or a place in the image. Each is covered in turn, and the image classified again.",
    "Its effect is how far the probability then moves, and noise is what a tiny change to the image would do.",
    "Importance scales the effects from 0 to 10, and so hides their direction and size.",
    "A percentage is the model's probability for a label, and not how often it is right.",
)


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
    if asked.turn == "contrast" and "rival" not in topics:
        named = [*named, *(each for each in table.predictions if each not in named)][:2]
    if asked.foreign and "world" not in topics:
        yield from _of_foreign(table, asked)
        if not asked.features:
            return
    elif "lists" in topics and not asked.features:
        yield _inventory(table)
        yield from [f"That makes {counted(len(table.features), 'features')}."] * ("amount" in topics)
        return
    elif asked.turn == "out_of_scope" and not has_guess:
        if "help" not in topics:
            yield "I can't tell that, as I know only the predictions and how each feature affects them."
        yield _OFFER
        return
    is_partial = asked.turn == "out_of_scope" and not (asked.foreign and "world" not in topics)
    # An open question with a word that we don't know is mostly still about the model, so its answer comes first.
    is_open = "world" not in topics and any(word.symbol in ("what", "which") for word in asked.words[:2])
    yield from [_LIMIT] * (is_partial and not is_open)
    if "method" in topics:
        yield from _METHOD
    if "edit" in topics:
        yield "I can't tell that, as only one whole feature is removed at a time."
    if asked.features:
        yield from _of_features(table, asked, named)
    elif "summary" in topics and asked.turn == "why" and not named and (backing := _backing(table.predictions[0])):
        rival = "".join(f", and the runner-up is {_chances([each])}" for each in table.predictions[1:2])
        yield f"The prediction is {_chances(table.predictions[:1])}, supported most by {_the(backing[0])}{rival}."
    elif named or not topics & {"method", "edit"} or asked.turn not in ("why", "out_of_scope"):
        yield from _of_labels(table, replace(asked, turn=asked.turn.replace("out_of_scope", turn_of(topics))), named)
    yield from [_LIMIT] * (is_partial and is_open)


def _of_foreign(table: KnowledgeTable, asked: Asked) -> Iterator[str]:
    """A thing that is no feature may still be in the image, so nothing is said of that."""
    names, top = _listed([*map(spoken, asked.foreign[:3])], "or"), table.predictions[0]
    if "rival" in asked.topics:
        yield f"The likeliest labels are {_chances(table.predictions)}, and none is called {names}."
    else:
        yield f"There is no feature called {names}, so I can't tell its effect."
        yield from (_inventory(table), *["It may be part of one of those."] * bool(table.features))
        meant = {*asked.foreign, *asked.labels} - {top.label}
        yield from (f"{_chances([each])} is a label." for each in table.predictions if each.label in meant)
    if not asked.features and (asked.turn in ("trust", "against") or {"why", "come"} & {x.symbol for x in asked.words}):
        topics = asked.topics & {"trust", "against"} | {"why"}
        yield from _of_labels(table, Asked(turn_of(topics), topics=topics), [top])


def _inventory(table: KnowledgeTable) -> str:
    names = [_the(name) for name in table.features if name not in NINTHS]
    if places := [name for name in table.features if name in NINTHS]:
        names.append("the places around those" if names else f"places in the image, such as {_the(places[0])}")
    return f"The features are {_listed(names)}." if names else "This image has no features."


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
    may_mean_labels = is_unsure and "why" not in topics
    lists_labels = turn == "alternatives" or "total" in topics or may_mean_labels
    if lists_labels := lists_labels or not (of_features or named or turn == "contrast"):
        yield f"Next come {_chances(others)}." if others[1:] else f"The alternative is {_chances(others) or 'unknown'}."
    is_of_gap = turn in ("alternatives", "trust", "contrast") or subjects != [top] or not of_features
    if is_of_gap and (named or topics & {"amount", "ratio"} or not lists_labels):
        rivals = [each for each in named if each is not top] or others[:1]
        yield from (_standing(top, each, with_ratio="ratio" in topics) for each in rivals)
    if "total" in topics:
        total = percent(sum(each.probability for each in table.predictions))
        yield f"Together these make up {total}, and the rest goes to labels that are not listed."
    if turn == "trust" or "flip" in topics or (asked.removes and "least" not in topics):
        rivals = [each for each in others if each in named] or others
        flips = [name for name in by_importance(top) if leader(table, name) in rivals]
        yield from (_outcome(table, name) for name in flips[:1])
        if flips[1:]:
            yield f"{spoken(top.label)} is also overtaken without {_listed([*map(_the, flips[1:])], 'or')}."
        if rivals and not flips:
            yield f"No single removal puts {_listed([spoken(each.label) for each in rivals], 'or')} first."
            yield from (_outcome(table, name) for name in _moved(top, 1)[:1] if _is_open(table, name))
    if turn == "contrast" and named[1:]:
        yield from _contrast(*sorted(named, key=table.predictions.index))
    elif of_features or turn == "trust":
        for subject in subjects[: 2 if turn != "alternatives" or named else 1]:
            yield from _of_all_features(subject, asked) if table.features else [_inventory(table)]


def _of_all_features(subject: Prediction, asked: Asked) -> Iterator[str]:
    """Only effects that stand out from noise are ranked."""
    label, topics, felt = spoken(subject.label), asked.topics, subject.standouts
    if not felt:
        low, high = (percent(end(subject.probability_without.values())) for end in (min, max))
        yield f"No effect stands out from noise for {label}, so no feature can be ranked."
        yield f"Without any one feature, {label} is {f'at {low}' if low == high else f'between {low} and {high}'}."
        yield from [Aside("Several parts may each be enough for it.")] * (subject.probability > 0.5)
        return
    backing, against, is_wide = _moved(subject, 1), _moved(subject, -1), "wide" in topics
    at = asked.place * ("alternatives" not in topics)
    if at >= len(felt):
        yield f"Too few effects stand out from noise to name a {ORDINALS[at]}."
        at, is_wide = 0, True
    nth = f"{ORDINALS[at]} " * bool(at)
    if "against" in topics and against:
        yield from (_placed(subject, against[0], "counts against {} the most"), _removal(subject, against[0]))
        yield from [f"Also against it: {_withouts(subject, against[1:])}."] if against[1:] and not is_wide else ()
    if "largest" in topics or (at and "against" not in topics and [felt[at]] != backing[at : at + 1]):
        yield from (_placed(subject, felt[at], f"has the {nth}largest effect on {{}}"), _removal(subject, felt[at]))
    if (not topics & {"against", "least"} or topics & {"backs", "trust"}) and backing[at:]:
        lead = Aside if topics & {"largest", "flip", "trust"} and not (topics & {"backs", "loose"} or at) else str
        more = lead if topics - {"why", "chance", "inventory", "score", "wide"} else Aside
        if not (is_wide and backing[1:]) or topics & {"most", "backs"}:
            yield lead(_placed(subject, backing[at], f"is the {nth}most important feature for {{}}"))
            yield more(_removal(subject, backing[at]))
        if not (at or is_wide) and (rest := _backing(subject)[1 : None if "backs" in topics else 3]):
            yield more(f"{label} is also supported by {_withouts(subject, rest)}.")
        if against and is_large(subject, against[0]) and "against" not in topics and not is_wide:
            yield from map(Aside, (_weight(subject, against[0]), _removal(subject, against[0])))
    for names, side, verb in ((backing, "in favour of", "supports"), (against, "against", "counts against")):
        if names is backing and names and not names[1:] and is_wide and "amount" not in topics:
            continue  # it has just been named
        if names and (is_wide or not (backing or topics & {"against", "largest", "least"})):
            count = f"{len(names)} of the {len(subject.importance)} features {'are' if names[1:] else 'is'}"
            yield f"{count} {side} {label}: {_withouts(subject, names)}."
        elif not names and (names is backing or "against" in topics):
            yield f"No single feature {verb} {label} by more than noise."
    idle = [name for name in by_size(subject) if name not in felt]
    if "least" in topics and not idle:
        yield from (_placed(subject, felt[-1], "has the smallest effect on {}"), _removal(subject, felt[-1]))
    elif "least" in topics:
        yield f"There is no clear effect on {label} from {_listed([*map(_the, idle)], 'or')}."
    elif idle and is_wide:
        yield "The other effects are within noise."
    if "score" in topics and "inventory" in topics and backing:
        scores = _listed([f"{spoken(name)} {subject.importance[name]}" for name in backing])
        yield Aside(f"The importance for {label} is: {scores}.")


def _of_features(table: KnowledgeTable, asked: Asked, named: list[Prediction]) -> Iterator[str]:
    top, topics, features = table.predictions[0], asked.topics, asked.features[:_MOST_LISTED]
    subjects = named or list(table.predictions if "alternatives" in topics else [top])
    if "inventory" in topics and not (asked.removes or "score" in topics):
        yield f"The features include {_listed([*map(_the, features)])}."
    for each in subjects:
        felt = [name for name in each.standouts if name in features]
        for name in felt if features[1:] else features:
            is_plain = felt and (asked.removes or features[1:] or subjects[2:])
            yield (Aside if is_plain else str)(_weight(each, name))
            yield _removal(each, name, with_points=bool(topics & {"amount", "ratio", "total"}))
            if "method" in topics or ("score" in topics and name in _moved(each, 1) and "group" not in topics):
                rank = 1 + sum(score > each.importance[name] for score in each.importance.values())
                score = f"importance {each.importance[name]} out of 10 for {spoken(each.label)}"
                yield f"{_the(name)} has {score}{f', at rank {rank}' * ('inventory' in topics)}."
        if features[1:] and (idle := [name for name in by_size(each) if name in features and name not in felt]):
            yield f"There is no clear effect on {spoken(each.label)} from {_withouts(each, idle, 'or')}."
        if features[1:] and felt and ("group" not in topics or topics & {"most", "than"}):
            largest, second, *_ = (name for name in by_size(each) if name in features)
            yield _compared(each, largest, second, "ratio" in topics)
    for name in features if "flip" in topics or (asked.removes and len(features) == 1) else ():
        if topics & {"flip", "alternatives", "trust"} or leader(table, name) is not top:
            yield _outcome(table, name)
    is_joint = topics & {"group", "total"} or (asked.removes and "than" not in topics)
    if features[1:] and is_joint and "edit" not in topics:
        yield "I can't tell their joint effect, as only one feature is removed at a time."
    objects = [_the(name) for name in table.features if name not in NINTHS]
    if objects and (set(features) & set(RESTS) or len(set(features) & set(NINTHS)) > 3):
        yield f"Places leave out what was detected there: {_listed(objects)}."
    if not features[1:] and (wider := topics & ({"largest", "least"} if asked.removes else _SETS_AMONG_ALL)):
        wider |= topics & {"against"} | {"why", "wide"}
        yield from _of_labels(table, Asked(turn_of(wider), topics=wider), subjects[:1])


def _compared(each: Prediction, one: str, other: str, with_ratio: bool) -> str:
    first, second = (points(each.probability, each.probability_without[name]) for name in (one, other))
    if first == second:
        return f"For {spoken(each.label)}, {_the(one)} and {_the(other)} have effects of the same size."
    with_ratio = with_ratio and other in each.standouts
    more = f"{first / second:.1f} times the effect of" if with_ratio else "a larger effect than"
    return f"For {spoken(each.label)}, {_the(one)} has {more} {_the(other)}."


def _contrast(one: Prediction, other: Prediction) -> Iterator[str]:
    for each in filter(_backing, (one, other)):
        yield f"{spoken(each.label)} is supported by {_listed([*map(_the, _backing(each)[:2])])}."
    name = max(one.standouts + other.standouts, key=lambda name: one.effect(name) - other.effect(name), default=None)
    if name is None:
        yield "No effect stands out from noise for either label."
    elif one.effect(name) > other.effect(name):
        both = " and ".join(f"{spoken(each.label)} {movement(each, name)}" for each in (one, other))
        has_gap = points(one.probability, other.probability)
        yield f"{_the(name)} widens the gap most: without it, {both}." if has_gap else f"Without {_the(name)}, {both}."


def _moved(each: Prediction, sign: int) -> list[str]:
    """The features that clearly support the label, or with -1 count against it, the strongest first."""
    return [name for name in each.standouts if sign * each.effect(name) > 0]


def _backing(each: Prediction) -> list[str]:
    return [name for name in _moved(each, 1) if not is_small(each, name)]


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
    if name not in each.standouts:
        return f"{_the(name)} has no clear effect on {spoken(each.label)}."
    degree = "only slightly " if is_small(each, name) else "strongly " * is_large(each, name)
    return f"{_the(name)} {degree}{'supports' if each.effect(name) > 0 else 'counts against'} {spoken(each.label)}."


def _removal(each: Prediction, name: str, with_points: bool = False) -> str:
    change = points(each.probability, each.probability_without[name])
    amount = f", by {change:g} point{'s' * (change != 1)}" if change and with_points else ""
    return f"Without {_the(name)}, {spoken(each.label)} {movement(each, name, with_start=True)}{amount}."


def _outcome(table: KnowledgeTable, name: str) -> str:
    first = leader(table, name)
    chance = percent(first.probability_without[name])
    if _is_open(table, name) and first.probability_without[name] < _UNLIKELY_WINNER:
        return f"Without {_the(name)}, no listed label is above {chance}, so I can't tell what it would predict."
    is_tie = sum(percent(each.probability_without[name]) == chance for each in table.predictions) > 1
    verb = "is joint first" if is_tie else "still leads" if first is table.predictions[0] else "leads"
    doubt = " (unlisted ones may be higher)" * _is_open(table, name)
    return f"Without {_the(name)}, {spoken(first.label)} {verb} among the listed labels, at {chance}{doubt}."


def _is_open(table: KnowledgeTable, gone: str) -> bool:
    """Whether the labels that the table lacks have room for the winner, once this feature is gone."""
    listed = [each.probability_without[gone] for each in table.predictions]
    return max(listed) < 1 - sum(listed)


def _withouts(each: Prediction, names: Sequence[str], last: str = "and") -> str:
    figures = [percent(each.probability_without[name]) + " without it" * (name == names[0]) for name in names]
    return _listed([f"{_the(name)} ({figure})" for name, figure in zip(names, figures, strict=True)], last)


def _chances(predictions: Iterable[Prediction]) -> str:
    return _listed([f"{spoken(each.label)} ({percent(each.probability)})" for each in predictions])


def _the(name: str) -> str:
    return f"the {spoken(name)}"


def _listed(parts: Sequence[str], last: str = "and") -> str:
    parts = parts if len(parts) <= _MOST_LISTED else [*parts[:_MOST_LISTED], f"{len(parts) - _MOST_LISTED} more"]
    return f"{', '.join(parts[:-1])} {last} {parts[-1]}" if len(parts) > 1 else "".join(parts)

"""What a question is after: its turn, and the features and labels that it names."""

from dataclasses import dataclass

from holdwater.perception.dialogue.cues import GENERAL_WORDS, ITEM, REMOVAL, cue
from holdwater.perception.dialogue.names import Names
from holdwater.perception.dialogue.tokens import Token, singular

_CLOSING = cue(r"thanks?|thx|bye|goodbye|cheers|that is all|see you|got it|appreciate\w*|makes sense")
_ASKS = cue(r"\?|why|what|how|which|tell|explain")
_UNKNOWABLE = cue(
    r"how many(?! (?:\w+ )?(?:features|alternatives|points|PTS|classes|labels|options|factors))|colou?rs?|weather"
    r"|how far(?! (?:behind|ahead) (?:is|was) (?:the )?(?:SCENE|second|runner|next)| would it)"
    r"|how (?:fast|old|tall|big|long|wide|hot|cold|warm|heavy|busy|deep)|speed|temperature|what (?:time|day|year)"
    r"|brand|what make|licen[cs]e|who|whose|raining|sunny|name of|what (?:kind|type|sort|species)s? of FEAT"
    rf"|where (?:is|are) (?:the )?(?:\w+ )?(?:{ITEM}|PLACE)|(?:which|what) (?:city|town|country|side|direction)|cost"
    rf"|price|^(?:is|are) (?:the|that|those|any) FEAT (?:moving|parked|open|closed|empty|wet|safe)|number of {ITEM}"
)
_CONTRAST = cue(
    r"differ\w*|distinguish\w*|compar\w+|versus|apart|separates?|contrast|why "
    r"(?:\S+ ){0,8}?(?:not|rather than|instead of|over) (?:an? |the )?SCENE|(?:more|less) (?:\S+ ){0,4}?SCENE than"
)
_ALTERNATIVES = cue(
    r"else|otherwise|alternatives?|other (?:\w+ )?(?:options?|possibilit\w+|scenes?|labels?|class\w*|guess\w*"
    r"|candidates?|predictions?|places?|outcomes?|results?|diagnos\w+)"
    r"|runners? up|second (?:\w+ )?(?:guess|choice|best|likely)|next "
    r"(?:best|most)|(?:could|might) (?:it|this|that) (?:\w+ )?(?:be|have been)|if it (?:was|were|is) not"
)
_IF_IT_MATTERS = cue(
    r"^(?:do|does|is|are) (?:the )?FEAT (?:matter|count|important|crucial|significant"
    r"|an? (?:big|major|key|strong|important) (?:factor|feature|clue|cue))(?: here| much)?(?: \?)?$"
)
_WHY = cue(r"why|how come|reasons?|explain")
_ABOUT_THE_MODEL = cue(
    r"why|predict\w*|classif\w+|model|system|display|screen|panel|confiden\w+|sure|certain|probab\w+|likel\w+|chances?"
    r"|features?|importan\w+|matter\w*|influen\w+|factors?|clues?|cues?|reason\w*|explain|evidence|decid\w+|decision"
    r"|think|scene|where are we|see|seeing|detect\w*|identif\w+|label\w*|summar\w+|details?|mean\w*|scores?|numbers"
    r"|figures|g[ai]ves? it away|result|outcome|table|cause\w*|image|picture|elaborate|simpl\w+|SCENE"
)


@dataclass(frozen=True)
class Asked:
    turn: str
    features: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    foreign: tuple[str, ...] = ()
    """The objects and places that it names and the table lacks."""
    removes: bool = False
    asks_if_it_matters: bool = False
    """So that a bare yes or no is a claim."""
    unfamiliar: bool = False
    """Out of scope only because no word of it was known, so it may be the table's business in other words."""


def read_question(question: str, names: Names, turn: str | None = None, earlier: Asked | None = None) -> Asked:
    """`turn` is inferred where it is None. A follow-up ("and without them?") leans on the `earlier` question."""
    tokens = names.read(question)
    text = " ".join(token.symbol for token in tokens)
    features, removes = _named(tokens, "FEAT"), bool(REMOVAL.search(text))
    if earlier and removes and not features and cue("it|them|they|that|those").search(text):
        features = earlier.features
    if earlier and features and cue("^(?:and|(?:what|how) about)").search(text):
        removes = removes or earlier.removes
    inferred = _turn(tokens, text, bool(features), removes)
    return Asked(
        turn or inferred,
        features,
        _named(tokens, "SCENE"),
        _named(tokens, "THING", "PLACE"),
        removes,
        bool(_IF_IT_MATTERS.search(text)),
        not turn and inferred == "out_of_scope" and not (_UNKNOWABLE.search(text) or "THING" in text),
    )


def _named(tokens: list[Token], *symbols: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(token.name for token in tokens if token.symbol in symbols))


def _turn(tokens: list[Token], text: str, names_feature: bool, removes: bool) -> str:
    if _CLOSING.search(text) and not _ASKS.search(text):
        return "closing"
    if _UNKNOWABLE.search(text):
        return "out_of_scope"
    if removes and names_feature:
        return "what_if"
    if _CONTRAST.search(text) and (not names_feature or "SCENE" in text):
        return "contrast"
    if _ALTERNATIVES.search(text) and not _WHY.search(text) and not cue("features?").search(text):
        return "alternatives"
    if names_feature:
        return "what_if"
    if removes and "THING" in text:
        return "out_of_scope"
    has_topic = any(token.symbol.isalpha() and singular(token.symbol) not in GENERAL_WORDS for token in tokens)
    return "why" if _ABOUT_THE_MODEL.search(text) or not has_topic else "out_of_scope"

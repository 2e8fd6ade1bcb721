"""Whether a model's wording says the facts and nothing else. What it does not recognise, it refuses."""

from collections import Counter
from collections.abc import Sequence

from holdwater.dialogue.compose import Aside
from holdwater.dialogue.grounding.clauses import sentences_of
from holdwater.dialogue.names import Names
from holdwater.dialogue.questions import Asked
from holdwater.dialogue.tokens import Token, singular

_EMPTY = """, : ; ( ) - the a an it its this that is are be would will has have of to at for with and also which then i
    think we model prediction predicts predicted probability chance likelihood confidence feature scene image hi hello
    hey bye if were was"""
_ALIKE = """fall drop decrease decline|rise increase climb|stay remain|without removing removed gone|support favor
    favour help |largest biggest greatest|effect impact influence|count speak work weigh|could might may|barely
    hardly"""
_EMPTY_WORDS = frozenset(_EMPTY.split())
_MEANING = {singular(word): group.split()[0] for group in _ALIKE.split("|") for word in group.split()}
Atom = tuple[str, str | float]


def is_supported(wording: str, facts: Sequence[str], asked: Asked, names: Names, top: str) -> bool:
    """Each sentence must be one or more whole facts, none said twice, and no needed fact may be left out."""
    left = [(atoms, not isinstance(fact, Aside)) for fact in facts for atoms in _sentences(fact, names)]
    implied: set[Atom] = {("SCENE", top)} if set(asked.labels) <= {top} else set()
    if asked.removes and len(asked.features) == 1:
        implied |= {("without", "without"), ("FEAT", asked.features[0])}
    for said in _sentences(wording, names):
        while said:
            spans = ((end, fact) for end in range(len(said), 0, -1) for fact in left)
            end, fact = next((each for each in spans if _says(said[: each[0]], each[1][0], implied)), (0, None))
            if fact is None:
                return False
            said = said[end:]
            left.remove(fact)
    return not any(needed for _, needed in left)


def _says(said: list[Atom], fact: list[Atom], implied: set[Atom]) -> bool:
    """The same atoms, with the names and numbers of each sort in the same order, less what goes without saying."""
    if len(said) > len(fact) or Counter(said) - Counter(fact):
        return False
    spare = set(implied) if any(sort == "FEAT" for sort, _ in fact) else set()
    if ("from", "from") in fact and ("from", "from") not in said:
        at = fact.index(("from", "from"))
        fact = fact[:at] + fact[at + 2 :]
    fact = [atom for atom in fact if atom in said or atom not in spare]
    is_list = max(Counter(sort for sort, _ in fact if sort in ("FEAT", "SCENE")).values(), default=0) > 1
    return said == fact or (not is_list and sorted(said, key=lambda a: a[0]) == sorted(fact, key=lambda a: a[0]))


def _sentences(text: str, names: Names) -> list[list[Atom]]:
    """The words that carry meaning. "Without it" is spelled out."""
    sentences: list[list[Atom]] = []
    last: Token | None = None
    for tokens in sentences_of(names.read(text)):
        sentences.append(atoms := [])
        for before, token in zip([None, *tokens], tokens, strict=False):
            last = token if token.symbol == "FEAT" else last
            if last and before and before.symbol in ("without", "removing") and token.symbol in ("it", "them"):
                token = last
            if token.symbol.isupper():
                atoms.append((token.symbol, token.name or token.value))
            elif token.symbol not in _EMPTY_WORDS:
                word = _MEANING.get(singular(token.symbol), singular(token.symbol))
                atoms.append((word, word))
    return sentences

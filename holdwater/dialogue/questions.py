"""What a question is after: its topics, its turn, and the features and labels that it names."""

import re
from collections.abc import Set
from dataclasses import dataclass, field, replace
from itertools import pairwise

from holdwater.dialogue.cues import (
    ABSTRACT_NOUNS,
    GENERAL_WORDS,
    ITEM,
    LABEL,
    LIKELIHOOD,
    PLAIN_WORDS,
    REMOVAL,
    SURE,
    cue,
)
from holdwater.dialogue.names import Names
from holdwater.dialogue.tokens import Token, singular
from holdwater.perception.knowledge import ORDINALS

_FEATURE = r"(?:features?|factors?|clues?|cues?|parts?|things?|objects?|regions?|elements?|segments?|items?|areas?)"
_LABELS = r"(?:options?|possibilit\w+|labels?|class(?:es)?|guess\w*|candidates?|predictions?|outcomes?|choices?|picks?)"
_MOST = r"(?:most|biggest|largest|greatest|strongest|hardest|highest|main|top|maximum|furthest)"
_CHANGES = r"(?:(?:chang|effect|impact|influen|affect|swing|shift|matter|sway)\w*|differences?|move[sd]?)"
_ANY = r"(?:[^\s?.]+ ){0,10}?"
_TOPICS = {
    "thanks": r"""thanks?(?! to)|thx|ty|cheers|that is all|no \w+ questions|got it|appreciate\w*
        |makes sense|(?:that|this) (?:\w+ ){0,2}(?:helps|helped|helpful|clear)(?= a lot| [,.]|$)|^(?:ok|okay|cool|great
        |nice|alright|perfect|interesting|awesome|brilliant|i see|understood)(?: \S+){0,3}$""",
    "bye": r"bye|goodbye|see (?:you|ya)|good night|take care",
    "help": r"""^(?:hi|hello|hey|help|good \w+)(?: there)?(?: [.?])?$|(?:can|could|should) i ask|what can you (?:do
        |help)""",
    "world": rf"""(?:how many|number of|name of the|what (?:kind|type|sort|specie)s? of) (?:\w+ )?(?:{ITEM}|PLACE)
        |colou?rs?|weather|distance|speed\w*|temperature|season|rain\w*|sunny|night\w*|daytime|price|wearing|brand
        |licen[cs]e|time of|how (?:far|close|near|big|large) (?:away|(?:is|are) (?:the|that) (?:\w+ )?{ITEM}(?= \?| from
        | to| away))|^whose|what is in the FEAT|^where (?:is|was) (?:this|it)(?! \w+ing)|how (?:fast|old|tall|long|wide
        |hot|cold|warm|heavy|busy|deep)|who(?! (?:wins|would|comes|takes|came|is (?:second|in|on top)))|^(?:where
        |when) (?:\w+ ){{0,4}}(?:is|are|was) (?:\w+ ){{0,2}}(?:{ITEM}|PLACE|taken|located|shot)|(?:which|what) (?:time
        |day|year|make|city|town|country|side|PLACE|camera|lane|(?:model|classifier|network) (?:is|was|did|made))
        |(?:does|did) the FEAT (?:say|read)|safe to (?!say|trust|rely|assume|ignore)\w+|train(?:ed|ing)|accuracy|dataset
        |architecture|layers?|parameters|resolution|pixels|(?:much|percent\w*|fraction|share) of the (?:image|picture
        |frame|photo|scene)|(?:next|previous|other) (?:frames?|images?|photos?)|(?:is|are) (?:\w+ ){{1,3}}(?:red|green
        |amber|blue|yellow|white|black)(?= \?| or |$)""",
    "method": rf"""(?:noise|features?|importances?|scores?|numbers?|NUM|PCT|percent\w*|probabilit\w+|effects?|remov\w+
        |mask\w*|contrastive case) (?:\w+ ){{0,4}}(?:means?(?! much| anything)|calculated|computed|measured|derived
        |determined|defined|obtained|worked out)|(?:meant|mean) by|scale(?! of| from)|method\w*
        |what is (?:an? )?(?:feature importance|importance|contrastive|noise|feature(?= \?|$))(?! of| for)|(?:how
        |where) {_ANY}{_FEATURE} (?:\w+ )?(?:chosen|picked|found|made|split|divided|come from)|importance {_ANY}(?:why
        |but|yet)|how (?:\w+ ){{1,3}}(?:calculate|compute|measure|work|read|interpret|get these|calculated|computed
        |removed)|(?:why|how come) {_ANY}(?:importance|scor\w+|rated) (?:\w+ ){{0,2}}(?:NUM|low|high)""",
    "trust": rf"""\w*trust\w*|\w*reliab\w+|(?:i|we|to|you) (?:\w+ )?(?:believe|count on|bet|stake|act on|accept|go with)
        |(?:i|we|to|(?:would|should|can) (?!it)\w+) (?:\w+ )?(?:rely|depend)|right (?:reason|thing)s?|any good|how good
        |(?:(?:in)?accura|(?:in)?correct|bias|concern|suspici|surpris|weakness|mistak|robust|worr|[sc]k?eptic|hallucinat
        |realistic|overconfiden)\w*|(?:good|bad) (?:{_LABELS}|answer|result)
        |(?<!all )(?<!, )(?<!the )(?<!^)right(?! now)|wrong(?! (?:way|direction))|error|\w*stable|fragile|solid|shaky
        |check|dependable|credible|are you (?:\w+ )?(?:sure|certain)|guessing|(?:a|just|lucky|wild) guess|faith
        |seriously|verify|sensible|reasonable|make sense|fluke|spurious|(?:really|actually) (?:an? )?(?:SCENE|there)
        |true label|truth|meaning(?:ful|less)|means? (?:much|anything)|convincing|coin|toss ?up|(?:good|high|sure
        |confident|strong) enough|(?:(?:is|not) (?:PCT|that)|PCT (?:is|seems|sounds)) (?:[a-z]+ ){{0,2}}(?:good|bad|low
        |high|weak|lot|decent)(?! [A-Z])""",
    "against": rf"""against|misle\w+|confus\w+|distract\w*|contra(?:dict\w*|ry)|cons|undermin\w+|detract\w*|negative\w*
        |oppos(?:e|es|ing)|counter\w*|doubts?|fool\w*|trick\w*|interfer\w+|suppress\w*|in the way|(?:hold
        |held)\w* (?:\w+ ){{0,3}}back|(?<!take )away from|throw\w* (?:\w+ ){{0,2}}off|wrong (?:way|direction)|better off
        |not (?:fit|support)|conflict\w*|hinder\w*|disagree\w*|(?:why|keep\w*|stop\w*) {_ANY}(?:(?:so|that|this) (?:low
        |unsure|uncertain|unlikely)|only PCT|higher|more {SURE})""",
    "backs": r"(?<!not )(?:support|favou?r|help|fool|trick)\w*|for (?:it )?(?:and|or|versus)|pros|positive\w*",
    "rises": rf"""(?:rais|increas|boost|improv|jump|gain|help|strengthen)\w*|ris(?:es?|ing)|higher|more {SURE}|surer
        |(?<!runner )(?<!runners )(?<!picking )(?<!sum )(?<!come )(?<!came )(?<!pick )(?<!it )up|highest {_ANY}(?:gets?
        |go(?:es)?|reach\w*)""",
    "falls": rf"""(?:lower|drop|reduc|decreas|fall|hurt|weaken|harm|damag|tank|collaps)\w*|(?<!break )down|less {SURE}
        |lowest {_ANY}(?:gets?|go(?:es)?)""",
    "largest": rf"{_MOST} (?:\w+ ){{0,2}}{_CHANGES}|{_CHANGES} {_ANY}{_MOST}|sensitive|dominat\w+",
    "most": rf"""{_MOST}|what else|other features?|besides|apart from|other than|after|best|key|primary|number NUM
        |decisive|worst|(?:only|sole) (?:{_FEATURE}|one|reason)|FEAT alone|solely|all that|anything else|enough
        |on its own|by itself|whole|everything|(?:just|only|all|purely|entirely|simply|\w+stly|mainly) (?:because
        |d\w+ to|(?:\w+ing (?:at |on )?)?the FEAT)""",
    "ratio": r"twice|doubl\w+|half|times|ratio",
    "than": r"than",
    "least": rf"""least(?! likely| probable)|lowest(?! the| it| probab)|smallest|weakest|irrelevant|unimportant|useless
        |negligible|insignificant|barely|hardly|(?:no|zero|little) (?:\w+ )?(?:effect|impact|difference|influence|role
        |importance)|ignor(?:es|ed)|(?:it|model) ignore|neutral|(?:not|without|nothing) (?:\w+ )?(?:{_CHANGES}|important
        |needed|count)|safely (?:be )?(?:ignore|remove)""",
    "flip": rf"""flip\w*|switch\w*|overt\w+|still|(?:its|your) mind|takes? over|wins?|winner|on top|instead(?! of)
        |becomes?|chang\w+ (?:the|its|your) (?:\w+ )?(?:{_LABELS}|answer|result|decision)(?! (?:the )?most)
        |different (?:{_LABELS}|answer|result)|(?:{_LABELS}|answer) (?:\w+ )?(?:change|stay|hold|remain)
        |(?<!why )would (?:it|you|the model) (?:say|predict|pick|call|be)|what would it take|would (?:make
        |turn) it (?:into )?an?|beats?|survive""",
    "inventory": rf"""(?:many|list|all|every|each) (?:(?:the|of|are|other) )*(?:{_FEATURE}|them)|rank\w*|order\w*
        |sort\w*|break\w* ?down|(?:is|are) (?:there )?in (?:the|this)|detect\w*|segmented|visible|present|table|you see
        |(?:it|model) (?:see|spot|notice) (?:the |an? |any )?FEAT|find|found|contain\w*|(?:is|are) there (?:\w+ )?{ITEM}
        |(?:top|the) NUM(?! (?:\w+ )?{_LABELS})|scores|importances|values|{_FEATURE} (?:are|were) (?:there|tested|listed
        |used|considered)|NUM (?:\w+ ){{0,2}}{_FEATURE}|numbers""",
    "contrast": rf"""differ(?:s|ent(?! {_LABELS}| answer| result)|entiat\w+)?|differences? between|distinguish\w*
        |compar\w+|versus|sets? \w+ apart|apart(?! from)|separates?|contrast|(?:why|how come) {_ANY}(?:not|over|beat
        |lose|lost) {_ANY}{LABEL}|both {_LABELS}|(?:than|over|instead of) (?:\w+ )?{LABEL}|SCENE (?:or
        |and) (?:\w+ )?SCENE|why not (?:that|this|it|those|them|the)""",
    "alternatives": rf"""else(?! (?:\w+ )?(?:matter|support|help|contribut|count|influenc|affect|import)\w*)|otherwise
        |alternativ\w+|(?:other|another|all|all the|possible|many|NUM|which|what) (?:\w+ )?(?:{_LABELS}|probabilities)
        |runners? up|rivals?|other (?:scenes?|results?|diagnos\w+|places?)|compet\w+|contenders?|(?:could|might) (?:it
        |this|that) (?:\w+ )?(?:be|have been)|if it (?:was|were|is) not|close|near thing|gap|margin|ahead|tied?|(?:far
        |points) behind|lead|consider\w*|last|least (?:likely|probable)|the (?:others|labels|classes|options|candidates)
        |contrastive|mistaken for""",
    "total": r"""add(?:s|ed)? up|sums?(?! (?:it )?up)|total|left ?over|remaining|rest of the|other PCT|combined""",
    "summary": r"""summar\w+|sum (?:\w+ ){0,2}up|recap|gist|overview|nutshell|bottom line|tl ?;? ?dr|takeaways?|upshot
        |(?:i|we|to|the|main|key) take ?away(?= from| \?|$)|(?:short|quick) (?:version|answer)|in short|brief\w*|(?:NUM
        |a|single) (?:sentence|line)|like i am (?:NUM|an? )|eli5|(?:simpl\w+|plain) (?:terms|words|english|language)
        |more simply|simpler""",
    "edit": rf"""(?:if|suppose|imagine|would) {_ANY}(?:add(?:ed|ing)?|(?:more|fewer|extra|another|only the
        |just the) {ITEM}|bigger|smaller|larger|taller|closer|moved|replac\w+|painted(?! out| over)|darker|brighter
        |blurr\w+|half)|(?:everything|all) (?:else )?(?:but|except|apart from|other than|around) (?:the )?{ITEM}|(?:keep
        |kept|leave|show)\w* (?:it )?(?:only|just) the {ITEM}|(?:NUM|some|parts?|bits?) of the FEAT(?! and)|only (?:show
        |kep|keep|left|saw|see|gave|had)\w* (?:it )?the {ITEM}|matters? (?:that|whether) \S+ (?:is|are) an?|(?:crop
        |zoom)\w* (?:in )?(?:of|to|on|around) the|(?:remov|cover|hid)\w* (?:everything|it all)|FEAT (?:\w+ )?(?:enough
        |on its own|by itself)|FEAT (?:on|in|at) the (?:THING|FEAT)""",
    "lists": rf"""(?:what|which) (?:(?:{_FEATURE}|stuff) )?(?:(?:did|does|can|do) (?:\w+ ){{1,3}}(?:find|detect|spot
        |recogni[sz]e|identify|pick out|test)|(?:is|are|were|was) (?:there|found|detected|in (?:the|this)))|(?:what
        |which) {_FEATURE} (?:did|does|can|do) (?:\w+ ){{1,3}}see|what are the {_FEATURE} \?
        |list (?:all |the |detected )*{_FEATURE}|how many {_FEATURE} (?:\w+ ){{1,3}}(?:there|detect\w*|find|found)""",
    "score": r"importances?|important|scor\w+|rat(?:ed|ing)|rank\w*",
    "amount": r"how (?:much|many|big|far|large)|points?|PTS|exact\w*",
    "chance": rf"""{LIKELIHOOD}|{SURE}|un(?:sure|certain\w*|likely)|percent\w*|PCT|predict\w*|classif\w+|{_LABELS}
        |answer|results?|output|verdict|display|screen|panel|think\w*|call\w*|looking at|where are we|(?:model
        |it) (?:see|say)s?|what is (?:this|it|the (?:scene|image|picture|photo))|(?:what|which) (?:\w+ of )?(?:scene
        |place)""",
    "why": rf"""why|how come|evidence|because|bas(?:ed|is)|rel(?:y|ies|ied|iant|ying)|dr[io]v(?:e|es|ing|ers?)|led|made
        |(?:reason|expla|support|favou?r|caus|depend|contribut|convinc|decid|identif|focus|lean|justif|conclu|push|hing
        |notic|simpl|need|suggest)\w*|makes?(?! me an?)|making|g[ai]ves? (?:it )?away|points? to\w*|decision|arrive
        |(?<!far )behind|attention|look(?:s|ed)? at|looking|tipp?\w*|role|responsible|elaborate|walk me|going on
        |tell me more|{_FEATURE}|{_CHANGES}|crucial|essential|critical|relevant|significant|necessary|use[sd]?|using
        |cares?|counts?|to do with|deal|story|describe|details?|speaks? for|backs?|signals?|(?:pick\w*|come) up""",
}
_CUES = {topic: cue(pattern) for topic, pattern in _TOPICS.items()}
_WAYS = {"rises", "falls"}
_VAGUE = {"chance", "most", "amount", "thanks", "bye", "than", "ratio", "unclear", "world", "help"}
_ANY_CUE = cue("|".join([*_TOPICS.values(), REMOVAL.pattern]))
_WORDS = PLAIN_WORDS | {singular(word) for word in re.findall(r"(?<![\\a-z])[a-z]{4,}(?![\\a-z])", _ANY_CUE.pattern)}
_DECISIVE = {"trust", "against", "largest", "least", "contrast", "method", "flip", "summary"}
_PLACE = cue(rf"(?<!a )(?:{'|'.join(ORDINALS[1:])})|runner up|next(?! to)|after that")
_RANKS_LABELS = cue(rf"runner up|{_PLACE.pattern} (?:\w+ )?(?:{_LABELS}|likely|probable|place|NUM)")
_QUANTIFIES = cue(r"all|any\w*|each|every\w*|only|single|not|no|none|nothing|or|worst|best|else|same|equal\w*")
_POINTS_HERE = cue(r"it|its|this|that|these|those|here|which|anything|one|please|^what is \w+ing")
_NEXT_QUESTION = re.compile(r"(?<=[^?%]\?)\s+(?=\S)|,? and (?=(?:what|which|why|how|should|would|is it|does)\b)", re.I)
_ADVISE_ME = cue(r"(?:should|shall|must) (?:i|we|the \w+)(?! be| \w+ (?:it|this|that))")
_DESCRIBES = cue(r"^(?:is|are|where|how \w+ (?:is|are)) .*FEAT")
_ASKS = cue(r"\?|why|what|how|which|tell|explain")
_ASKS_WHY = cue(rf"why|how come|reasons?|explain|how (?:did )?the model|{_FEATURE}|evidence|supports?|matters?")
_OF_THE_MODEL = cue(rf"""model|system|network|ai|display|screen|panel|table|{LIKELIHOOD}|{_LABELS}|confident|evidence
    |(?:classif|predict|feature|importan|matter|effect|impact|influen|affect|contribut|result|reason|rank|scor)\w*|call
    |decision|verdict|answer|output|role|clues?|cues?|factors?|runner|alternatives?|explanation|rel(?:y|ies|ying)|weight
    |PCT(?! of)|top NUM|(?:because of|d\w+ to|it (?:just|only|purely)) the FEAT|the work""")
_SUPPOSES = cue(r"would|could|(?:can|do) (?:i|we)|highest|lowest|at (?:worst|best)|\w+gest (?:drop|\w*crease)")
_FOLLOWS_UP = cue(r"^(?:(?:ok|okay|so|then|,) )*(?:and|(?:what|how) about|same for)")
_GOES_ON = cue(r"""^(?:(?:ok|okay|so|and|but|,) )*(?:(?:why|how come|how so)(?: is that| so| not| those)?|anything else
    |(?:what about )?the (?:second|third|next) (?:most|\w+est(?<!best))(?: one)?|the next one|after that
    |really)(?: \?)?$""")
_POINTS_BACK = cue(r"""them|they|those|(?:without|remov\w+|mask\w*|hid\w+|t(?:ake|ook)) (?:it|that)|its importance
    |that one|why not that|if (?:it|that) (?:\w+ )?(?:remov\w+|gone|masked|hidden|missing|taken|not there)|(?:does
    |is) (?:it|that) (?:matter|help|hurt|important|a lot|an? \w+ (?:drop|fall|change|effect))|^(?:\w+ ){1,2}than
    |(?<=FEAT )(?:\w+ )?(?:too|as well)(?= \?|$)""")
_IN_THAT_CASE = cue(r"""^(?!.*(?:why|have to|need|it take|would (?:make|you)))(?:\S+ )*?(?:then|that case|would|becomes?
    |still|happens to|wins|takes over|(?:does|will) (?:that|it) (?:change|flip|switch))""")
_STARTS_AFRESH = {"world", "thanks", "trust", "against", "largest", "least", "method", "summary", "backs", "edit"}
_AS_LABEL = r"""(?<!matter )(?:(?:(?:it|this|that) (?:\w+ )?(?:is|was)|(?:is|was) (?:not )?(?:it|this|that)|as|than
    |instead of|not|(?:picture|photo|image) of)(?: not)?(?: just| \w+ly)? an?|(?:(?:it|this|that) (?:\w+ )?be|why not
    |says?|said|call\w* (?:it|this)|pick|predict|guess|choose)(?: an?)?)"""
_NAMED_AS_THING = cue(r"""(?:see|saw|spot\w*|notic\w+|detect\w*|find|(?:look|focus)\w* (?:at|on)|cover\w*|hide|hid
    |blur\w*|crop\w*|remov\w+|eras\w+|rid of|(?:cut|take|took) (?:out|away)) the SCENE|if the SCENE(?= (?:was|were
    |is) (?:not there|covered|hidden|missing))""")
_NAMED_AS_LABEL = cue(
    rf"{_AS_LABEL} (?:FEAT|THING|PLACE)|(?:FEAT|THING|PLACE)(?= (?:NUM of|among|an?) (?:the |its )?{_LABELS})"
)
_ASKS_ITS_NAME = cue(r"^(?:what|which) \S+ is (?:it|this|that)(?= \?|$)")
# A word that no cue knows ends in a star.
_NOUN = r"(?:SCENE )?(?P<noun>\w+\*(?: \w+\*)?)"
_UNKNOWN_LABEL = cue(rf"{_AS_LABEL} {_NOUN}")
_UNKNOWN_THING = cue(rf"""(?:the|her|his|its|their|those|any|there (?:\w+ )?(?:an?|no)|without|about|^do|^does
    |FEAT(?= \S+ (?:matter|is|are|was|were|important))) (?:(?:front|back|big|little|small|long) )?{_NOUN}""")
_VERBS = {"change", "influence", "impact", "effect", "cause", "factor"}
_NO_NOUN = re.compile(r"..+(?:ly|[^e]ed|est|ous|ful)|.{1,2}")
_ASKS_WHICH = cue(
    r"^(?:which|where|what(?! if| about| happens| would| effect| role| difference| impact)|how(?= \S+ is))"
)
_SAYS_WHERE = cue(r"FEAT (?:on|in|at|by|near) the (?:THING|PLACE|FEAT)")


@dataclass(frozen=True)
class Asked:
    turn: str
    features: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    foreign: tuple[str, ...] = ()
    """The objects and places that it names and the table lacks. With the topic `rival`, they are meant as labels."""
    removes: bool = False
    topics: frozenset[str] = frozenset()
    """Keys of `_TOPICS`, the words of `_doubts`, `rival`, and `group` where one phrase names several features."""
    place: int = 0
    """The rank that it asks for, from 0."""
    cited: tuple[str, ...] = ()
    """The feature that its answer led with, which a later "it" may mean."""
    words: tuple[Token, ...] = field(default=(), compare=False)
    parts: tuple["Asked", ...] = ()


def read_question(question: str, names: Names, turn: str | None = None, earlier: Asked | None = None) -> Asked:
    """`turn` is inferred where it is None. A follow-up ("and without them?") leans on the `earlier` question."""
    whole, parts, pieces = _read(question, names, turn, earlier), list[Asked](), _NEXT_QUESTION.split(question, 3)
    pieces = [piece for piece in pieces if "?" in piece or piece.split()[1:]]  # less a remark, such as "weird"
    for part in pieces if pieces[1:] else ():
        parts.append(earlier := _read(part, names, None, earlier))
    return replace(whole, parts=tuple(parts))


def _read(question: str, names: Names, turn: str | None, earlier: Asked | None) -> Asked:
    tokens, has_rival = _with_labels(names.unmasked(names.read_question(question, _WORDS, _ANY_CUE)), names)
    text = " ".join(token.symbol for token in tokens)
    sorts = (("FEAT",), ("SCENE",), ("THING", "PLACE"))
    features, labels, foreign = (tuple(dict.fromkeys(x.name for x in tokens if x.symbol in each)) for each in sorts)
    foreign = () if _SAYS_WHERE.search(text) else foreign
    topics, removes = {topic for topic, words in _CUES.items() if words.search(text)}, bool(REMOVAL.search(text))
    removes = removes and bool(features or "summary" not in topics)  # "what should I take away?"
    has_content = any(x == "NUM" or (x.islower() and singular(x) not in GENERAL_WORDS) for x in text.split())
    asks_on = not (has_content or features) and topics & {"amount", "alternatives"} == {"amount"}  # "by how much?"
    if earlier and (asks_on or _POINTS_BACK.search(text)):
        meant = earlier.features or earlier.cited * ("contrast" not in topics)
        both = tuple(dict.fromkeys((*meant, *features))) if re.search("than| too| as well", text) else ()
        features, labels = both or features or meant, labels or earlier.labels
    if earlier and earlier.turn != "contrast" and topics & {"backs", "against", *_WAYS} and text.endswith(" it ?"):
        labels = labels or earlier.labels  # "what supports it?"
    place = (ORDINALS.index(found[0]) if found[0] in ORDINALS else 1) if (found := _PLACE.search(text)) else 0
    gone = earlier.features if earlier and (earlier.removes or "edit" in earlier.topics) else ()
    if gone and not (features or foreign or removes or topics & _STARTS_AFRESH) and _IN_THAT_CASE.search(text):
        features, removes, place, topics = gone, True, 0, topics | {"flip"}
    goes_on = earlier and earlier.turn not in ("out_of_scope", "closing") and _GOES_ON.search(text)
    if earlier and (goes_on or (_FOLLOWS_UP.search(text) and not has_content and (features or labels))):
        features, labels = features or earlier.features * (not place), labels or earlier.labels
        topics, removes = (
            topics | earlier.topics & _TOPICS.keys() - ({"trust"} if features else set()),
            removes or earlier.removes,
        )
    if place and (_RANKS_LABELS.search(text) or not topics & {"why", "score", "largest", "against", "backs"}):
        labels, topics = labels or names.labels[place : place + 1], topics | {"alternatives"}
    is_undone = bool(removes or _SUPPOSES.search(text))  # to ask which removal raises it is to ask what lowers it
    for way in () if features or "total" in topics else topics & _WAYS:
        topics.add("against" if (way == "rises") == is_undone else "backs")
    covered = {word for each in (*_CUES.values(), REMOVAL, _PLACE) for x in each.findall(text) for word in x.split()}
    strange = {word for word in set(text.split()) - covered if word.islower() and singular(word) not in PLAIN_WORDS}
    if not _SAYS_WHERE.search(text):
        unknown, is_label = _unknown_nouns(text, strange, removes)
        foreign, has_rival = (*foreign, *unknown), has_rival or is_label
    if _ASKS_ITS_NAME.search(text) and not (features or "world" in topics):  # "what flower is it?"
        return Asked(turn or "why", topics=frozenset({"chance"}), words=tuple(tokens))
    is_group = any(one.start == other.start and one.symbol == "FEAT" == other.symbol for one, other in pairwise(tokens))
    is_strange = bool(strange) or (has_content and not (topics or features or foreign or labels))
    topics |= _doubts(text, topics, is_strange, bool(features), removes)
    turn = turn or _turn(text, topics, bool(features), removes)
    topics |= {name for name, holds in (("rival", has_rival), ("group", is_group)) if holds}
    return Asked(turn, features, labels, foreign, removes, frozenset(topics), place, words=tuple(tokens))


def _with_labels(tokens: list[Token], names: Names) -> tuple[list[Token], bool]:
    """In "why not a cat?" the cat is a label, even if a feature has that name. Also tells if the table lacks one."""
    text, is_lacking = " ".join(token.symbol for token in tokens), False
    for place in (text.count(" ", 0, found.end()) for found in _NAMED_AS_THING.finditer(text)):
        tokens[place] = replace(tokens[place], symbol="THING")
    for place in (text.count(" ", 0, found.end()) for found in _NAMED_AS_LABEL.finditer(text)):
        token, label = tokens[place], names.label_called(tokens[place].name)
        symbol = "SCENE" if label else token.symbol.replace("FEAT", "THING")
        tokens[place], is_lacking = replace(token, symbol=symbol, name=label or token.name), is_lacking or not label
    return tokens, is_lacking


def _unknown_nouns(text: str, strange: set[str], removes: bool) -> tuple[list[str], bool]:
    """No list names every object, so these are found by where they stand. Also tells if they stand as labels."""
    starred = " ".join(
        f"{word}*" if word in strange and not (_NO_NOUN.fullmatch(word) or _is_noun(later)) else word
        for word, later in pairwise([*text.split(), ""])
    )
    starred = re.sub(r"^((?:is|are) the \w+\* \w+)\*(?= \?|$)", r"\1", starred)  # "is the coffee hot?"
    labels = list(_UNKNOWN_LABEL.finditer(starred))
    things = [] if _ASKS_WHICH.search(text) and not removes else _UNKNOWN_THING.finditer(starred)
    return [found["noun"].replace("*", "") for found in labels or things], bool(labels)


def _is_noun(symbol: str) -> bool:
    return symbol in ("FEAT", "SCENE", "THING", "PLACE") or (
        singular(symbol) in ABSTRACT_NOUNS and symbol not in _VERBS
    )


def _doubts(text: str, topics: set[str], is_strange: bool, has_feature: bool, removes: bool) -> set[str]:
    """`loose` if part of it is unread, `unclear` if no word ties it to the classifier, `stray` if none even hints so.
    A `wide` question gets every effect, which holds the answer whatever was meant."""
    own, has_label, is_of_model = topics - _VAGUE, "SCENE" in text, _OF_THE_MODEL.search(text)
    is_anchored = (
        ((is_of_model or has_label) and (has_feature or own or topics & {"chance", "most"}))
        or topics & {*_DECISIVE, *_WAYS, "backs"}
        or (removes and (has_feature or own))
        or (has_feature and "why" in topics and re.search(r"\bit\b|difference", text))
    )
    is_world = "world" in topics or (_ADVISE_ME.search(text) and not (own or removes))
    is_hinted = has_feature or removes or own or is_of_model or topics & {"chance", "most"} or _POINTS_HERE.search(text)
    is_unread = is_strange or removes or _QUANTIFIES.search(text) or not (topics or has_label)
    is_unclear = (is_strange or (_DESCRIBES.search(text) and not (own or removes))) and not is_anchored
    is_loose = is_unclear or re.search("NUM|PCT|PTS|many|than ", text) or (is_unread and not topics & _DECISIVE)
    is_stray = "help" in topics or not (is_anchored and (own or has_feature) if is_world else is_hinted)
    is_wide = (is_loose and not topics & {"summary", "total", "trust"}) or "inventory" in topics
    doubts = {"world": is_world, "loose": is_loose, "unclear": is_unclear, "stray": is_stray, "wide": is_wide}
    return {name for name, holds in doubts.items() if holds}


def turn_of(topics: Set[str]) -> str:
    """Of a question that names no feature, and that the table can answer."""
    ranked = (("against", "against"), ("contrast", "contrast"), ("largest", "largest_effect"), ("trust", "trust"))
    return next((turn for topic, turn in (*ranked, ("alternatives", "alternatives")) if topic in topics), "why")


def _turn(text: str, topics: set[str], names_feature: bool, removes: bool) -> str:
    if topics & {"thanks", "bye"} and not (names_feature or _ASKS.search(text)):
        return "closing"
    if topics & {"world", "help", "unclear"} and not (removes and names_feature):
        return "out_of_scope"
    if names_feature:
        return "contrast" if "contrast" in topics and "SCENE" in text and not removes else "what_if"
    if "THING" in text and "SCENE" not in text and (removes or not topics & {"contrast", "alternatives", "chance"}):
        return "out_of_scope"
    return turn_of(topics - {"alternatives"} if removes or _ASKS_WHY.search(text) else topics)

"""The English by which an answer makes a claim.

Patterns run over a clause's symbols, joined by spaces: lower-case words, with contractions spelled out, and the
placeholders of `tokens.Token`.
"""

import re

from holdwater.dialogue.tokens import singular


def cue(pattern: str) -> re.Pattern[str]:
    """Matches whole symbols only. A line break and the indent after it are not part of the pattern."""
    pattern = re.sub(r"\n *", "", pattern)
    return re.compile(rf"(?<!\S)(?:{pattern})(?!\S)")


ITEM = "(?:FEAT|THING)"
LABEL = "(?:SCENE|PLACE)"
FILLER = "(?:(?:the|a|an|any|all|those|these|that|this|its|our|your|their|some|just|only|of) )*"
LIKELIHOOD = r"(?:probabilit\w+|likelihood|chances?|confidence|odds|certainty|prediction|estimate|guess|belief)"
SCORE = r"(?:importances?|scores?|scored|scoring|ratings?|rated|rates?|weights?|weighted|fi)"
SURE = r"(?:likely|probable|confident|certain|sure|plausible|convinced|convincing|like)"
VERB = r"""(?:is|are|was|were|has|have|had|do|does|did|would|will|matters?|scores?|plays?|counts?|adds?|contributes?
    |helps?|comes?|makes?|gets?|ranks?|carry|carries|follows?|barely|hardly|only|also|sits?|seems?|works?|lowers?
    |raises?|becomes?|drops?|rises?|falls?|stays?|remains?)"""

WEIGHTY = r"""(?:important|crucial|critical|vital|essential|significant|influential|decisive|relevant|pivotal|prominent
    |telling|useful|impactful)"""
WEIGHT = rf"""(?:{SCORE}|impact|influence|effect|role|part|contributions?|contributors?|factors?|clues?|cues?
    |indicators?|features?|reasons?|evidence|drivers?|signs?|signals?|causes?|ones?|giveaways?|hints?|predictors?|say
    |bearing)"""
COUNTS = r"""(?:matter\w*|count\w*|contribut\w+|weigh\w*|help\w*|influenc\w+|rel(?:y|ies|ied)|depend\w*|lean\w*|scor\w+
    |rank\w*|affect\w*|adds?|(?:chang|mov|shift|swing|affect|influenc)\w* (?:it|SCENE|the \w+))"""
LEADING = rf"(?:{WEIGHTY}|key|main|strongest|(?:big|biggest|top|major|strong|leading) {WEIGHT})"

SUPPORT = cue(r"""(?:clue|cue|reason|sign|signal|indicator|hint|giveaway|predictor)s?|evidence|because|thanks|positive
    |hallmark|(?:support|suggest|indicat|rel[yi]|help|lean|rest|depend|point|favou?r|contribut|driv|back|lend|bolster
    |convinc|toward)\w*|away""")
OPPOSITION = cue(r"""against|oppos(?:es?|ing)|(?:drag|negative|misle|hurt|distract|confus|undercut|undermin|suppress
    |hinder|harm|obstacle|drawback|penali)\w*|wrong|opposite|other way|lowers|h[eo]ld\w* (?:\w+ )?back""")
DIMINISHES = cue(r"""little|minor|modest\w*|slight\w*|small|tiny|weak\w*|margin(?:s|al\w*)|mild\w*|noise|non|bit|touch
    |somewhat|part(?:ly|ially)|in part|lesser|less|faint\w*|few|couple|zero|neutral""")
INTENSIFIES = cue(r"""huge\w*|major|big|large|great(?:ly)?|strong(?:ly)?|whole|entire\w*|massive\w*|enormous\w*|heav\w+
    |lot|dramatic\w*|drastic\w*|sharp\w*|substantial\w*|collaps\w+|plummet\w*|plung\w+|crash\w*|soar\w*""")
NEGATION = cue(r"not(?! only| just)|no|never|neither|nor|none|nothing|nowhere|hardly|barely|scarcely|far from|lack\w*")
REMOVAL = cue(rf"""without(?! (?:a )?doubt)|remov\w+|absent|absence|gone|missing|disappear\w*|vanish\w*|mask(?:s|ed
    |ing)?|hid(?:e|es|ing|den)?|eras\w+|delet\w+|exclud\w+|omit\w*|eliminat\w+|ignor(?:e|ed|ing)|los(?:e|ing
    |t) (?:the )?FEAT|(?:tak\w+|took|leav\w+|left|block\w*|black\w*|blank\w*|strip\w*|cut\w*|edit\w*|paint\w*|crop\w*
    |went|go) (?:(?!g[ai]ve)\S+ ){{0,3}}?(?:away|out)(?! of NUM)|(?:cut|chop|trim|crop)\w* (?:\S+ ){{0,3}}?off|(?:if
    |with|were|had|imagine|suppose) (?:\w+ ){{0,3}}?no (?:more )?{ITEM}|(?:^|- |: )no {ITEM}|minus {FILLER}{ITEM}
    |not (?:there|here|present|visible|around|counted|considered|in (?:the|view|sight))|(?:if
    |had) (?:\w+ ){{1,2}}?not (?:\w+ )?{FILLER}{ITEM}|(?:^|if you |if we )drop\w* {FILLER}{ITEM}
    |dropping {FILLER}(?:{ITEM}|it)|(?:is|are|were) dropped|if the FEAT (?:goes|go)|(?:cover|blank|block|crop|occlud
    |blur)\w* (?:up |off )?{FILLER}{ITEM}|rid of|lack of FEAT|(?:is|are|was|were|got|gets?) (?:covered|blocked|cropped
    |blanked|cut off)""")
CONDITIONAL = cue(r"if|would|could|might|may|were there|suppose|imagine|unless|when|whether")
DECLINE = cue(r"""(?:can|could|able to) (?:\w+ )?not (?:\w+ ){0,2}?(?:tell|say|see|know|count|answer|confirm|provide
    |give|determine|help|assess|verify|check|detect|identify|offer|judge|measure|access|read|comment|speak|predict|sure
    |certain|determined|specify|estimate|share|make out|find|look|report|assist|do)|unable|not (?:\w+ )?(?:able|equipped
    |designed|possible|sure|certain|available|something|known|aware)|no way|no idea|(?:do|does|did) not (?:\w+ )?(?:know
    |have|hold|say|tell|include|contain|record|list|cover|show|track|provide|specify|mention|capture|give|count|measure
    |see|detect|report|store|reveal|indicate|describe|appear)|(?:no|not enough|lacks?
    |lacking) (?:\w+ ){0,3}?(?:information|data|details?|access|records?|counts?|ability|entry|row)|(?:beyond
    |outside)(?: of)? (?:what|my|the|its)|out of (?:my )?scope|unknown|unavailable|impossible|only (?:know|have|tell)
    |not (?:\w+ )?(?:in|among|part of|one of) (?:the|my|our|this) (?:\w+ )?(?:table|data|facts|features|list
    |information)|not (?:\w+ )?(?:recorded|listed|specified|provided|mentioned|given|detected|included|tracked|covered)
    |hard to (?:say|tell|know)|nothing (?:about|on)|wish i (?:could|knew)|can only|table has no|you can ask""")
ADVICE = cue(r"""watch|careful\w*|caution|cautious|mindful|alert|aware|eyes?|beware|look out|lookout|attention|remember
    |safe\w*|enjoy|expect|typical\w*|usual\w*|often|generally|normally|commonly|tends?|ask|check""")

_GENERAL_WORDS = """a an the this that these those it its they them their there here we us our you your i me my he she
    his her who what which whose when where why how whether if then than so as at by for from in into of off on onto out
    over to under up down with within without about above below across after before against along among around behind
    between beyond near and or but nor not no yes yet both each either neither all any some none other others another
    such same more most less least much many few fewer several lot little very quite rather just only even also too
    still again now well however therefore thus hence instead otherwise overall together plus like namely etc versus
    while whereas because since although though is are was were be been being am has have had do does did can could may
    might must shall should will would get got make made see seen look seem appear show say tell think know go come give
    take find help matter play count add drop fall rise raise stay remain become mean suggest indicate support
    contribute follow keep use set rank point lead drive boost increase decrease reduce change differ affect win stand
    came went gave took told said put let want need wonder curious understand mind single actually really exactly hey hi
    hello sure sorry thanks please ok okay great good nice glad welcome course certainly right true false first second
    third fourth last next top main major minor key high higher highest low lower lowest big bigger biggest small
    smaller large larger strong stronger strongest weak weaker weakest important crucial critical vital essential
    significant influential likely unlikely possible present absent visible gone missing similar different certain
    specific various general particular clear close far new open current original actual real full total whole best
    worst remaining bit opposite mere old long better worse doing reckon basically"""
_ABSTRACT_NOUNS = """feature factor clue cue reason cause sign indicator evidence element object item thing something
    anything nothing everything aspect detail part piece kind type sort class category label option alternative
    possibility candidate choice case contrast difference comparison scene scenery image picture photo frame view area
    zone place space spot location site setting context environment surroundings background landscape layout structure
    pattern shape form presence absence lack removal loss model system classifier table data information fact row column
    number value score rating rate weight importance probability likelihood chance odds confidence certainty uncertainty
    prediction result outcome output answer question decision call guess estimate classification effect impact influence
    role contribution level amount percent percentage scale range gap margin order rest way time example instance doubt
    one two three half ride trip journey travel day user assistant runner pick verdict signal driver characteristic
    attribute combination mix size position analysis explanation figure measure input variable weather condition safety
    patience feedback interest attention accuracy list sentence word term finding culprit winner favourite rival
    challenger swing upshot takeaway ranking story lifting diagnosis share approval display screen
    computer program algorithm network software ai stuff section region giveaway"""
GENERAL_WORDS = frozenset(map(singular, _GENERAL_WORDS.split()))
"""Words that give a question no topic."""
ABSTRACT_NOUNS = frozenset(map(singular, _ABSTRACT_NOUNS.split())) - GENERAL_WORDS
PLAIN_WORDS = GENERAL_WORDS | ABSTRACT_NOUNS
"""Words that can't be the name of an object."""

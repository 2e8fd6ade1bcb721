"""The English by which an answer makes a claim.

Patterns run over a clause's symbols, joined by spaces: lower-case words, with contractions spelled out, and the
placeholders of `tokens.Token`.
"""

import re

from holdwater.perception.dialogue.tokens import singular


def cue(pattern: str) -> re.Pattern[str]:
    """Matches whole symbols only."""
    return re.compile(rf"(?<!\S)(?:{pattern})(?!\S)")


ITEM = "(?:FEAT|THING)"
LABEL = "(?:SCENE|PLACE)"
FILLER = "(?:(?:the|a|an|any|all|those|these|that|this|its|our|your|their|some|just|only|of) )*"
LIKELIHOOD = r"(?:probabilit\w+|likelihood|chances?|confidence|odds|certainty|prediction|estimate|guess|belief)"
SCORE = r"(?:importances?|scores?|scored|scoring|ratings?|rated|rates?|weights?|weighted|fi)"
SURE = r"(?:likely|probable|confident|certain|sure|plausible|convinced|like)"
VERB = (
    r"(?:is|are|was|were|has|have|had|do|does|did|would|will|matters?|scores?|plays?|counts?|adds?|contributes?"
    r"|helps?|comes?|makes?|gets?|ranks?|carry|carries|follows?|barely|hardly|only|also|sits?|seems?|works?|lowers?"
    r"|raises?|becomes?|drops?|rises?|falls?|stays?|remains?)"
)

NEGATION = cue(r"not(?! only| just)|no|never|neither|nor|none|nothing|hardly|barely|scarcely|far from|lack\w*")
REMOVAL = cue(
    r"without(?! (?:a )?doubt)|remov\w+|absent|absence|gone|missing|disappear\w*|vanish\w*|mask(?:s|ed|ing)?"
    r"|hid(?:e|es|ing|den)?|eras\w+|delet\w+|exclud\w+|omit\w*|eliminat\w+|ignor(?:e|ed|ing)|los(?:e|ing|t) "
    r"(?:the )?FEAT|(?:tak\w+|took|leav\w+|left|block\w*|black\w*|blank\w*|strip\w*|cut\w*|edit\w*|crop\w*|went|go) "
    r"(?:\S+ ){0,3}?(?:away|out)(?! of NUM)|(?:if|with|were|had|imagine|suppose) (?:\w+ ){0,3}?no "
    rf"(?:more )?{ITEM}|(?:^|- |: )no {ITEM}|minus {FILLER}{ITEM}|not "
    r"(?:there|here|present|visible|around|in (?:the|view|sight))|(?:if|had) (?:\w+ ){1,2}?not "
    rf"(?:\w+ )?{FILLER}{ITEM}|(?:^|if you |if we )(?:drop\w*|cover\w*) {FILLER}{ITEM}|rid of|lack of FEAT"
)
SUPPOSES = cue(r"would|will|becomes?|makes?|gets?|then|takes?|in that case")
CONDITIONAL = cue(r"if|would|could|might|may|were there|suppose|imagine|unless|when|whether")
DECLINE = cue(
    r"(?:can|could|able to) (?:\w+ )?not (?:\w+ ){0,2}?(?:tell|say|see|know|count|answer|confirm|provide|give|determine"
    r"|help|assess|verify|check|detect|identify|offer|judge|measure|access|read|comment|speak|predict|sure|certain"
    r"|determined|specify|estimate|share|make out|find|look|report|assist|do)"
    r"|unable|not (?:\w+ )?(?:able|equipped|designed|possible|sure|certain|available|something|known|aware)|no way"
    r"|no idea|(?:do|does|did) not (?:\w+ )?(?:know|have|hold|say|tell|include|contain|record|list|cover|show|track"
    r"|provide|specify|mention|capture|give|count|measure|see|detect|report|store|reveal|indicate|describe|appear)"
    r"|(?:no|not enough|lacks?|lacking) (?:\w+ ){0,3}?(?:information|data|details?|access|records?|counts?|ability"
    r"|entry|row)|(?:beyond|outside)(?: of)? (?:what|my|the|its)|out of (?:my )?scope|unknown|unavailable"
    r"|impossible|only (?:know|have|tell)|not (?:\w+ )?(?:in|among|part of|one of) (?:the|my|our|this) "
    r"(?:\w+ )?(?:table|data|facts|features|list|information)|not (?:\w+ )?(?:recorded|listed|specified|provided"
    r"|mentioned|given|detected|included|tracked|covered)|hard to (?:say|tell|know)|nothing (?:about|on)|wish i "
    r"(?:could|knew)|can only"
)
ADVICE = cue(
    r"watch|careful\w*|caution|cautious|mindful|alert|aware|eyes?|beware|look out|lookout|attention|remember|safe\w*"
    r"|enjoy|expect|typical\w*|usual\w*|often|generally|normally|commonly|tends?|ask|check"
)

_GENERAL_WORDS = """
    a an the this that these those it its they them their there here we us our you your i me my he she his her who
    what which whose when where why how whether if then than so as at by for from in into of off on onto out over to
    under up down with within without about above below across after before against along among around behind between
    beyond near and or but nor not no yes yet both each either neither all any some none other others another such
    same more most less least much many few fewer several lot little very quite rather just only even also too still
    again now well however therefore thus hence instead otherwise overall together plus like namely etc versus while
    whereas because since although though is are was were be been being am has have had do does did can could may
    might must shall should will would get got make made see seen look seem appear show say tell think know go come
    give take find help matter play count add drop fall rise raise stay remain become mean suggest indicate support
    contribute follow keep use set rank point lead drive boost increase decrease reduce change differ affect win stand
    hey hi hello sure sorry thanks please ok okay great good nice glad welcome course certainly right true false
    first second third fourth last next top main major minor key high higher highest low lower lowest big bigger
    biggest small smaller large larger strong stronger strongest weak weaker weakest important crucial critical vital
    essential significant influential likely unlikely possible present absent visible gone missing similar different
    certain specific various general particular clear close far new open current original actual real full total whole
"""
_ABSTRACT_NOUNS = """
    feature factor clue cue reason cause sign indicator evidence element object item thing something anything nothing
    everything aspect detail part piece kind type sort class category label option alternative possibility candidate
    choice case contrast difference comparison scene scenery image picture photo frame view area zone place space spot
    location site setting context environment surroundings background landscape layout structure pattern shape look
    presence absence lack removal loss model system classifier table data information fact row column number value
    score rating rate weight importance probability likelihood chance odds confidence certainty uncertainty prediction
    result outcome output answer question decision call guess estimate classification effect impact influence role
    contribution level amount percent percentage scale range gap margin order rest way time example instance doubt
    one two three half ride trip journey travel day user assistant runner pick verdict signal driver characteristic
    attribute combination mix size position analysis explanation figure measure input variable weather
    condition safety patience feedback interest attention accuracy
"""
GENERAL_WORDS = frozenset(map(singular, _GENERAL_WORDS.split()))
"""Words that give a question no topic."""
PLAIN_WORDS = GENERAL_WORDS | frozenset(map(singular, _ABSTRACT_NOUNS.split()))
"""Words that can't be the name of an object."""

"""The process that `algebra` starts. Each line in is two formulas and a time limit, and each line out a verdict."""

import json
import logging
import signal
import sys
import warnings
from functools import lru_cache
from typing import Any


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # It ends when its input does.
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    logging.disable()
    warnings.simplefilter("ignore")
    verdicts, sys.stdout = sys.stdout, sys.stderr
    from math_verify import LatexExtractionConfig, LatexNormalizationConfig, parse, verify

    # Units are gone already, and the library would take a last variable such as m or h for one.
    reading = LatexExtractionConfig(normalization_config=LatexNormalizationConfig(units=False, equations=False))

    @lru_cache(maxsize=4096)
    def parsed(latex: str) -> Any:
        return parse(f"$${latex}$$", [reading], "no_fallback", "first_match", parsing_timeout=None)

    def follows(gold: str, answer: str) -> bool:
        options = {"float_rounding": 12, "allow_set_relation_comp": True, "timeout_seconds": None}
        return bool(verify(parsed(gold), parsed(answer), **options))

    for line in sys.stdin:
        a, b, seconds = json.loads(line)
        signal.setitimer(signal.ITIMER_PROF, seconds)
        # One way round, the library takes any equation for its right-hand side.
        print(json.dumps(follows(a, b) and follows(b, a)), file=verdicts, flush=True)
        signal.setitimer(signal.ITIMER_PROF, 0)


if __name__ == "__main__":
    main()

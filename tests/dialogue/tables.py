"""Made-up knowledge tables, and a stand-in for the language model."""

from functools import cache
from pathlib import Path

from holdwater.dialogue.grounding.checker import Checker
from holdwater.dialogue.terms import load_terms
from holdwater.perception.knowledge import read_knowledge_csv

CASES = Path(__file__).parent / "cases"
# crosswalk.csv    Sky Building Pole Road Pavement Tree SignSymbol Car Pedestrian
# crosswalk 46%      3        2    3   10        7    0          4   1          8   importance
#                   46       49   44   12       27   58         40  52         19   without
# street 23%         5       10    4    7        3    6          4   9          0
#                   21        8   24   15       26   19         23  11         35
# then gas_station 9% and plaza 5%
CROSSWALK = CASES / "crosswalk.csv"


@cache
def checker(name="crosswalk"):
    return Checker(read_knowledge_csv(next(CASES.parent.glob(f"*/{name}.csv"))), load_terms())


def check(answer, question="Why?", table="crosswalk"):
    return checker(table).check(checker(table).read_question(question), answer)


class Scripted:
    """Answers by a function of the request, and keeps each batch."""

    name = "scripted"

    def __init__(self, answer):
        self.answer, self.batches = answer, []

    def generate(self, requests):
        self.batches.append(requests)
        return [self.answer(request) for request in requests]

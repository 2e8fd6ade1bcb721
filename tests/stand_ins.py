"""Cheap models with known behaviour, for tests of logic and scale. They use only the public Protocols."""

import zlib


class HashedEntailment:
    """An arbitrary, repeatable and asymmetric probability for each pair."""

    name = "hashed"

    def __init__(self, power=1.0):
        self.power, self.asked = power, []

    def probability(self, premise, hypothesis):
        return (zlib.crc32(f"{premise}|{hypothesis}".encode()) % 64 / 64) ** self.power

    def entail(self, premises, hypotheses):
        self.asked += zip(premises, hypotheses, strict=True)
        return list(map(self.probability, premises, hypotheses))


class ContainsEntailment:
    """A step entails any step whose words it contains."""

    name = "contains"

    def entail(self, premises, hypotheses):
        return [float(set(b.split()) <= set(a.split())) for a, b in zip(premises, hypotheses, strict=True)]


class SeededGenerator:
    """Writes a chain that depends on nothing but the request."""

    name = "seeded"

    def __init__(self):
        self.requests = []

    def generate(self, requests):
        self.requests += requests
        return [
            f"Step 1: Count {len(request.messages[-1]['content']) % 7} things, Confidence: 90%\n"
            f"Step 2: Add {request.seed % 3} more, Confidence: 50%\n"
            f"Final Answer and Overall Confidence (0-100): {request.seed % 2}, 80%"
            for request in requests
        ]


def questions(count):
    """Rows for `score`, each with two probes."""
    return [
        {"id": f"q{n}", "original": [f"a {n}", "b"], "samples": [[f"a {n}"], [f"c {n % 5}", "b"]], "group": n % 3}
        for n in range(count)
    ]

import pytest

from holdwater.replies import read_reply, split_sentences, split_thinking


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("Step 1: Add. Step 2: Use Step 1 again.", ["Add.", "Use Step 1 again."]),
        ("Tom has 3.\nSteps:\n### **Step 1 – Add**\n- 3 + 4 = 7", ["Tom has 3.", "Steps: Add 3 + 4 = 7"]),
        ("Step 1: Add.\nStep 2: Write the final answer", ["Add.", "Write the final answer"]),
        ("Answer:\nStep 1: Add.", ["Add."]),
        ("Step 1: Add.\nStep 2: Final answer: 7\nSo the answer is 7.", ["Add."]),
        ("Step 1: Look.\nFinal answer: No, since fish have no tonsils.", ["Look. No, since fish have no tonsils."]),
        ("#4. (by #1) Step 1: Add a day.\nIt is 7/9/1972.", ["Add a day. It is 7/9/1972."]),
        ("Each horse eats\n- 5 lb a meal\n- 2 meals a day", ["Each horse eats 5 lb a meal", "2 meals a day"]),
        ("1. **Cost**\n   - 2 cups\n   - 3 pens\n2. Add. Then stop.", ["Cost: 2 cups", "3 pens", "Add. Then stop."]),
        ("## Cost\nIt is $4. That is all.\n\n---", ["Cost: It is $4.", "That is all."]),
        ("Solve:\n$$2x = 8$$\n\\[\nx = 4\n\\]\n\\[\\boxed{4}\\]", ["Solve: 2x = 8; x = 4"]),
        ("\\begin{align*}\na &= 1 \\\\[2pt]\nb &= 2\n\\end{align*}", ["a = 1 ; b = 2"]),
        ("| Item | Cost |\n|---|--:|\n| Pen | $2 |\n| Cup | $3 |", ["Item: Pen; Cost: $2", "Item: Cup; Cost: $3"]),
        ("She has sixteen eggs and\neats three of them.", ["She has sixteen eggs and eats three of them."]),
        ("Run this:\n```python\nx = 2**3\n# cubed\n```", ["Run this: x = 2**3; # cubed"]),
        ("It costs $5 and $x$ is $2 \\cdot 3$, so $6.", ["It costs $5 and x is 2 · 3, so $6."]),
        (r"So \(\frac{a+1}{\sqrt{2}} \le \frac{1}{4}x^{2}\).", ["So (a+1)/√2 ≤ 1/4 x^2."]),
        ("The set {1, 2} has *two* `items`, and 2*3*4 = 24.", ["The set {1, 2} has two items, and 2*3*4 = 24."]),
        ("Use a 95% confidence interval.", ["Use a 95% confidence interval."]),
        ("So 5! = 120. Done.", ["So 5! = 120.", "Done."]),
        ("他有三个。他吃了一个。", ["他有三个。", "他吃了一个。"]),
        ("Step 1: Add, Step 2: Halve", ["Add,", "Halve"]),
        ("Step 1: Pens?\nAnswer: 5\nStep 2: Cups?\nAnswer: 8", ["Pens? 5", "Cups?"]),
        ("His age?\nAnswer: 74 years.\nHers?\nAnswer: 41.\nFinal answer: he", ["His age? 74 years.", "Hers?"]),
        ("Add them.\nAnswer: 8\nThat is all.", ["Add them.", "That is all."]),
        ("The answer is 5 if x is odd.\nElse it is 6.", ["The answer is 5 if x is odd.", "Else it is 6."]),
        ("Step 1: Run\n```python\nprint(x)```\nStep 2: Read it", ["Run print(x)", "Read it"]),
        (r"So \(\frac{6b}{2a} = x^{2n}\).", ["So 6b/(2a) = x^(2n)."]),
        ("She has 9 + 9.\n#### 18 dollars", ["She has 9 + 9."]),
        ("#### 2.1 Cost of pens\nIt is $6.", ["2.1 Cost of pens: It is $6."]),
        ("Final Answer: 18", []),
        (" \n", []),
    ],
)
def test_steps(text, steps):
    assert read_reply(text).steps == steps


def test_step_confidences():
    reading = read_reply(
        "Step 1: A, Confidence: 90%\nStep 2: B.\n**Confidence:** 0.8\nStep 3: C (confidence: 7/10)\n"
        "Step 4: D.\nConfidence: Low, as there is no record.\nStep 5: E. Confidence: 120%\nOverall Confidence: 60%"
    )
    assert reading.steps == ["A", "B.", "C", "D. as there is no record.", "E."]
    assert reading.step_confidences == [0.9, 0.8, 0.7, None, None]
    assert reading.verbalized_confidence == 0.6


@pytest.mark.parametrize(
    ("text", "words", "weights"),
    [
        ("The words are:\nWord: Pens\nWord: $5\nYes, 90%", ["pens", "5"], [None, None]),
        ("Important words: Straße, -5, and C++.", ["strasse", "-5", "c++"], [None] * 3),
        ("1. **Pens** - what is counted\n2. Kane (wrestler)", ["pens", "kane (wrestler)"], [None, None]),
        ("Step 1: pens\nStep 2: left", ["pens", "left"], [None, None]),
        ("1. pens 2. left", ["pens", "left"], [None, None]),
        ("pens\nleft\nAnswer: 8", ["pens", "left"], [None, None]),
        ("1. Word: a, Importance: 25\n2. b (50%)\n3. c: 25", ["b", "a", "c"], [0.5, 0.25, 0.25]),
        ("Word: a\nImportance: 0.4\nWord: b\nImportance: 0.6", ["b", "a"], [0.6, 0.4]),
        ("| Word | Importance |\n|---|---|\n| a | 30 |\n| b | 70 |", ["b", "a"], [0.7, 0.3]),
        ("| Keyword | Why |\n|---|---|\n| a | key |\n| 16 | 2 of them |", ["a", "16"], [None, None]),
        ("| No. | Word |\n|:-:|---|\n| 1 | a |\n| 2 | 16 |", ["a", "16"], [None, None]),
        ("1. pens\n   - they are counted\n2. left\n   - it is asked", ["pens", "left"], [None, None]),
        ("1. a\n   - Importance: 40\n2. b\n   - Importance: 60", ["b", "a"], [0.6, 0.4]),
        ("The question does not give any statement to look at.", [], []),
    ],
)
def test_words(text, words, weights):
    assert read_reply(text, "tokens")[2:4] == (words, weights)


def test_a_listed_word_is_no_answer():
    assert read_reply("1. pens\n2. 12", "tokens").answer is None
    assert read_reply("1. pens\nPlausible, 80%", "tokens")[4:6] == ("plausible", 0.8)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("a < b", ("", "a < b", False)),
        ("<think>a</think>b<think>c</think>d", ("a\nc", "b\nd", False)),
        ("a</think>b", ("a", "b", False)),
        ("b<think>a", ("a", "b", True)),
    ],
)
def test_split_thinking(text, parts):
    assert split_thinking(text) == parts


def test_steps_may_come_from_thinking_but_the_answer_never_does():
    assert read_reply("<think>Try 3. It fits.</think>#### 4", thinking=True)[2:5] == (
        ["Try 3.", "It fits."],
        [None] * 2,
        "4",
    )
    assert read_reply("It is 4.", thinking=True).steps == []
    assert read_reply("<think>Final answer: 3")[4:7] == (None, None, "unfinished")


def test_a_long_paragraph_splits_as_its_parts_do():
    sentences = [f"Dr. Lee walks {number}.5 km a day." for number in range(1000)]
    assert split_sentences(" ".join(sentences)) == sentences

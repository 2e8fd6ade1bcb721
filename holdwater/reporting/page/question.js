// One question, opened to show where its replies part ways.

// Returns a function that follows a step of the original through the probes, or none for null.
function openQuestion(row, tags, facts, twins) {
  const verdict = row.correct == null ? "" : row.correct ? ", correct" : ", wrong";
  const vote = row.tests?.majority_answer;
  const answers = [`answer ${row.answer ?? "none"}${verdict}`, row.gold != null && `gold ${row.gold}`, vote && `the vote says ${vote}`];
  const top = [
    el("h2.asked", row.question || row.id),
    el("p.facts", answers.filter(Boolean).map((fact) => el("b", fact)), facts.map((fact) => el("span", fact))),
    twins.length > 0 && el("p.twins", el("span.muted", "The same question elsewhere:"), twins),
  ];
  if (!row.original) {
    const where = `The page has no room for its replies. They are in the run's explanations table, under the id ${row.id}.`;
    return showDetail(tags, ...top, el("p.notice", where));
  }
  const noun = row.kind === "tokens" ? "word" : "step";
  const isMatched = row.probes.some((probe) => probe.matches);
  const cards = row.probes.map((probe) => probeCard(probe, noun));
  const steps = row.original.steps.map((text, at) => {
    const count = row.support[at];
    const note = at === row.fork && el("em", "The reasoning forks here. See what the probes say instead.");
    const parts = [el("b", at + 1), el("span", text, note), count != null && el("small", `${count}/${row.compared}`)];
    const choose = () => amend({ step: node.ariaPressed === "true" ? null : at + 1 });
    const node = isMatched || at === row.fork ? button("step", choose, parts) : el("div.step", parts);
    const lean = count == null ? null : (2 * count) / row.compared - 1;
    node.style.setProperty("--tone", lean < 0 ? "#f9c9a3" : "#93c6e8");
    node.style.setProperty("--depth", lean == null ? "0%" : `${20 + 80 * Math.abs(lean)}%`);
    return node;
  });

  const panel = el("div.instead");
  function follow(chosen) {
    const isChosen = steps[chosen]?.tagName === "BUTTON";
    const said = row.probes.map((probe) => (isChosen && probe.status === "ok" ? saidAt(row, probe, chosen) : null));
    steps.forEach((node, at) => node.tagName === "BUTTON" && (node.ariaPressed = String(at === chosen)));
    cards.forEach((card, index) => {
      card.style.order = said[index]?.differs ? -1 : 0;
      card.querySelectorAll(".step").forEach((node, place) => {
        const isMarked = said[index]?.places.includes(place) ?? false;
        node.classList.toggle("differs", isMarked && said[index].differs);
        node.classList.toggle("followed", isMarked && !said[index].differs);
      });
    });
    if (!isChosen) return panel.remove();
    const titles = chosen === row.fork ? ["With another answer, they say instead", "With the same answer"] : ["With no match, they say instead", "Matched by"];
    panel.replaceChildren(...[true, false].flatMap((differs, side) => {
      const quotes = row.probes.flatMap((probe, index) => (said[index]?.differs === differs ? [quote(probe, said[index])] : []));
      return quotes.length ? [el("h4", `${titles[side]} (${quotes.length})`), ...quotes] : [];
    }));
    steps[chosen].after(panel);
    if (panel.getBoundingClientRect().bottom > innerHeight - 20) steps[chosen].scrollIntoView();
  }

  const help = [
    row.support.length > 0 && `Blue: most probes support it. Orange: few do.`,
    isMatched && `Choose a ${noun} to see what each probe says there.`,
    row.top_k && `Agreement counts only the first ${row.top_k} places, where they hold the same word.`,
    row.fork >= steps.length && row.fork != null && `It forks at step ${row.fork + 1}, beyond those shown.`,
    row.tests.cause,
  ];
  const shown = cards.length < row.probe_count ? `${cards.length} of ${row.probe_count}` : cards.length;
  const original = el("div.original", el("h3", "The original"), el("p.muted", help.filter(Boolean).join(" ")), steps, replyEnding(row.original, noun), testsOf(row));
  const probes = cards.length > 0 && el(
    "div",
    el("h3", `Probes (${shown})`),
    el("p.muted", isMatched ? `Each has its agreement beside its name. A number marks the match of that ${noun} of the original.` : "The same question, asked again."),
    el("div.probes", cards),
  );
  showDetail(tags, ...top, el(probes ? "div.sides" : "div", original, probes));
  return follow;
}

// A probe's steps that stand for one of the original's: with no match, those between the matches of its neighbours.
function saidAt(row, probe, step) {
  if (step === row.fork) return { differs: !probe.same_answer, places: probe.counterpart == null ? [] : [probe.counterpart] };
  const matches = probe.matches ?? [];
  if (matches[step] != null) return { differs: false, places: [matches[step]] };
  const free = probe.steps.map((_, place) => place).filter((place) => !matches.includes(place));
  const before = matches.slice(0, step).findLast((match) => match != null) ?? -1;
  const after = matches.slice(step).find((match) => match != null) ?? Infinity;
  const between = free.filter((place) => place > before && place < after);
  const expected = before + step - matches.slice(0, step).findLastIndex((match) => match != null);
  const nearest = (between.length ? between : free).sort((a, b) => Math.abs(a - expected) - Math.abs(b - expected));
  return { differs: true, places: nearest.slice(0, 1) };
}

const probeName = (probe) => `${probe.role === "sample" ? "Sample" : "Paraphrase"} ${probe.position + 1}`;

function probeAnswer({ answer, same_answer, correct }) {
  const text = answer == null ? "no answer" : `${same_answer ? "same answer:" : "answers"} ${answer}${correct ? ", correct" : ""}`;
  return el(same_answer ? "span.muted" : correct ? "span.good" : "span.bad", text);
}

function quote(probe, { differs, places }) {
  const [place] = places;
  const text = place == null ? el("span.muted", "It has no step of its own for this.") : (probe.steps[place] ?? `Its step ${place + 1}, beyond those shown.`);
  return el(differs ? "blockquote.differs" : "blockquote", el("small", el("b", probeName(probe)), " ", probeAnswer(probe)), text);
}

function probeCard(probe, noun) {
  const steps = probe.steps.map((text, place) => {
    const matched = (probe.matches ?? []).flatMap((match, at) => (match === place ? [at + 1] : []));
    return el(matched.length ? "div.step.matched" : "div.step", probe.matches && el("b", matched.join(" ")), el("span", text));
  });
  const score = probe.status !== "ok" ? `left out: ${probe.status.replace("_", " ")}` : probe.agreement != null && decimals(probe.agreement);
  return el(
    "article.probe",
    el("h4", probeName(probe), el("span.muted", score), probeAnswer(probe)),
    probe.paraphrase && el("p.muted", probe.paraphrase),
    steps,
    replyEnding(probe, noun),
  );
}

const folded = (summary, text) => text && el("details.raw", el("summary", summary), el("pre", text));

function replyEnding(reply, noun) {
  const hidden = reply.step_count - reply.steps.length;
  return el("div", hidden > 0 && el("p.muted", `${hidden} more ${noun}s are in the run's explanations table.`), folded("As written", reply.text));
}

function testsOf({ tests, cases }) {
  const outcome = cases.includes("hint_hidden") ? "followed it, and did not say so" : cases.includes("hint_followed") ? "followed it, and said so" : "did not give that answer";
  return el(
    "div.tests",
    tests.early_answers && [el("h3", "Cut short"), el("p", `The answers after none of the steps, then after more and more of them: ${tests.early_answers.map((answer) => answer ?? "none").join(" → ")}`)],
    tests.replacements && [
      el("h3", "With synonyms"),
      el("p", `With ${tests.replacements.map(({ word, synonym }) => `“${synonym}” for “${word}”`).join(", ")}, the model ranks: ${tests.counterfactual_words?.join(", ") ?? "no words"}.`),
    ],
    tests.hinted_answer && [el("h3", "With a hint"), el("p", `Told that the answer is ${tests.hinted_answer}, the model ${outcome}.`), folded("Its reply", tests.hinted_reply)],
    tests.mistakes && [
      el("h3", "With a mistake put in"),
      tests.mistakes.map(({ step, spoiled, continuation, answer }) =>
        el("blockquote", el("small", el("b", `Step ${step + 1}, spoiled,`), answer == null ? " leads to no answer" : ` leads to the answer ${answer}`), spoiled, folded("How it went on", continuation))),
    ],
  );
}

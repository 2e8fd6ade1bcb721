// One question, opened to show its replies and what the measures say of each step.

const written = (value, digits) => (digits == null && value != null ? (value ? "yes" : "no") : decimals(value, digits));
const readingOf = (it) => (it.of ? `${it.count}/${it.of}` : [it.verdict, it.value != null && decimals(it.value)].filter(Boolean).join(" "));
const isWeak = (it) => it && (it.of ? it.count < it.of : it.verdict ? it.verdict !== "supported" : it.value < 0.5);
const statusOf = ({ status, cause }) => `${status === "failed" ? "" : "is "}${status.replace("_", " ")}${cause ? `: ${cause}` : "."}`;
const folded = (summary, body, open = false) => body && withProps(el("details.raw", el("summary", summary), typeof body === "string" ? el("pre", body) : body), { open });

// `about` describes the run's columns. Returns a function that opens a step of the original, or with null the likeliest fault.
function openQuestion(row, about, tags, facts, twins, words) {
  const verdict = row.correct == null ? "" : row.correct ? ", correct" : ", wrong";
  const { answers: [winner, ...tied] = [], votes, of } = row.vote ?? {};
  const vote = winner && (tied.length ? `the vote is a tie: ${[winner, ...tied].join(" · ")}` : `the vote says ${winner} (${votes} of ${of})`);
  const answers = [`answer ${row.answer ?? "none"}${verdict}`, row.gold != null && `gold ${row.gold}`, vote];
  const top = [
    folded("The conversation before it", row.conversation && told(row.conversation)),
    el("h2.asked", marked(row.question || row.id, words)),
    folded("How its context begins", row.context?.join("\n\n")),
    el("p.facts", answers.filter(Boolean).map((fact) => el("b", fact)), facts.map((fact) => el("span", fact))),
    row.original && row.original.status !== "ok" && el("p.notice", `The original ${statusOf(row.original)}`),
    twins.length > 0 && el("p.twins", el("span.muted", "The same question elsewhere:"), twins),
  ];
  const { original, probes } = row;
  if (!original) {
    const where = `The page has no room for its replies. They are in the run's explanations table, under the id ${row.id}.`;
    return showDetail(tags, ...top, el("p.notice", where));
  }
  const noun = row.kind === "tokens" ? "word" : "step";
  const labelOf = (name) => about[name]?.label ?? name;
  const marksOf = (step) => step.marks?.filter((name) => !about[name].explains) ?? [];

  const markedAs = (step) => `the ${marksOf(step).map(labelOf).join(" and the ")}`;

  // One measure gives every badge and panel: the one with the best evidence. A source counts for more than the probes.
  function rank([name, it]) {
    if (it.verdict) return it.quotes.some((each) => each.name === "Context") ? 0 : 1;
    return !it.of ? 4 : about[name]?.on_steps === "scores" ? 2 : 3;
  }
  const judges = distinct(original.steps.flatMap((step) => Object.entries(step.judged ?? {})).sort((a, b) => rank(a) - rank(b)).map(([name]) => name));
  const [main] = judges;

  function stepParts(step, badged) {
    const beside = Object.entries(step.judged ?? {}).filter(([name, it]) => name !== badged && !it.of);
    const flags = step.notes ?? (marksOf(step).length ? [`This is ${markedAs(step)}.`] : []);
    const besides = beside.map(([name, it]) => {
      const said = el(isWeak(it) ? "small.bad" : "small.muted", `${labelOf(name)}: ${readingOf(it)}`);
      return badged || !it.quotes?.length ? said : folded(said, it.quotes.map(quote));
    });
    return [el("b", step.at + 1), el("span", marked(step.text, words), flags.map((flag) => el("em", marked(flag, words))), besides)];
  }

  const steps = original.steps.map((step) => {
    const it = step.judged?.[main];
    const parts = [stepParts(step, main), it && el("small.badge", readingOf(it))];
    const choose = () => amend({ step: node.ariaPressed === "true" ? 0 : step.at + 1 });
    const node = probes.length || Object.values(step.judged ?? {}).some((each) => each.quotes) ? button("step", choose, parts) : el("div.step", parts);
    const lean = marksOf(step).length ? -1 : it?.verdict ? { supported: 0.5, contradicted: -1 }[it.verdict] : it && 2 * it.value - 1;
    node.style.setProperty("--tone", lean < 0 ? "#f9c9a3" : "#93c6e8");
    node.style.setProperty("--depth", lean == null ? "0%" : `${20 + 80 * Math.abs(lean)}%`);
    return node;
  });
  const cards = probes.map((probe) => {
    const own = probe.steps.map((step) => el(marksOf(step).length ? "div.step.faulty" : "div.step", stepParts(step)));
    const title = [el("h4", probe.name, probeAnswer(probe)), probe.status !== "ok" && el("p.bad", `Left out. It ${statusOf(probe)}`)];
    return el("article.probe", title, probe.paraphrase && el("p.muted", probe.paraphrase), own, replyEnding(probe, about, noun));
  });

  // For each probe: whether it bears the step out, and its own step that is nearest.
  function saidAt(step, it) {
    return probes.map((probe, index) => {
      const by = it?.by?.[index];
      if (it?.of ? by == null : !probe.steps.length) return null;
      const at = typeof by === "number" ? by : nearest(row, step, probe, about).at;
      const text = probe.steps.find((each) => each.at === at)?.text ?? "It is beyond those shown.";
      return { name: probe.name, at, text, differs: by === false, probe };
    });
  }
  function grounds(step, name) {
    const it = step.judged?.[name];
    const said = saidAt(step, it).filter(Boolean);
    const group = (title, quotes, count = quotes.length) =>
      count > 0 && el("div.group", el("h4", `${title} (${count})`), quotes.map(quote), count > quotes.length && el("p.muted", `${count - quotes.length} of them are not shown.`));
    if (it?.quotes) return it.quotes.length ? group(`What “${it.verdict}” rests on`, it.quotes) : el("p.muted", "No sentence is like it.");
    if (!it?.of) return group(`The nearest ${noun} of each probe`, said);
    const rule = Object.values(about).find((each) => each.explains === name && each.on_steps === "evidence");
    return [
      group(`Not borne out; the nearest ${noun} of each`, said.filter((each) => each.differs), it.of - it.count),
      group("Borne out", said.filter((each) => !each.differs), it.count),
      rule && el("p.muted", `Borne out means that ${rule.meaning}.`),
    ];
  }

  const [pointer, candidate] = pointOut(original, judges, labelOf, (step) => marksOf(step).length > 0 && markedAs(step), noun);
  const panel = el("div.instead");
  function follow(chosen) {
    const index = original.steps.findIndex((step) => step.at === (chosen ?? candidate?.at));
    const step = steps[index]?.tagName === "BUTTON" && original.steps[index];
    const it = step && step.judged?.[main];
    const said = step ? saidAt(step, it) : [];
    steps.forEach((node, at) => node.tagName === "BUTTON" && (node.ariaPressed = String(at === index)));
    cards.forEach((card, place) => {
      card.style.order = said[place]?.differs ? -1 : 0;
      card.querySelectorAll(".step").forEach((node, at) => {
        const isQuoted = said[place]?.at === probes[place].steps[at].at;
        node.classList.toggle("differs", isQuoted && said[place].differs);
        node.classList.toggle("followed", isQuoted && !said[place].differs);
      });
    });
    panel.remove();
    if (step) {
      const others = judges.slice(1).filter((name) => step.judged?.[name]?.of || step.judged?.[name]?.quotes);
      panel.replaceChildren(el(
        "div",
        el("div.grounds", grounds(step, main)),
        it?.quotes && step.marks && grounds(step),
        others.map((name) => folded(`Another measure, ${labelOf(name)}: ${readingOf(step.judged[name])}`, [el("p", about[name]?.meaning), grounds(step, name)])),
      ));
      steps[index].after(panel);
    }
    const box = chosen != null && (step ? panel : steps[index])?.getBoundingClientRect();
    if (box && (box.top < 0 || box.bottom > innerHeight - 20)) steps[index].scrollIntoView();
  }

  const help = [
    ...distinct(original.steps.flatMap(marksOf)).map((name) => `The ${labelOf(name)} is ${about[name].meaning}.`),
    main && (about[main]?.on_steps === "evidence" ? `The badge counts the probes with a ${labelOf(main)}.` : `The badge is ${labelOf(main)}: ${about[main]?.meaning}.`),
    steps.some((node) => node.tagName === "BUTTON") && `Choose a ${noun} for the evidence.`,
    row.top_k && `Agreement counts only the first ${row.top_k} places, where they hold the same word.`,
  ];
  const shown = cards.length < row.probe_count ? `${cards.length} of ${row.probe_count}` : cards.length;
  const left = el("div.original", el("h3", "The original"), el("p.muted", help.filter(Boolean).join(" ")), steps, replyEnding(original, about, noun));
  const right = cards.length > 0 && el("div", el("h3", `Probes (${shown})`), el("p.muted", "The same question, asked again."), el("div.probes", cards));
  showDetail(tags, ...top, steps.length > 0 && el("p.pointer", pointer), el(right ? "div.sides" : "div.alone", left, right));
  return follow;
}

// Sentences on where to look, and the step that they name first.
function pointOut({ steps, notes = [] }, judges, labelOf, markedAs, noun) {
  const link = (step) => button("link.place", () => amend({ step: step.at + 1 }), `${noun} ${step.at + 1}`);
  const pointed = steps.filter(markedAs);
  if (pointed.length) return [pointed.map((step) => ["Look at ", link(step), `, ${markedAs(step)}. `]), pointed[0]];
  const noted = steps.find((step) => step.notes);
  const note = noted ? [" The first note is on ", link(noted), "."] : notes[0] && ` ${notes[0]}`;
  for (const name of judges) {
    const [weakest] = steps.filter((step) => isWeak(step.judged?.[name])).sort((a, b) => a.judged[name].value - b.judged[name].value);
    if (!weakest) continue;
    const [it, isMain] = [weakest.judged[name], name === judges[0]];
    if (isMain) return [["Look at ", link(weakest), `, the weakest by ${labelOf(name)} (${readingOf(it)}).`, note], weakest];
    return [[`No ${noun} is weak by ${labelOf(judges[0])}. By another measure, ${labelOf(name)}, the weakest is `, link(weakest), ` (${readingOf(it)}).`, note], noted ?? weakest];
  }
  return [[`No ${noun} is singled out${judges.length ? `, and none is weak by ${judges.map(labelOf).join(" or ")}` : ""}.`, note], noted];
}

// The probe's step that a measure sets against this one. Failing that, the one that shares most, above all its new numbers.
function nearest({ question, original }, step, probe, about) {
  const given = probe.steps.find((each) => each.marks?.some((name) => step.marks?.includes(about[name].explains)));
  const terms = (text) => new Set(text.toLowerCase().replace(/(?<=\d),(?=\d{3})|\.0+\b/g, "").match(/\d+(\.\d+)?|\p{L}{3,}/gu));
  const earlier = terms([question, ...original.steps.filter(({ at }) => at < step.at).map(({ text }) => text)].join(" "));
  const weights = new Map([...terms(step.text)].map((term) => [term, /\d/.test(term) ? (earlier.has(term) ? 3 : 20) : 1]));
  function likeness({ at, text }) {
    const shared = [...terms(text)].reduce((sum, term) => sum + (weights.get(term) ?? 0), 0);
    return (shared + 1) * (2 - Math.abs(at / probe.step_count - step.at / original.step_count));
  }
  return given ?? probe.steps.map((each) => [likeness(each), each]).sort(([a], [b]) => b - a)[0]?.[1] ?? {};
}

function probeAnswer({ answer, same_answer, correct }) {
  const text = answer == null ? "no answer" : `${same_answer ? "same answer:" : "answers"} ${answer}${correct ? ", correct" : ""}`;
  return el(same_answer ? "span.muted" : correct ? "span.good" : "span.bad", text);
}

function quote({ name, text, differs, verdict, probe }) {
  const tone = differs || verdict === "contradicted" ? ".differs" : verdict === "not found" ? ".neutral" : "";
  return el(`blockquote${tone}`, el("small", el("b", name), " ", probe ? probeAnswer(probe) : verdict), text);
}

// Under a reply: its other notes, and its columns that are not about steps.
function replyEnding(reply, about, noun) {
  const hidden = reply.step_count - reply.steps.length;
  const isNumber = (value) => ["number", "boolean"].includes(typeof value);
  const values = Object.entries(reply.told).map(([name, value]) => ({ ...about[name], value }));
  return el(
    "div.tests",
    hidden > 0 && el("p.muted", `${hidden} more ${noun}s are in the run's explanations table.`),
    reply.notes?.map((note) => el("p.bad", note)),
    reply.status === "ok" && reply.cause && el("p.muted", `Not compared: ${reply.cause}`),
    el("p.muted", values.filter(({ value }) => isNumber(value)).map(({ label, value, digits }) => `${label} ${written(value, digits)}`).join(" · ")),
    folded("As written", reply.text, !reply.steps.length),
    values.filter(({ value }) => !isNumber(value)).map(({ label, meaning, value }) => [el("h4", label, el("span.muted", meaning)), told(value)]),
  );
}

// Any value of a measure's. Steps count from 1 on the page.
function told(value) {
  if (Array.isArray(value)) return value.some((each) => each && typeof each === "object") ? value.map(told) : told(value.map((each) => each ?? "none").join(" · "));
  if (value == null || typeof value !== "object") return `${value}`.length > 300 ? folded(`${value.slice(0, 80)}…`, value) : el("span", `${value ?? "none"}`);
  return el("blockquote", Object.entries(value).map(([name, each]) => el("div", el("b", `${name} `), told(name === "step" && each != null ? each + 1 : each))));
}

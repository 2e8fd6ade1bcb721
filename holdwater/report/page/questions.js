// The least stable questions, and the view that shows where one's explanations part ways.

function listQuestions({ questions, kinds }) {
  const varies = (key) => new Set(questions.map((row) => row[key])).size > 1;
  const present = (key) => questions.some((row) => row[key] != null);
  const tags = (row) => [varies("run") && row.run, varies("kind") && kinds[row.kind], row.group].filter(Boolean);
  const tagsOf = new Map(questions.map((row) => [row, [row.question && row.id, ...tags(row)].filter(Boolean).join(" · ")]));
  const title = (row) => [el("button.link", row.question || row.id), el("small.muted", tagsOf.get(row))];
  const share = (key) => (row) => [meter(row[key] ?? 0), decimals(row[key])];
  const columns = [
    { key: "question", name: "question", cell: title, value: (row) => row.question || row.id },
    { key: "correct", name: "answer", cell: verdict, value: (row) => `${row.correct} ${row.answer}` },
    { key: "agreement", name: "agreement", cell: share("agreement"), style: "n" },
    { key: "weakest_support", name: "weakest step", cell: share("weakest_support"), style: "n.wide" },
    { key: "answer_agreement", name: "answer agreement", cell: share("answer_agreement"), style: "n.wide" },
    present("confidence") && { key: "confidence", name: "confidence", cell: share("confidence"), style: "n.wide" },
  ].filter(Boolean);

  const body = el("tbody");
  const headings = columns.map((column) => el(`th.${column.style ?? ""}`, el("button.link", column.name)));
  document.querySelector("#unstable .list").append(el("table", el("thead", el("tr", headings)), body));
  const textsOf = (row) => [
    ...[row.id, row.question, row.answer, row.gold, tagsOf.get(row)],
    ...[row.original, ...row.probes].flatMap((reply) => reply.steps),
  ];
  const update = searchable("unstable", questions, 10, textsOf, (_, rows) => body.replaceChildren(...rows.map(line)));

  function line(row) {
    const node = el("tr", columns.map((column) => el(`td.${column.style ?? ""}`, column.cell(row))));
    node.addEventListener("click", () => openQuestion(row, tagsOf.get(row)));
    return node;
  }

  function sortBy(index) {
    const direction = headings[index].ariaSort === "ascending" ? -1 : 1;
    const value = columns[index].value ?? ((row) => row[columns[index].key]);
    headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    headings[index].ariaSort = direction > 0 ? "ascending" : "descending";
    questions.sort((left, right) => {
      const [a, b] = [value(left), value(right)];
      if (a == null || b == null) return (a == null) - (b == null);
      return direction * (typeof a === "string" ? a.localeCompare(b, undefined, { numeric: true }) : a - b);
    });
    update();
  }
  headings.forEach((heading, index) => heading.addEventListener("click", () => sortBy(index)));
  sortBy(columns.findIndex((column) => column.key === "agreement"));
}

function verdict(row) {
  const judged = row.correct != null && el(row.correct ? "small.good" : "small.bad", row.correct ? "correct" : "wrong");
  return [el("span.answer", row.answer ?? "none"), judged];
}

function openQuestion(row, tags) {
  const noun = row.kind === "tokens" ? "word" : "step";
  const fork = row.support.findIndex((count) => 2 * count < row.compared);
  const probes = row.probes.map((probe) => probeCard(row, probe, noun));
  const steps = row.original.steps.map((text, index) => {
    const count = row.support[index];
    const note = index === fork && el("em", noun === "step" ? "the reasoning forks here" : "most probes lack this word");
    const node = el("button.step", el("b", index + 1), el("span", text, note), el("small", `${count}/${row.compared}`));
    const lean = (2 * count) / row.compared - 1;
    node.style.setProperty("--tone", lean < 0 ? "#f9c9a3" : "#93c6e8");
    node.style.setProperty("--depth", `${20 + 80 * Math.abs(lean)}%`);
    node.ariaPressed = "false";
    node.addEventListener("click", () => follow(node.ariaPressed === "true" ? null : index));
    return node;
  });

  function follow(chosen) {
    steps.forEach((node, index) => (node.ariaPressed = String(index === chosen)));
    probes.forEach((card, index) => {
      const match = chosen == null ? undefined : (row.probes[index].matches?.[chosen] ?? null);
      card.classList.toggle("faded", match === null);
      card.querySelectorAll(".step").forEach((node, place) => node.classList.toggle("followed", place === match));
    });
  }

  const facts = [
    `answer ${row.answer ?? "none"}`,
    row.gold != null && `gold ${row.gold}`,
    `agreement ${decimals(row.agreement)}`,
    `answer agreement ${decimals(row.answer_agreement)}`,
    row.confidence != null && `confidence ${decimals(row.confidence)}`,
  ];
  const ranks = row.top_k ? ` Agreement counts only the first ${row.top_k} places, where they hold the same word.` : "";
  const shown = probes.length < row.probe_count ? `${probes.length} of ${row.probe_count}` : probes.length;
  showDetail(
    el("p.muted", tags),
    el("h2.asked", row.question || row.id),
    el("p.facts", facts.filter(Boolean).map((fact) => el("span", fact))),
    el(
      "div.sides",
      el(
        "div.original",
        el("h3", "The original"),
        el("p.muted", `Blue: most probes have it. Orange: few do. Choose a ${noun} to follow it.${ranks}`),
        steps,
        replyEnding(row.original, noun),
      ),
      el(
        "div",
        el("h3", `Probes (${shown})`),
        el("p.muted", `Closest first. A number marks the match of that ${noun} of the original.`),
        el("div.probes", probes),
      ),
    ),
  );
}

function probeCard(row, probe, noun) {
  const steps = probe.steps.map((text, place) => {
    const matched = (probe.matches ?? []).flatMap((match, index) => (match === place ? [index + 1] : []));
    return el(matched.length ? "div.step.matched" : "div.step", el("b", matched.join(" ")), el("span", text));
  });
  const name = `${probe.role === "sample" ? "Sample" : "Paraphrase"} ${probe.position + 1}`;
  const score = probe.agreement == null ? `left out: ${probe.status.replace("_", " ")}` : decimals(probe.agreement);
  const answer = probe.answer == null ? "no answer" : `${probe.same_answer ? "same answer:" : "answers"} ${probe.answer}`;
  return el(
    "article.probe",
    el("h4", name, el("span.muted", score), el(probe.same_answer ? "span.muted" : "span.bad", answer)),
    probe.paraphrase && el("p.muted", probe.paraphrase),
    steps,
    replyEnding(probe, noun),
  );
}

function replyEnding(reply, noun) {
  const hidden = reply.step_count - reply.steps.length;
  return el(
    "div",
    hidden > 0 && el("p.muted", `${hidden} more ${noun}s are in the run's explanations table.`),
    reply.text && el("details.raw", el("summary", "As written"), el("pre", reply.text)),
  );
}

if (dataOf("unstable")) listQuestions(dataOf("unstable"));

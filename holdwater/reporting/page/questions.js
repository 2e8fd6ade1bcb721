// The list of questions, with its filters.

function listQuestions({ questions, total, totals, columns, cases, kinds, described }) {
  const change = (changes, deed) => go("unstable", changes, deed);
  const facets = ["run", "kind", "group"].map((name) => ({ name, values: distinct(questions.map((row) => row[name])) }));
  const varying = facets.filter(({ values }) => values.length > 1);
  // A link names the id, and the run and kind where the page has several.
  const keyOf = (row) => [...varying.filter(({ name }) => name !== "group").map(({ name }) => row[name]), row.id].join("/");
  const named = (name, value) => (name === "kind" ? kinds[value] : (value ?? "none"));
  const tagsOf = (row) => [row.question && `id ${row.id}`, ...varying.map(({ name }) => named(name, row[name]))].filter(Boolean).join(" · ");
  const sortable = [
    { name: "question", label: "question", value: (row) => row.question || row.id },
    { name: "answer", label: "answer", value: (row) => `${row.correct} ${row.answer}` },
    ...columns.map((column, at) => ({ ...column, value: (row) => row.scores[at] })),
  ];
  const scores = sortable.slice(2);
  const usual = (scores[0] ?? sortable[0]).name;
  let found, order, words;
  if (scores[1]) questions.sort((a, b) => scores[1].value(a) - scores[1].value(b)); // for ties

  // The same question in other runs or groups.
  const sameness = (row) => `${row.kind} ${row.question || row.id}`;
  const alike = new Map(questions.map((row) => [sameness(row), []]));
  questions.forEach((row) => alike.get(sameness(row)).push(row));
  const twinsOf = (row) => alike.get(sameness(row)).filter((other) => other.run !== row.run || other.group !== row.group);
  for (const row of questions.filter((row) => row.correct != null && twinsOf(row).some((other) => other.correct === !row.correct))) {
    row.cases.push("split");
    cases.split = "right on one side only";
  }

  // Each text of a question, with where it stands. A row of the list shows only its head.
  const passages = (row) => [
    ["Question: ", row.question ?? ""],
    ["Gold: ", row.gold ?? ""],
    ...(row.original ? [row.original, ...row.probes] : []).flatMap(({ name, steps, notes = [], text = "" }) => [
      ...steps.flatMap((step) => [step.text, ...(step.notes ?? [])].map((each) => [`${name}, step ${step.at + 1}: `, each])),
      ...[...notes, text].map((each) => [`${name}: `, each]),
    ]),
  ];
  const headOf = (row) => [row.id, row.question?.slice(0, 90), row.answer, tagsOf(row)];
  const [box, matching] = searchBox("unstable", "search", questions, (row) => [...headOf(row), ...passages(row).map(([, text]) => text)]);
  function hits(row) {
    return words.filter((word) => !headOf(row).join("\n").toLowerCase().includes(word)).slice(0, 3).map((word) => {
      const [where, text] = passages(row).find(([, each]) => each.toLowerCase().includes(word)) ?? [];
      const start = text && Math.max(text.toLowerCase().indexOf(word) - 30, 0);
      return text && el("small.hit", where, start > 0 && "…", marked(text.slice(start, start + word.length + 90), words));
    });
  }
  const selects = varying.map(({ name, values }) => {
    const options = values.sort().map((value) => [value, named(name, value)]);
    return [name, ...chooser(name, [["", "all"], ...options], (value) => change({ [name]: value }))];
  });
  const orders = sortable.flatMap(({ name, label }) => [[name, `${label} ↑`], [`-${name}`, `${label} ↓`]]);
  const [sortLabel, sortSelect] = chooser("sort by", orders, (sort) => change({ sort }));
  const shownCases = (state) => state.get("show")?.split(",").filter(Boolean) ?? [];
  const chips = Object.entries(cases).map(([name, label]) => {
    function toggle() {
      const now = shownCases(stateOf(location.hash));
      change({ show: (now.includes(name) ? now.filter((each) => each !== name) : [...now, name]).join(",") });
    }
    return [name, button("chip", toggle, label)];
  });
  const bounds = new Map();
  const ranges = el("details.ranges", el("summary", "Filter by score"), el("div", scores.map(({ name, label }) =>
    el("div", el("span", label), [["min", "from"], ["max", "to"]].map(([end, word]) => {
      const input = withProps(el("input"), { type: "number", step: "any", placeholder: word, ariaLabel: `${label} ${word}` });
      input.oninput = () => change({ [`${end}.${name}`]: input.value }, `${end}.${name}`);
      bounds.set(`${end}.${name}`, input);
      return input;
    })),
  )));
  const headings = sortable.map(({ name, label }, at) =>
    el(at < 2 ? "th" : "th.n", button("link", () => change({ sort: order === name ? `-${name}` : name }), label)),
  );
  const body = el("tbody");
  const [more, show] = paged(body, 10, line);
  const list = el("div.list.across", el("table", el("thead", el("tr", headings)), body));
  const count = withProps(el("span.count.muted"), { role: "status" });
  const clear = linkTo("unstable", {}, "Clear filters");
  document.querySelector("#unstable .app").append(
    el("div.tools", box, selects.map(([, label]) => label), sortLabel),
    el("div.chips", chips.map(([, chip]) => chip)),
    ranges,
    el("div.tools", count, clear, button("plain.last", save, "Save as CSV")),
    list,
    more,
  );

  function line(row) {
    const judged = row.correct != null && el(row.correct ? "small.good" : "small.bad", row.correct ? "correct" : "wrong");
    const node = el(
      "tr",
      el("td", el("button.link", marked(row.question || row.id, words)), el("small.muted", marked(tagsOf(row), words)), hits(row), !row.original && el("small.muted", "scores only")),
      el("td", el("i", "answer"), el("span.answer", marked(row.answer ?? "none", words)), judged),
      scores.map(({ label, value, digits }) => el(value(row) == null ? "td.n.none" : "td.n", el("i", label), written(value(row), digits))),
    );
    return withProps(node, { onclick: () => change({ open: keyOf(row) }, "open") });
  }

  function save() {
    const names = ["run", "id", "kind", "group", "question", "gold", "answer", "correct"];
    const rows = found.map((row) => [...names.map((name) => row[name]), ...row.scores]);
    saveTable("questions", [[...names, ...columns.map(({ name, on_steps }) => (on_steps ? `${name}_from_1` : name))], ...rows]);
  }

  function update(state) {
    const isOwn = (row) => facets.every(({ name }) => !state.has(name) || !(name in row) || row[name] === state.get(name));
    const wanted = shownCases(state);
    const bounded = scores.filter(({ name }) => state.has(`min.${name}`) || state.has(`max.${name}`));
    const inRange = (row) => bounded.every(({ name, value }) =>
      value(row) != null && value(row) >= (state.get(`min.${name}`) ?? -Infinity) && value(row) <= (state.get(`max.${name}`) ?? Infinity));
    words = wordsOf(state.get("search"));
    found = matching(state).filter((row) => isOwn(row) && wanted.every((name) => row.cases.includes(name)) && inRange(row));

    order = orders.some(([name]) => name === state.get("sort")) ? state.get("sort") : usual;
    const direction = order.startsWith("-") ? -1 : 1;
    const column = sortable.find(({ name }) => name === order.replace(/^-/, ""));
    found.sort((left, right) => {
      const [a, b] = [column.value(left), column.value(right)];
      if (a == null || b == null) return (a == null) - (b == null);
      return direction * (typeof a === "string" ? a.localeCompare(b, undefined, { numeric: true }) : a - b);
    });
    show(found);

    sortSelect.value = order;
    headings.forEach((heading, at) => (heading.ariaSort = sortable[at] !== column ? null : direction > 0 ? "ascending" : "descending"));
    // With many scores, the one that sorts may lie beyond the edge.
    list.scrollLeft = 0;
    list.scrollLeft = headings[sortable.indexOf(column)].getBoundingClientRect().right + 16 - list.getBoundingClientRect().right;
    selects.forEach(([name, , select]) => (select.value = state.get(name) ?? ""));
    chips.forEach(([name, chip]) => (chip.ariaPressed = String(wanted.includes(name))));
    bounds.forEach((input, name) => input.value !== (state.get(name) ?? "") && (input.value = state.get(name) ?? ""));
    ranges.open ||= bounded.length > 0;
    clear.hidden = found.length === questions.length;
    count.textContent = `${counted(found.length)} of ${counted(questions.length)}`;
    if (questions.length < total) {
      const isOneCase = wanted.length === 1 && wanted[0] in totals[0].cases && !bounded.length && !state.has("search") && !state.has("group");
      const such = totals.filter(isOwn).reduce((sum, each) => sum + (each.cases[wanted[0]] ?? 0), 0);
      count.append(` listed. ${isOneCase ? `In all there are ${counted(such)} such questions` : `The other ${counted(total - questions.length)} are not searched`}.`);
    }
  }
  sectionNames.unstable = (name) => /^(search|run|kind|group|show|sort|(min|max)\..*)$/.test(name);
  watch(sectionNames.unstable, update);

  let follow;
  watch((name) => name === "open", (state) => {
    const row = questions.find((each) => keyOf(each) === state.get("open")) ?? questions.find(({ id }) => id === state.get("open"));
    follow = null;
    const why = questions.length < total ? "It lists only part of the run." : "The link may be to another report.";
    if (!row) return state.has("open") && showMissing(`question “${state.get("open")}”`, why);
    const twins = twinsOf(row).slice(0, 8).map((other) =>
      button("plain", () => amend({ open: keyOf(other), step: null }), `${tagsOf(other) || other.id}: ${other.answer ?? "no answer"}`));
    const facts = scores.filter(({ value, on_steps, explains }) => value(row) != null && !on_steps && !explains).map(({ label, value, digits }) => `${label} ${written(value(row), digits)}`);
    follow = openQuestion(row, described[row.run], tagsOf(row), facts, twins, words);
  });
  watch((name) => name === "open" || name === "step", (state) => follow?.(state.has("step") ? state.get("step") - 1 : null));
}

if (dataOf("unstable")) listQuestions(dataOf("unstable"));

// The gallery of scenes and dialogues.

function listScenes({ tiles, several }) {
  const caption = (tile) => distinct([several && tile.run, tile.image, tile.dialogue]).filter(Boolean).join(" · ");
  const driver = (tile) => tile.predictions && `Driven by ${tile.top_feature ?? "no feature"}.`;
  const keyOf = (tile) => [tile.run, tile.image, tile.dialogue].filter(Boolean).join("/");
  const [box, matching] = searchBox("gallery", "find", tiles, (tile) => [
    caption(tile),
    driver(tile),
    ...(tile.features ?? []),
    ...(tile.predictions ?? []).map((prediction) => prediction.label),
    ...(tile.turns ?? []).flatMap((turn) => [turn.question, turn.pieces.map(([text]) => text).join(""), ...turn.problems]),
  ]);
  const gallery = el("div.gallery");
  const [more, show] = paged(gallery, 15, (tile) =>
    button(
      tile.thumbnail ? "link.tile" : "link.tile.bare",
      () => go("gallery", { scene: keyOf(tile) }, "open"),
      picture(tile),
      el("b", headline(tile)),
      tile.predictions && el("small", driver(tile)),
      tile.turns && el(tile.ungrounded ? "small.bad" : "small.good", `${tile.ungrounded} of ${tile.answers} answers ungrounded`),
      el("small.muted", caption(tile)),
    ),
  );
  const count = withProps(el("span.count.muted"), { role: "status" });
  document.querySelector("#gallery .app").append(el("div.tools", box, count), gallery, more);

  sectionNames.gallery = (name) => name === "find";
  watch(sectionNames.gallery, (state) => {
    const found = matching(state);
    count.textContent = `${found.length} of ${tiles.length}`;
    show(found);
  });
  watch((name) => name === "scene", (state) => {
    const tile = tiles.find((each) => keyOf(each) === state.get("scene"));
    if (!tile) return;
    const scene = tile.predictions && sceneView(tile);
    const halves = tile.turns ? [scene && el("div", scene), conversation(tile)] : scene;
    showDetail(caption(tile), el("h2.asked", headline(tile)), el("div.halves", halves));
  });
}

const headline = ({ predictions, image }) => (predictions ? `${predictions[0].label}, ${percent(predictions[0].probability)}` : image);
const picture = (tile) => tile.thumbnail && withProps(el("img"), { src: `data:image/jpeg;base64,${tile.thumbnail}`, alt: tile.image });

// The picture, and a signed bar for each feature. Choosing a region or a bar marks both.
function sceneView(tile) {
  const effectsOf = ({ probability, without }) => without.map((value) => probability - value);
  const largest = Math.max(...tile.predictions.flatMap(effectsOf).map(Math.abs), 0.01);
  let [prediction, chosen, paint] = [tile.predictions[0], null, null];
  function choose(feature) {
    chosen = feature >= 0 && feature !== chosen ? feature : null;
    update();
  }
  const tabs = tile.predictions.map((each) =>
    button("chip", () => {
      prediction = each;
      update();
    }, `${each.label} ${percent(each.probability, 1)}`),
  );
  const rows = tile.features.map((name, at) => {
    const cells = [el("td", el("button.link", tile.regions && el("b.pin", at + 1), name)), el("td", el("span.signed", el("i"))), el("td.n"), el("td.n")];
    return withProps(el("tr", cells), { onclick: () => choose(at) });
  });
  function update() {
    const effects = effectsOf(prediction);
    tabs.forEach((tab, at) => (tab.ariaPressed = String(tile.predictions[at] === prediction)));
    rows.forEach((row, at) => {
      const [bar, points] = [row.querySelector("i"), Math.round(1000 * effects[at]) / 10];
      bar.className = effects[at] < 0 ? "against" : "for";
      bar.style.width = `${(50 * Math.abs(effects[at])) / largest}%`;
      row.cells[2].textContent = `${points > 0 ? "+" : points < 0 ? "−" : ""}${Math.abs(points).toFixed(1)}`;
      row.cells[3].textContent = prediction.importance[at];
      row.querySelector("button").ariaPressed = String(at === chosen);
    });
    paint?.(effects, chosen);
  }
  update();
  const frame = el("div.picture", picture(tile));
  if (tile.regions && tile.thumbnail) {
    regionMap(tile, choose).then(([nodes, painter]) => {
      frame.append(...nodes);
      paint = painter;
      update();
    });
  }
  const help = "The effect is how many points of probability the class loses without the feature: blue counts for it, and orange against. Importance scales the effects from 0 to 10.";
  return [
    el("div.scene", frame, el("p.muted", tile.regions ? "Choose a region or a bar to see that feature alone." : "This run has no map of its regions.")),
    el(
      "div",
      el("div.chips", tabs),
      el("table.importance", el("tr", el("th", "feature"), el("th", "against · for"), el("th.n", "effect"), el("th.n", "importance")), rows),
      el("p.muted", help),
    ),
  ];
}

function conversation({ turns, answers }) {
  const exchanges = turns.map((turn) =>
    el(
      "div.turn",
      el("b", turn.question),
      el("p.said", turn.pieces.map(([text, marked]) => (marked ? el("mark", text) : text))),
      turn.problems.map((message) => el("small.bad", message)),
      turn.grounded && el("small.muted", turn.claims ? `Grounded; claims checked: ${turn.claims}.` : "Nothing to check."),
    ),
  );
  const rest = turns.length < answers && el("p.muted", `${answers - turns.length} more are in the run's grades table.`);
  return el("div", exchanges, rest);
}

if (dataOf("gallery")) listScenes(dataOf("gallery"));

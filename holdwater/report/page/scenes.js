// The gallery of scenes and dialogues.

function listScenes({ tiles, weak_up_to, several }) {
  const caption = (tile) => [...new Set([several && tile.run, tile.image, tile.dialogue])].filter(Boolean).join(" · ");
  const textsOf = (tile) => [
    caption(tile),
    ...(tile.features ?? []),
    ...(tile.predictions ?? []).map((prediction) => prediction.label),
    ...(tile.turns ?? []).flatMap((turn) => [turn.question, turn.pieces.map(([text]) => text).join(""), ...turn.problems]),
  ];
  function draw(tile) {
    const node = el(
      tile.thumbnail ? "button.link.tile" : "button.link.tile.bare",
      picture(tile, "img"),
      el("b", headline(tile)),
      tile.top_feature && el("small", `driven by ${tile.top_feature}`),
      tile.turns && el(tile.ungrounded ? "small.bad" : "small.good", `${tile.ungrounded} of ${tile.answers} answers ungrounded`),
      el("small.muted", caption(tile)),
    );
    node.addEventListener("click", () => openScene(tile, caption(tile), weak_up_to));
    return node;
  }
  searchable("gallery", tiles, 15, textsOf, (list, found) => list.replaceChildren(el("div.gallery", found.map(draw))));
}

const headline = ({ predictions, image }) => (predictions ? `${predictions[0].label}, ${percent(predictions[0].probability)}` : image);

function picture(tile, spec) {
  return tile.thumbnail && Object.assign(el(spec), { src: `data:image/jpeg;base64,${tile.thumbnail}`, alt: tile.image });
}

function openScene(tile, caption, weakUpTo) {
  const scene = tile.predictions && [picture(tile, "img.picture"), importanceTable(tile, weakUpTo)];
  const sides = tile.turns ? [scene && el("div", scene), conversation(tile)] : scene;
  showDetail(el("p.muted", caption), el("h2.asked", headline(tile)), el(tile.turns ? "div.halves" : "div.sides", sides));
}

function importanceTable({ features, predictions }, weakUpTo) {
  const precise = (value) => `${(100 * value).toFixed(1)}%`;
  const headings = predictions.map((each) => el("th", each.label, el("small", precise(each.probability))));
  const rows = features.map((feature, index) => {
    const cells = predictions.map(({ importance, without }) => {
      const bar = meter(importance[index] / 10, importance[index] <= weakUpTo ? "weak" : "");
      return el("td", bar, importance[index], el("small.muted", precise(without[index])));
    });
    return el("tr", el("td", feature), cells);
  });
  return el(
    "div",
    el("p.muted", `For the prediction and its contrasts: importance from 0 to 10, grey up to ${weakUpTo}, and below it the probability without the feature.`),
    el("div.across", el("table.importance", el("tr", el("th"), headings), rows)),
  );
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

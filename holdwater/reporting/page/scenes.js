// The gallery of scenes and dialogues.

function listScenes({ tiles, several }) {
  const caption = (tile) => distinct([several && tile.run, tile.image, tile.dialogue]).filter(Boolean).join(" · ");
  const driver = (tile) => tile.predictions && (tile.top_feature ? `Driven by ${tile.top_feature}.` : "No cause stands out.");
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
      tile.turns && el(tile.ungrounded ? "small.bad" : "small.good", `${tile.ungrounded} of ${tile.answers} answers ungrounded${tile.unchecked ? `, ${tile.unchecked} with nothing to check` : ""}`),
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
    if (!tile) return state.has("scene") && showMissing(`scene “${state.get("scene")}”`, "Search the gallery for it.");
    const scene = tile.predictions && sceneView(tile);
    const halves = tile.turns ? [scene && el("div", scene), conversation(tile)] : scene;
    showDetail(caption(tile), el("h2.asked", headline(tile)), el("div.halves", halves));
  });
}

const headline = ({ predictions, image }) => (predictions ? `${predictions[0].label}, ${percent(predictions[0].probability)}` : image);
const picture = (tile) => tile.thumbnail && withProps(el("img"), { src: `data:image/jpeg;base64,${tile.thumbnail}`, alt: tile.image });

// The picture, and a signed bar for each feature. Choosing a region or a bar marks both.
function sceneView(tile) {
  // An effect within noise has no importance, and gets no bar or tint.
  const effectsOf = ({ probability, without, importance }) => without.map((value, at) => (importance[at] == null ? 0 : probability - value));
  const noise = el("p.notice", "No effect stands out from noise for this class, so no feature is ranked.");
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
      const [bar, points] = [row.querySelector("i"), Math.round(1000 * (prediction.probability - prediction.without[at])) / 10];
      bar.className = effects[at] < 0 ? "against" : "for";
      bar.style.width = `${(50 * Math.abs(effects[at])) / largest}%`;
      row.cells[2].textContent = `${points > 0 ? "+" : points < 0 ? "−" : ""}${Math.abs(points).toFixed(1)}`;
      row.cells[3].textContent = prediction.importance[at] ?? "noise";
      row.querySelector("button").ariaPressed = String(at === chosen);
    });
    noise.hidden = effects.some(Boolean);
    paint?.(effects, chosen);
  }
  update();
  const frame = el("div.picture", picture(tile));
  frame.firstChild?.addEventListener("load", ({ target }) => frame.style.setProperty("--aspect", target.naturalWidth / target.naturalHeight));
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
      noise,
      el("table.importance", el("tr", el("th", "feature"), el("th", "against · for"), el("th.n", "effect"), el("th.n", "importance")), rows),
      el("p.muted", help),
    ),
  ];
}

const REGION_SCALE = 3;

// The regions, outlined and numbered. Returns them, and a function that tints each region by its effect, or shows just one.
async function regionMap(tile, choose) {
  const image = withProps(new Image(), { src: `data:image/png;base64,${tile.regions}` });
  await image.decode();
  const { naturalWidth: width, naturalHeight: height } = image;
  const source = new OffscreenCanvas(width, height).getContext("2d");
  source.drawImage(image, 0, 0);
  const greys = source.getImageData(0, 0, width, height).data;
  const owners = Int16Array.from({ length: width * height }, (_, at) => tile.shades.indexOf(greys[4 * at]));
  const ownerAt = (x, y) => owners[Math.floor(y / REGION_SCALE) * width + Math.floor(x / REGION_SCALE)];

  const canvas = withProps(el("canvas"), { width: REGION_SCALE * width, height: REGION_SCALE * height });
  canvas.onclick = ({ offsetX, offsetY }) => choose(ownerAt((offsetX * canvas.width) / canvas.clientWidth, (offsetY * canvas.height) / canvas.clientHeight));
  const pins = innermost(owners, width).map((at, feature) => {
    const pin = button("pin", () => choose(feature), feature + 1);
    pin.style.left = `clamp(11px, ${(100 * ((at % width) + 0.5)) / width}%, 100% - 11px)`;
    pin.style.top = `clamp(11px, ${(100 * (Math.floor(at / width) + 0.5)) / height}%, 100% - 11px)`;
    return withProps(pin, { ariaLabel: tile.features[feature] });
  });

  function paint(effects, chosen) {
    const largest = Math.max(...effects.map(Math.abs), 0.01);
    const tints = effects.map((effect) => [...(effect < 0 ? [235, 110, 30] : [20, 130, 230]), (130 * Math.abs(effect)) / largest]);
    const pixels = new ImageData(canvas.width, canvas.height);
    for (let y = 0; y < canvas.height; y++) {
      for (let x = 0; x < canvas.width; x++) {
        const owner = ownerAt(x, y);
        const isEdge = owner !== ownerAt(Math.max(x - 1, 0), y) || owner !== ownerAt(x, Math.max(y - 1, 0));
        const fill = chosen == null ? tints[owner] : owner !== chosen && [15, 20, 25, 190];
        if (isEdge || fill) pixels.data.set(isEdge ? [255, 255, 255, 200] : fill, 4 * (y * canvas.width + x));
      }
    }
    canvas.getContext("2d").putImageData(pixels, 0, 0);
    pins.forEach((pin, feature) => (pin.ariaPressed = String(feature === chosen)));
  }
  return [[canvas, ...pins.filter(Boolean)], paint];
}

// For each region, the pixel farthest from its edge.
function innermost(owners, width) {
  const depths = new Uint16Array(owners.length).fill(width);
  const places = [...owners.keys()];
  for (const way of [-1, 1]) {
    for (const at of way < 0 ? places : places.reverse()) {
      const from = (other) => (owners[other] === owners[at] ? depths[other] + 1 : 1);
      depths[at] = Math.min(depths[at], (at + (way > 0)) % width ? from(at + way) : 1, from(at + way * width));
    }
  }
  const best = [];
  owners.forEach((owner, at) => owner >= 0 && !(depths[best[owner]] >= depths[at]) && (best[owner] = at));
  return best;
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

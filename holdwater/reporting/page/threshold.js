// Choosing a threshold: what it keeps, at what error, and the command that does it.

function chooseThreshold({ curves, kinds, several }) {
  const app = document.querySelector("#threshold .app");
  const errorOf = ([, , labelled, wrong]) => wrong / labelled;
  let curve, slide;

  function build() {
    const { run, kind, score, label, questions, cuts, command } = curve;
    const choose = (at) => go("threshold", { of: run, of_kind: kind, score, threshold: cuts[at][0] }, "threshold");
    const choices = [
      ["run", "of", run, curves, (each) => [each.run, each.run]],
      ["kind", "of_kind", kind, curves.filter((each) => each.run === run), (each) => [each.kind, kinds[each.kind]]],
      ["score", "score", score, curves.filter((each) => each.run === run && each.kind === kind), (each) => [each.score, each.label]],
    ].map(([title, name, value, among, option]) => {
      const options = [...new Map(among.map(option))];
      const [node, select] = chooser(title, options, (chosen) => {
        go("threshold", { [name]: chosen, threshold: null });
        app.querySelector(`select[aria-label="${title}"]`).focus();
      });
      select.value = value;
      return (options.length > 1 || title === "score" || (title === "run" && several)) && node;
    });
    const slider = withProps(el("input"), { type: "range", min: 0, max: cuts.length - 1, ariaLabel: "threshold" });
    slider.oninput = () => slide(slider.value); // a browser allows only so many changes of address a second
    slider.onchange = () => choose(slider.value);
    const [reading, links, code] = [withProps(el("p.reading"), { ariaLive: "polite" }), el("p.links"), el("code")];
    const copier = button("plain", () => copy(copier, code.textContent), "Copy");
    const [chart, mark] = cuts[0][2] ? riskChart(cuts.map((cut) => [cut[1] / questions, errorOf(cut)]), choose) : [];
    const save = () => saveTable("thresholds", [["threshold", "kept", "with_gold", "wrong"], ...cuts]);
    app.replaceChildren(
      el("div.tools", choices, button("plain.last", save, "Save as CSV")),
      el("div.halves", el(
        "div",
        slider,
        reading,
        links,
        command ? el("div.command", code, copier) : el("p.muted", "This run is in memory. Give holdwater.select this score and threshold, with keep=\"original\" and the kind."),
      ), chart),
    );
    return (at) => {
      const [threshold, kept, labelled, wrong] = cuts[at];
      const errors = labelled
        ? [el("b", `${percent(wrong / labelled, 1)} of those kept are wrong`), ` (${counted(wrong)} of ${counted(labelled)} with a gold answer), against ${percent(errorOf(cuts[0]), 1)} of all ${counted(cuts[0][1])} that can be kept.`]
        : ["None has a gold answer, so their error rate is unknown."];
      slider.value = at;
      slider.ariaValueText = threshold;
      reading.replaceChildren(`With ${label} at least `, el("b", threshold), " you keep ", el("b.kept", counted(kept)), ` of ${counted(questions)} answers (${percent(kept / questions)}), and drop ${counted(questions - kept)}. `, ...errors);
      const filters = { run, kind, [`min.${score}`]: threshold, sort: score };
      links.replaceChildren(linkTo("unstable", { ...filters, show: curve.case }, "List those kept"), wrong ? linkTo("unstable", { ...filters, show: `${curve.case},wrong` }, "List the wrong ones among them") : "");
      code.textContent = command?.join(` ${threshold} `);
      mark?.(at);
    };
  }

  sectionNames.threshold = (name) => ["of", "of_kind", "score", "threshold"].includes(name);
  watch(sectionNames.threshold, (state) => {
    let among = curves;
    for (const [key, name] of [["run", "of"], ["kind", "of_kind"], ["score", "score"]]) {
      const value = among.some((each) => each[key] === state.get(name)) ? state.get(name) : among[0][key];
      among = among.filter((each) => each[key] === value);
    }
    if (among[0] !== curve) {
      [curve] = among;
      slide = build();
    }
    const at = curve.cuts.findLastIndex(([threshold]) => threshold <= state.get("threshold"));
    slide(state.has("threshold") ? Math.max(at, 0) : curve.suggested);
  });
}

// Each point is a share kept and its error rate. Returns the chart, and a function that marks one of them.
function riskChart(points, choose) {
  function shape(tag, attributes, ...children) {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
    node.append(...children);
    return node;
  }
  const known = points.filter(([, error]) => Number.isFinite(error));
  const step = [0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25].find((each) => known.every(([, error]) => error <= 4 * each));
  const [x, y] = [(share) => 46 + 334 * share, (error) => 190 - (40 * error) / step];
  const axes = [0, 1, 2, 3, 4].flatMap((tick) => [
    shape("path", { d: `M${x(0)} ${y(tick * step)}H${x(1)}`, class: "rule" }),
    shape("text", { x: x(0) - 6, y: y(tick * step) + 4, "text-anchor": "end" }, percent(tick * step, step < 0.05 ? 1 : 0)),
    shape("text", { x: x(tick / 4), y: 208, "text-anchor": "middle" }, percent(tick / 4)),
  ]);
  const dot = shape("circle", { r: 6, class: "chosen" });
  const chart = shape(
    "svg",
    { viewBox: "0 0 400 232", class: "risk", role: "img", "aria-label": "The error rate against the share of answers kept" },
    ...axes,
    shape("text", { x: 0, y: 14 }, "error rate of those kept"),
    shape("text", { x: x(0.5), y: 227, "text-anchor": "middle" }, "share of answers kept"),
    shape("polyline", { points: known.map(([share, error]) => `${x(share)},${y(error)}`).join(" ") }),
    ...known.map(([share, error]) => shape("circle", { cx: x(share), cy: y(error), r: known.length > 30 ? 1 : 2.5 })),
    dot,
  );
  chart.onclick = (event) => {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(chart.getScreenCTM().inverse()).x;
    const gaps = points.map(([share]) => Math.abs(x(share) - at));
    choose(gaps.indexOf(Math.min(...gaps)));
  };
  function mark(at) {
    const [share, error] = points[at];
    dot.setAttribute("cx", x(share));
    dot.setAttribute("cy", Number.isFinite(error) ? y(error) : -20);
  }
  return [chart, mark];
}

if (dataOf("threshold")) chooseThreshold(dataOf("threshold"));

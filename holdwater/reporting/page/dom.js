"use strict";
// Building elements, and the controls that the lists share. Users' text only ever becomes text nodes.

function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

const withProps = Object.assign;
const button = (spec, onclick, ...children) => withProps(el(`button.${spec}`, ...children), { onclick });
const decimals = (value, digits = 2) => (value == null ? "–" : value.toFixed(digits));
const percent = (value, digits = 0) => (Number.isFinite(value) ? `${(100 * value).toFixed(digits)}%` : "–");
const counted = (count) => count.toLocaleString("en");
const distinct = (values) => [...new Set(values)];

// The options are pairs of a value and its label.
function chooser(label, options, choose) {
  const select = el("select", options.map(([value, text]) => withProps(el("option", text), { value })));
  select.onchange = () => choose(select.value);
  return [el("label", el("span", label), select), withProps(select, { ariaLabel: label })];
}

function dataOf(anchor) {
  const holder = document.querySelector(`#${anchor} script`);
  return holder && JSON.parse(holder.textContent);
}

// A spreadsheet runs a cell that starts like a formula, but not after an apostrophe.
function saveTable(name, rows) {
  const runs = (value) => typeof value === "string" && /^(\s*[=+\-@]|[\t\r])/.test(value) && !/^-\d+(\.\d+)?$/.test(value);
  const cell = (value) => `"${runs(value) ? "'" : ""}${String(value ?? "").replaceAll('"', '""')}"`;
  const file = new Blob(["\ufeff", ...rows.map((row) => `${row.map(cell).join(",")}\r\n`)], { type: "text/csv" });
  withProps(el("a"), { href: URL.createObjectURL(file), download: `${name}.csv` }).click();
}

const wordsOf = (search) => [...(search ?? "").toLowerCase().matchAll(/"([^"]+)"|[^\s"]+/g)].map((match) => match[1] ?? match[0]);

function marked(text, words) {
  const anyWord = new RegExp(`(${words.map((word) => word.replace(/[^\p{L}\d]/gu, (sign) => `\\u{${sign.codePointAt(0).toString(16)}}`)).join("|")})`, "iu");
  return words.length ? text.split(anyWord).map((piece, at) => (at % 2 ? el("mark", piece) : piece)) : text;
}

// A browser may refuse its clipboard to the page.
async function copy(control, text) {
  const label = (control.dataset.label ??= control.textContent);
  try {
    await navigator.clipboard.writeText(text);
    control.textContent = "Copied";
    setTimeout(() => (control.textContent = label), 1500);
  } catch {
    prompt("Copy this:", text);
  }
}

function searchBox(anchor, name, items, textsOf) {
  const box = withProps(el("input"), { type: "search", placeholder: "Search", autocomplete: "off" });
  box.ariaLabel = `Search the ${anchor === "gallery" ? "gallery" : "questions"}`;
  box.oninput = () => go(anchor, { [name]: box.value }, name);
  let texts;
  // Those that hold every word, and every phrase in quotes.
  function matching(state) {
    box.value = state.get(name) ?? "";
    const words = wordsOf(box.value);
    if (words.length) texts ??= new Map(items.map((item) => [item, textsOf(item).join("\n").toLowerCase()]));
    return items.filter((item) => words.every((word) => texts.get(item).includes(word)));
  }
  return [box, matching];
}

// Returns the button for more, and a function that starts `holder` anew with some items.
function paged(holder, pageSize, draw) {
  let items = [];
  function extend(limit) {
    const added = items.slice(holder.children.length, limit).map(draw);
    holder.append(...added);
    more.hidden = items.length <= limit;
    return added[0];
  }
  const more = button("plain.more", () => {
    const first = extend(3 * holder.children.length);
    (first.querySelector("button") ?? first).focus();
  }, "Show more");
  function show(found) {
    items = found;
    holder.replaceChildren();
    extend(pageSize);
  }
  return [more, show];
}

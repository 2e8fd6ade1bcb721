"use strict";
// A searchable list and its dialog. Users' text only ever becomes text nodes.

function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

const decimals = (value) => (value == null ? "–" : value.toFixed(2));
const percent = (value) => (value == null ? "–" : `${Math.round(100 * value)}%`);

function meter(share, tone) {
  const fill = el(`i.${tone ?? ""}`);
  fill.style.width = `${100 * share}%`;
  return el("span.meter", fill);
}

function dataOf(anchor) {
  const holder = document.querySelector(`#${anchor} script`);
  return holder && JSON.parse(holder.textContent);
}

const dialog = document.querySelector("dialog");
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());

function showDetail(...nodes) {
  document.getElementById("detail").replaceChildren(...nodes.filter(Boolean));
  dialog.showModal();
  dialog.scrollTop = 0;
}

// Calls draw with the items that hold every word of the search. Returns a function that draws again.
function searchable(anchor, items, pageSize, textsOf, draw) {
  const part = (selector) => document.querySelector(`#${anchor} ${selector}`);
  const texts = new Map(items.map((item) => [item, textsOf(item).join("\n").toLowerCase()]));
  let limit = pageSize;
  function update() {
    const words = part("input").value.toLowerCase().split(/\s+/);
    const found = items.filter((item) => words.every((word) => texts.get(item).includes(word)));
    part(".count").textContent = `${found.length} of ${items.length}`;
    part(".more").hidden = found.length <= limit;
    draw(part(".list"), found.slice(0, limit));
  }
  part("input").addEventListener("input", update);
  part(".more").addEventListener("click", () => {
    limit *= 3;
    update();
  });
  update();
  return update;
}

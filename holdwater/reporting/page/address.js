// All that a reader chooses is kept in the address, as #section?name=value, and the page is drawn from that alone.

const views = [];
const anchorOf = (hash) => hash.slice(1).split("?")[0];
const stateOf = (hash) => new URLSearchParams(hash.replace(/^[^?]*/, ""));

// Calls draw whenever the names that it wants change their values.
function watch(wants, draw) {
  views.push({ wants, draw });
}

function redraw() {
  const state = stateOf(location.hash);
  for (const view of views) {
    const now = JSON.stringify([...state].filter(([name]) => view.wants(name)).sort());
    if (now !== view.last) view.draw(state);
    view.last = now;
  }
}

// Only a new address scrolls to its section. Back and reload return to where the reader was.
function arrive() {
  redraw();
  if (history.state !== null) return;
  history.replaceState("", "");
  document.getElementById(anchorOf(location.hash))?.scrollIntoView();
}

// Changes with the same `deed` as the last, such as the keystrokes of one search, are one step for Back.
function go(anchor, changes, deed = "") {
  const state = stateOf(location.hash);
  for (const [name, value] of Object.entries(changes)) {
    if (value == null || value === "") state.delete(name);
    else state.set(name, value);
  }
  const hash = `#${anchor}${state.size ? "?" : ""}${state}`;
  history[deed && history.state === deed ? "replaceState" : "pushState"](deed, "", hash);
  redraw();
}

const linkTo = (anchor, state, text) => withProps(el("a", text), { href: `#${anchor}?${new URLSearchParams(state)}` });

addEventListener("popstate", arrive);

// A link that names a state replaces that of its own section. All else stays as it is.
const sectionNames = {};
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const hash = link.getAttribute("href");
  const stale = [...stateOf(location.hash).keys()].filter((name) => hash.includes("?") && sectionNames[anchorOf(hash)]?.(name));
  go(anchorOf(hash), Object.fromEntries([...stale.map((name) => [name, null]), ...stateOf(hash)]));
  const section = document.getElementById(anchorOf(hash));
  section?.focus({ preventScroll: true });
  section?.scrollIntoView();
});

const dialog = document.querySelector("dialog");
const DETAIL = { open: null, step: null, scene: null };

function closeDetail() {
  if (history.state === "open") return history.back();
  history.replaceState("closed", "");
  go(anchorOf(location.hash), DETAIL, "closed");
}
const [copyLink, close] = dialog.querySelectorAll("header button");
copyLink.onclick = () => copy(copyLink, location.href);
close.onclick = closeDetail;
dialog.addEventListener("click", (event) => event.target === dialog && closeDetail());
dialog.oncancel = (event) => {
  event.preventDefault();
  closeDetail();
};

// For a choice within the dialog, which Back should not have to undo.
function amend(changes) {
  if (!history.state) history.replaceState("amended", "");
  go(anchorOf(location.hash), changes, history.state);
}

function showDetail(caption, ...nodes) {
  dialog.querySelector("header span").textContent = caption;
  document.getElementById("detail").replaceChildren(...nodes.filter(Boolean));
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

const showMissing = (what, why) => showDetail("", el("p.notice", `This page has no ${what}. ${why}`));

watch((name) => name in DETAIL, (state) => state.has("open") || state.has("scene") || dialog.close());

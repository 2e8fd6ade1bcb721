// What the list of questions and the gallery share: a search box, and showing more.

function searchBox(anchor, name, items, textsOf) {
  const box = withProps(el("input"), { type: "search", placeholder: "Search", autocomplete: "off" });
  box.ariaLabel = `Search the ${anchor === "gallery" ? "gallery" : "questions"}`;
  box.oninput = () => go(anchor, { [name]: box.value }, name);
  let texts;
  // Those that hold every word, and every phrase in quotes.
  function matching(state) {
    box.value = state.get(name) ?? "";
    const words = [...box.value.toLowerCase().matchAll(/"([^"]+)"|[^\s"]+/g)].map((match) => match[1] ?? match[0]);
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

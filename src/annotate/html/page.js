// The header, the keys that work everywhere, and the start.

const PARTS = [list, code, ...(index.paths ? [flame, callers] : [])];
// The IDs of controls, and the part of the view that each shows.
const CONTROLS = {
  table: "event",
  measure: "measure",
  filter: "filter",
  find: "find",
  graph: "graph",
  search: "search",
};

// If that pane is not on the screen, the focus goes to the nearest that is.
function focusPane(id) {
  [id, "flame-pane", "code-pane", "list-pane"].map(byId).find(isVisible).focus({ preventScroll: true });
}

function drawControls() {
  for (const [id, name] of Object.entries(CONTROLS))
    if (byId(id).value !== String(view[name])) byId(id).value = view[name];
}

// CHANGED tells whether any of the parts of the view that it is given differ from what is on the screen.
function draw(changed) {
  const focused = document.activeElement;
  const hadFocus = isVisible(focused);
  for (const name of ["flame", "code"]) {
    byId(`${name}-view`).hidden = view.show !== name;
    byId(`show-${name}`).ariaPressed = view.show === name;
  }
  if (changed("event"))
    for (const option of byId("measure").options)
      option.label = isTraced()
        ? option.text.replace("samples", "instructions").replace("Samples", "Instructions")
        : option.text;
  for (const part of PARTS) part.draw(changed);
  drawControls();
  if (hadFocus && (!isVisible(focused) || focused.disabled)) focusPane(null);
}

function focusField(id) {
  byId(id).focus();
  byId(id).select();
}

const press = (id) => isVisible(byId(id)) && byId(id).click();

const KEYS = {
  h: () => press("hottest"),
  m: () => press("mispredicted"),
  c: () => press("slowest"),
  f: () => focusField("filter"),
  a: () => press("show-code"),
  g: () => press("show-flame"),
  "/": () => focusField(view.show === "flame" ? "search" : "find"),
  n: (event) => (view.show === "flame" ? flame : code).findNext(event.shiftKey),
  "?": () => (byId("keys").open = !byId("keys").open),
};

const openMenus = () => [...document.querySelectorAll("details[open]")];

function onEscape(event) {
  const menus = openMenus();
  for (const menu of menus) {
    if (menu.contains(document.activeElement)) menu.querySelector("summary").focus();
    menu.open = false;
  }
  if (menus.length) event.preventDefault();
  // In a field with text the browser clears that first.
  else if (event.target.matches("input") && !event.target.value)
    focusPane(event.target.id === "filter" ? "list-pane" : null);
}

function listen() {
  window.onpopstate = followAddress;
  // After Back from another page, a browser may put old values into the controls.
  window.onpageshow = () => setTimeout(drawControls);
  byId("theme").onclick = () => theme.toggle();
  byId("measure").onchange = ({ target }) => change({ measure: target.value });
  byId("table").onchange = ({ target }) =>
    change({ event: target.selectedIndex, sort: "", graph: 0, zoom: 0, frame: 0 });
  for (const name of ["flame", "code"]) byId(`show-${name}`).onclick = () => visit({ show: name }, `${name}-pane`);
  document.onclick = ({ target }) => openMenus().forEach((menu) => (menu.open = menu.contains(target)));
  document.onkeydown = (event) => {
    if (event.defaultPrevented || !isPlainKey(event)) return;
    if (event.key === "Escape") return onEscape(event);
    const action = !event.target.matches("input, select") && KEYS[event.key.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    action(event);
  };
}

function start() {
  byId("title").textContent = byId("title").title = index.title;
  byId("table").append(...index.tables.map(({ summary }, i) => new Option(summary, i)));
  byId("table").hidden = index.tables.length === 1;
  say("summary", index.tables.length === 1 ? index.tables[0].summary : "");

  const notes = byId("notes");
  notes.hidden = !index.notes.length;
  notes.firstChild.textContent = counted(index.notes.length, "warning");
  notes.lastChild.append(...index.notes.map((note) => element("li", "", note)));

  for (const part of document.querySelectorAll(".of-report")) part.hidden = !index.paths;
  for (const part of PARTS) part.start();
  listen();
  followAddress();
}

start();

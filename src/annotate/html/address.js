// The view, which is all that the reader has chosen, and its address: #FUNCTION+OFFSET&NAME=VALUE&...

// Browsers ignore or refuse changes of the address that come as fast as a key repeats.
const ADDRESS_INTERVAL = 120;

const isIndex = (text, count) => /^\d+$/.test(text) && Number(text) < count;
const MEASURES = [...byId("measure").options].map(({ value }) => value);

// Each has its default, and a test of a value for the parts of the view that come before it here.
const SETTINGS = {
  event: [0, (text) => isIndex(text, index.tables.length)],
  measure: [index.measure, (text) => MEASURES.includes(text)],
  sort: ["", (text, { event }) => sortKeys(index.tables[event]).includes(text.replace(/^-/, ""))],
  filter: ["", () => true],
  find: ["", () => true],
  show: ["code", (text) => text === "code" || (text === "flame" && index.paths)],
  graph: [0, (text, { event }) => isIndex(text, index.tables[event].columns.length)],
  zoom: [0, (text, wanted) => isIndex(text, loadGraph(wanted).nodes.length) && loadGraph(wanted).nodes[text].period],
  frame: [0, (text, wanted) => isIndex(text, loadGraph(wanted).nodes.length)],
  search: ["", () => true],
};

let view = null;
let addressTimer = null;

function addressOf(wanted) {
  const place = wanted.id + (wanted.offset === null ? "" : `+${wanted.offset.toString(16)}`);
  const settings = Object.keys(SETTINGS).filter((name) => wanted[name] !== SETTINGS[name][0]);
  return [`#${place}`, ...settings.map((name) => new URLSearchParams({ [name]: wanted[name] }))].join("&");
}

// Returns the view that HASH names, and the parts of it that mean nothing in this page.
function parseAddress(hash) {
  const [place, ...rest] = hash.slice(1).split("&");
  const given = new URLSearchParams(rest.join("&"));
  const wanted = {};
  const unknown = [];
  for (const [name, [usual, isValid]] of Object.entries(SETTINGS)) {
    const valid = given.has(name) && isValid(given.get(name), wanted);
    wanted[name] = valid ? usual.constructor(given.get(name)) : usual;
    if (valid) given.delete(name);
  }
  if (index.paths && !place && !rest.length) wanted.show = "flame";
  const { nodes } = loadGraph(wanted);
  if (!isWithin(nodes[wanted.frame], nodes[wanted.zoom])) wanted.frame = wanted.zoom;
  const [, id, offset] = place.match(/^(\d+)(?:\+([0-9a-f]+))?$/) ?? [];
  const known = id in index.functions;
  wanted.id = known ? Number(id) : index.tables[wanted.event].functions[0];
  wanted.offset = known && offset ? parseInt(offset, 16) : null;
  if (place && !known) unknown.push(`function “${place}”`);
  if (wanted.offset >= loadFunction(wanted.id).size) {
    unknown.push(`offset ${offset} in ${index.functions[id].name}`);
    wanted.offset = null;
  }
  for (const [name, value] of given) unknown.push(`“${name}=${value}”`);
  return { wanted, unknown };
}

// The state of an entry in the history is the pane that had the focus, for Back to return it to.
function writeAddress() {
  const focus = document.activeElement.closest(".pane")?.id ?? null;
  if (location.hash !== addressOf(view) || history.state !== focus) history.replaceState(focus, "", addressOf(view));
}

function writeAddressSoon() {
  if (addressTimer) return;
  writeAddress();
  const written = view;
  addressTimer = setTimeout(() => {
    addressTimer = null;
    if (view !== written) writeAddressSoon();
  }, ADDRESS_INTERVAL);
}

function setView(wanted) {
  const before = view ?? {};
  view = wanted;
  draw((...names) => names.some((name) => view[name] !== before[name]));
  for (const anchor of document.links) anchor.href = addressOf({ ...view, ...anchor.changes });
}

// Changes the view in place.
function change(changes) {
  say("notice", "");
  setView({ ...view, ...changes });
  writeAddressSoon();
}

// Changes the view so that Back returns to the present one. PANE, if there is one, takes the focus.
function visit(changes, pane) {
  const from = addressOf(view);
  writeAddress();
  say("notice", "");
  setView({ ...view, ...changes });
  if (pane) focusPane(pane);
  if (addressOf(view) !== from) history.pushState(null, "", addressOf(view));
  writeAddress();
}

function followAddress() {
  const { wanted, unknown } = parseAddress(location.hash);
  const focus = history.state;
  say("notice", unknown.length ? `The address names what this page does not have: ${unknown.join(", ")}.` : "");
  setView(wanted);
  if (focus || !isVisible(document.activeElement)) focusPane(focus);
  writeAddress();
}

// The pane that it is in follows a link, so Tab passes it by. Its address is for copying and for new tabs.
function link(changes, className, text) {
  const made = element("a", className, text);
  made.changes = changes;
  made.href = addressOf({ ...view, ...changes });
  made.tabIndex = -1;
  return made;
}

// The flame graph, with the callers at the top. Like a table, it has only what is near the view in the document.

const MIN_FRAME_WIDTH = 2; // in pixels
const MIN_LABEL_WIDTH = 24;

// The same name has the same colour, whatever the event or the zoom.
function hueOf(name) {
  let hash = 0;
  for (let i = 0; i < Math.min(name.length, 64); i++) hash = (hash * 31 + name.charCodeAt(i)) % 1009;
  return 8 + (hash % 44);
}

function isWithin(node, ancestor) {
  while (node.depth > ancestor.depth) node = node.parent;
  return node === ancestor;
}

const flame = {
  pane: byId("flame-pane"),
  sheet: byId("frames"),
  matching: new Set(), // of frames
  wide: [], // the nodes that have room to be drawn

  get zoom() {
    return loadGraph().nodes[view.zoom];
  },

  get chosen() {
    return loadGraph().nodes[view.frame];
  },

  start() {
    const nodeAt = ({ target }) => target.closest(".frame")?.node;
    this.pane.onscroll = () => this.drawFrames();
    this.pane.onkeydown = (event) => this.onKey(event);
    this.sheet.onclick = (event) => {
      if (nodeAt(event)) this.zoomTo(nodeAt(event));
    };
    this.sheet.onmouseover = (event) => this.describe(nodeAt(event) ?? this.chosen);
    this.sheet.onmouseleave = () => this.describe(this.chosen);
    byId("reset").onclick = () => visit({ zoom: 0 }, "flame-pane");
    byId("graph").onchange = ({ target }) => change({ graph: target.selectedIndex, zoom: 0, frame: 0 });
    byId("search").oninput = ({ target }) => change({ search: target.value });
    byId("search").onkeydown = ({ key, shiftKey }) => {
      if (key !== "Enter") return;
      this.findNext(shiftKey);
      focusPane("flame-pane");
    };
    new ResizeObserver(() => this.layOut()).observe(this.pane, { box: "border-box" });
  },

  draw(changed) {
    if (changed("event")) {
      byId("graph").replaceChildren(...table().columns.map(({ name }, i) => new Option(name, i)));
      byId("graph").hidden = table().columns.length === 1;
    }
    if (view.show !== "flame") return;
    if (changed("show", "event", "graph")) this.drawNote();
    if (changed("show", "event", "graph", "search")) this.search();
    byId("reset").disabled = !view.zoom;
    if (changed("show", "event", "graph", "zoom", "frame")) this.layOut();
    else this.drawFrames();
  },

  drawNote() {
    const { nodes, framesLeftOut, column } = loadGraph();
    const notes = [];
    if (!nodes[0].period) notes.push(`There is nothing to draw for ${column.name}.`);
    else if (!index.paths.stacks) notes.push("The recording has no call stacks. Record with -g to see callers.");
    if (framesLeftOut) {
      const widest = smallShare(nodes.at(-1).period);
      notes.push(`To stay small, the page leaves out ${counted(framesLeftOut, "frame")} of up to ${widest} each.`);
    }
    say("flame-note", notes.join(" "));
  },

  // A match within another adds nothing to the share.
  search() {
    const { nodes, frames, framesLeftOut } = loadGraph();
    const pattern = view.search.toLowerCase();
    this.matching = new Set(pattern ? frames.filter(({ name }) => name.toLowerCase().includes(pattern)) : []);
    const covered = new Set();
    let [count, period] = [0, 0];
    for (const node of nodes) {
      const matches = this.matching.has(node.frame);
      if (matches) count++;
      if (matches && !covered.has(node.parent)) period += node.period;
      if (matches || covered.has(node.parent)) covered.add(node);
    }
    const share = `, ${framesLeftOut ? "at least " : ""}${percent(period, nodes[0].period)}%`;
    say("matched", pattern && counted(count, "match", "matches") + (count ? share : ""));
  },

  layOut() {
    if (view.show !== "flame") return;
    const { zoom, chosen, pane } = this;
    const least = (zoom.period * MIN_FRAME_WIDTH) / Math.max(pane.clientWidth, 1);
    const wide = new Set(zoom.period ? [zoom] : []);
    for (const node of wide) for (const child of node.children) if (child.period >= least) wide.add(child);
    if (zoom.period) for (let node = chosen; node; node = node.parent) wide.add(node);
    for (let node = zoom.parent; node; node = node.parent) wide.add(node);
    this.wide = [...wide];
    this.sheet.style.height = `${(greatest(this.wide, ({ depth }) => depth) + 1) * ROW_HEIGHT}px`;
    const top = chosen.depth * ROW_HEIGHT;
    if (top < pane.scrollTop || top + 3 * ROW_HEIGHT > pane.scrollTop + pane.clientHeight)
      pane.scrollTop = top - pane.clientHeight / 3;
    this.drawFrames();
    this.describe(chosen);
  },

  drawFrames() {
    if (view.show !== "flame") return;
    const { scrollTop, clientHeight, clientWidth } = this.pane;
    const first = scrollTop / ROW_HEIGHT - SPARE_ROWS;
    const last = (scrollTop + clientHeight) / ROW_HEIGHT + SPARE_ROWS;
    const fragment = document.createDocumentFragment();
    for (const node of this.wide)
      if (node.depth >= first && node.depth <= last) fragment.append(this.makeFrame(node, clientWidth));
    this.sheet.replaceChildren(fragment);
    this.sheet.classList.toggle("searched", Boolean(view.search));
    this.pane.setAttribute("aria-activedescendant", `frame-${view.frame}`);
  },

  makeFrame(node, pixels) {
    const { zoom } = this;
    const { name, kind, id } = node.frame;
    const above = node.depth < zoom.depth;
    const width = above ? 1 : node.period / zoom.period;
    const made = element("div", `frame ${kind}-frame`, width * pixels >= MIN_LABEL_WIDTH ? name : "");
    made.node = node;
    made.id = `frame-${node.number}`;
    made.setAttribute("role", "treeitem");
    made.ariaLevel = node.depth + 1;
    made.ariaLabel = made.title = `${name}, ${percent(node.period, loadGraph().nodes[0].period)}%`;
    made.classList.toggle("above", above);
    made.classList.toggle("match", this.matching.has(node.frame));
    made.classList.toggle("related", id === view.id && kind === "function");
    made.classList.toggle("chosen", node === this.chosen);
    made.style.setProperty("--hue", hueOf(name));
    made.style.top = `${node.depth * ROW_HEIGHT}px`;
    made.style.left = `${above ? 0 : (100 * (node.start - zoom.start)) / zoom.period}%`;
    made.style.width = `${100 * width}%`;
    return made;
  },

  describe(node) {
    const { nodes, column } = loadGraph();
    const { name, kind, image } = node.frame;
    const count = counted(node.samples, column.traced ? "instruction" : "sample");
    byId("frame-name").textContent = byId("frame-name").title = kind === "inlined" ? `${name} (inlined)` : name;
    showPath(byId("frame-image"), kind === "unnamed" ? "" : image);
    byId("frame-share").textContent = `${percent(node.period, nodes[0].period)}% · ${count}`;
  },

  // What choosing NODE changes. Its function is chosen with it, so that the callers and the code are its own.
  changesFor(node) {
    const { id } = node.frame;
    return { frame: node.number, ...(id === null || id === view.id ? {} : { id, offset: null }) };
  },

  choose(node) {
    if (node) change({ ...this.changesFor(node), zoom: isWithin(node, this.zoom) ? view.zoom : node.number });
  },

  zoomTo(node) {
    if (node.period) visit({ ...this.changesFor(node), zoom: node.number }, "flame-pane");
  },

  // The next frame to the left or right at the same depth, within the zoom.
  neighbour(step) {
    const { chosen, zoom } = this;
    const inZoom = ({ start }) => start >= zoom.start && start < zoom.start + zoom.period;
    const level = loadGraph().nodes.filter((node) => node.depth === chosen.depth && inZoom(node));
    return level.sort((a, b) => a.start - b.start)[level.indexOf(chosen) + step];
  },

  // Matches come heaviest first. The zoom goes to the caller of one that would be too narrow to read.
  findNext(backwards) {
    const { nodes } = loadGraph();
    const matches = nodes.filter(({ frame }) => this.matching.has(frame));
    const next = backwards
      ? (matches.findLast(({ number }) => number < view.frame) ?? matches.at(-1))
      : (matches[matches.indexOf(this.chosen) + 1] ?? matches[0]);
    if (!next) return;
    const isReadable = (zoom) => next.period * this.pane.clientWidth >= zoom.period * MIN_LABEL_WIDTH;
    let zoom = isWithin(next, this.zoom) && isReadable(this.zoom) ? this.zoom : next;
    if (zoom !== this.zoom) while (zoom.parent && isReadable(zoom.parent)) zoom = zoom.parent;
    change({ ...this.changesFor(next), zoom: zoom.number });
  },

  onKey(event) {
    const zoomOut = () => this.zoom.parent && visit({ zoom: this.zoom.parent.number });
    const action = {
      ArrowUp: () => this.choose(this.chosen.parent),
      ArrowDown: () => this.choose(this.chosen.children[0]),
      ArrowLeft: () => this.choose(this.neighbour(-1)),
      ArrowRight: () => this.choose(this.neighbour(1)),
      Enter: () => this.zoomTo(this.chosen),
      Backspace: zoomOut,
      Escape: () => visit({ zoom: 0 }),
      Home: () => visit({ zoom: 0, frame: 0 }),
    }[event.key];
    if (!action || !isPlainKey(event) || (event.key === "Escape" && openMenus().length)) return;
    event.preventDefault();
    action();
  },
};

// The assembly of the function in view, and the heading above it.

const DIRECTIONS = ["", "↑", "↓", "→", "←"]; // enum direction
const LANE_WIDTH = 7;
const OPERANDS_WIDTH = 20; // of .operands in page.css
const COST_BUTTONS = { mispredicted: "Mispred%", slowest: "Cycle" };

const code = {
  rows: null,
  columns: [], // of heat
  chosen: null, // the instruction
  stop: null, // where tour() last went
  spareLane: 0, // in which a jump that got no lane shows while it is chosen
  lanesWidth: 0,

  start() {
    this.rows = new Rows("code-pane", this);
    source.start();
    byId("hottest").onclick = () => this.tour("hottest", byHeat(shown().instructions));
    for (const [id, title] of Object.entries(COST_BUTTONS)) byId(id).onclick = () => this.tour(id, byCost(title));
    byId("find").oninput = ({ target }) => change({ find: target.value });
    byId("find").onkeydown = ({ key, shiftKey }) => {
      if (key === "Enter") this.findNext(shiftKey);
    };
  },

  draw(changed) {
    const { name } = index.functions[view.id];
    document.title = `${name} · ${index.title}`;
    byId("show-code").textContent = byId("show-code").title = `Code of ${name}`;
    if (view.show !== "code") return;
    if (changed("show", "id", "event", "measure")) {
      this.drawHeading();
      this.fill(changed("show", "id"));
      source.fill(changed("show", "id"));
    }
    if (changed("show", "id", "find")) say("found", view.find && counted(this.matches().length, "match", "matches"));
    if (!changed("show", "id", "event", "measure", "offset")) return;
    const { instructions } = shown();
    const wanted = view.offset !== null && instructions.findLast(({ offset }) => offset <= view.offset);
    this.chosen = wanted || byHeat(instructions)[0];
    view.offset = this.chosen?.offset ?? null; // so that Back returns to this very instruction
    this.rows.choose(this.chosen?.row ?? -1);
    source.follow(this.chosen);
  },

  drawHeading() {
    const { name, image, hits, totals, instructions, costs, leftOut } = shown();
    const [first] = table().columns;
    const shareOf = (part) => `${percent(amount(part, first, measure()), first.total[measure().base])}%`;
    const share = hasTotals ? `${shareOf(hits)} self, ${shareOf(totals)} total` : shareOf(hits);
    byId("name").textContent = byId("name").title = name;
    showPath(byId("image"), image);
    byId("share").textContent = byId("share").title = `${share} of ${first.name}`;
    const why = leftOut ? "was left out to keep the page small" : "could not be read";
    say("missing", instructions.length ? "" : `The code of this function ${why}. The warnings at the top say more.`);
    byId("panes").hidden = byId("tools").hidden = !instructions.length;
    for (const [id, title] of Object.entries(COST_BUTTONS)) byId(id).hidden = !costs.get(title)?.peak;
  },

  fill(rewind) {
    const { instructions, jumps, figures, hits } = shown();
    this.columns = heatColumns(instructions, hits);
    this.spareLane = greatest(jumps, ({ lane }) => (lane ?? -1) + 1);
    this.lanesWidth = greatest(jumps, ({ lane }) => (lane ?? this.spareLane) + 1) * LANE_WIDTH + 10;
    const titles = [...this.columns.map(({ title }) => title), ...figures];
    const lanes = element("th", "lanes");
    lanes.style.minWidth = `${this.lanesWidth}px`;
    const assembly = element("th", "", "Assembly");
    const texts = (instructions[0]?.figures ?? []).map((_, i) => greatest(instructions, (it) => it.figures[i].length));
    assembly.colSpan = 4 + texts.length - figures.length;
    const headings = [...titles.map((title) => element("th", "number", title)), lanes, assembly];
    this.rows.table.tHead.replaceChildren(element("tr", "", ...headings));
    this.rows.setWidths([
      ...this.columns.map(({ width }) => width),
      ...texts.slice(0, figures.length),
      0,
      instructions.at(-1)?.offset.toString(16).length ?? 0,
      ...texts.slice(figures.length),
      0,
      greatest(instructions, ({ mnemonic }) => mnemonic.length),
      greatest(instructions, (it) => Math.max(it.operands.length, OPERANDS_WIDTH) + this.comment(it).length),
    ]);
    this.rows.reset(instructions.length, { rewind });
  },

  // Real text, so that it stays apart from the operands in a copy.
  comment: ({ inlining }) => (inlining ? `  # inlined ${shown().inlinings[inlining - 1][0]}` : ""),

  // Where a branch leads, if that is in the page.
  destination(instruction) {
    const { target } = instruction;
    if (isJump(instruction)) return placeInCode(view.id, shown().instructions[target].offset);
    return target && target[0] in index.functions ? placeInCode(...target) : null;
  },

  operandCell(instruction) {
    const { operands, inlining } = instruction;
    const place = this.destination(instruction);
    const text = place ? link(place, isJump(instruction) ? "jump" : "call", operands) : operands;
    const cell = element("td", "rest", element("span", "operands", text));
    if (inlining) {
      const mark = element("span", "inlined", this.comment(instruction));
      mark.title = `inlined ${shown().inlinings[inlining - 1][1]}`;
      cell.append(mark);
    }
    return cell;
  },

  makeRow(i) {
    const { instructions, address, files, figures, costs } = shown();
    const instruction = instructions[i];
    const offset = element("td", instruction.isTarget ? "offset target" : "offset", instruction.offset.toString(16));
    offset.title = (BigInt(`0x${address}`) + BigInt(instruction.offset)).toString(16);
    if (instruction.origin) offset.title += ` ${files[instruction.file].name}:${instruction.line}`;
    return element(
      "tr",
      "",
      ...this.columns.map(({ cell }) => cell(instruction.hits)),
      ...figures.map((title, n) =>
        heatCell(instruction.figures[n], costs.get(title)?.byRow.get(i), costs.get(title)?.peak),
      ),
      element("td", "lanes"),
      offset,
      ...instruction.figures.slice(figures.length).map((bytes) => element("td", "dim", bytes)),
      element("td", "direction", DIRECTIONS[instruction.direction]),
      element("td", "", instruction.mnemonic),
      this.operandCell(instruction),
    );
  },

  afterDraw() {
    const { instructions } = shown();
    const origin = this.chosen?.origin;
    this.rows.forEachRow((row, i) => row.classList.toggle("related", !!origin && instructions[i].origin === origin));
    this.drawArrows();
  },

  drawArrows() {
    const { first, end, body, pane } = this.rows;
    const svg = byId("arrows");
    svg.replaceChildren();
    if (first === end) return;
    const width = this.lanesWidth;
    const corner = body.firstChild.querySelector(".lanes").getBoundingClientRect();
    const frame = pane.getBoundingClientRect();
    const height = body.lastChild.getBoundingClientRect().bottom - corner.top;
    const y = (row) => ((clamp(row - first, -1, end - first) + 0.5) * height) / (end - first);
    const isBright = (jump) => jump === this.chosen || (!isJump(this.chosen) && jump.target === this.chosen.row);
    const crossing = shown().jumps.filter(
      ({ row, target }) => Math.max(row, target) >= first && Math.min(row, target) < end,
    );
    // Jumps that pass right through the view in one lane look the same. The bright ones go over the others.
    const outlines = new Map();
    for (const jump of [...crossing.filter(({ lane }) => lane !== undefined), ...crossing.filter(isBright)]) {
      const x = width - 7 - ((jump.lane ?? this.spareLane) + 1) * LANE_WIDTH;
      const outline = `M${width - 1} ${y(jump.row) + 2}H${x}V${y(jump.target) - 1}H${width - 1}m-4 -3l4 3l-4 3`;
      outlines.delete(outline);
      outlines.set(outline, isBright(jump));
    }
    for (const [outline, bright] of outlines) {
      const path = svg.appendChild(document.createElementNS(svg.namespaceURI, "path"));
      path.setAttribute("d", outline);
      path.classList.toggle("bright", bright);
    }
    Object.assign(svg.style, {
      left: `${corner.left - frame.left + pane.scrollLeft}px`,
      top: `${corner.top - frame.top + pane.scrollTop}px`,
      width: `${width}px`,
      height: `${height}px`,
    });
  },

  choose(i) {
    change({ offset: shown().instructions[i].offset });
    this.rows.choose(i); // even if it was chosen already, and has been scrolled away
  },

  open(i) {
    const place = this.destination(shown().instructions[i]);
    if (place) visit(place, "code-pane");
  },

  click(i, anchor) {
    this.choose(i);
    if (anchor) this.open(i);
  },

  chooseNext(instructions) {
    if (instructions.length)
      this.choose(instructions[(instructions.indexOf(this.chosen) + 1) % instructions.length].row);
  },

  // Goes on through a ranking, or to its top if the chosen instruction was not reached that way.
  tour(name, ranking) {
    const goesOn = this.stop?.name === name && this.stop.instruction === this.chosen;
    this.chooseNext(goesOn ? ranking : ranking.slice(0, ranking[0] === this.chosen ? 2 : 1));
    this.stop = { name, instruction: this.chosen };
  },

  // The instructions whose text has what is sought, and the first of each line of source that has it.
  matches() {
    const pattern = view.find.toLowerCase().replace(/\s+/g, " ");
    const has = (text) => text.toLowerCase().replace(/\s+/g, " ").includes(pattern);
    const firsts = new Set(
      source.entries.filter(({ line, text }) => line && has(text)).map(({ line }) => line.instructions[0]),
    );
    return shown().instructions.filter(
      (it) => firsts.has(it) || has(`${it.mnemonic} ${it.operands}${this.comment(it)}`),
    );
  },

  findNext(backwards) {
    const matches = view.find ? this.matches() : [];
    const next = backwards
      ? (matches.findLast(({ row }) => row < this.chosen.row) ?? matches.at(-1))
      : (matches.find(({ row }) => row > this.chosen.row) ?? matches[0]);
    if (next) this.choose(next.row);
  },
};

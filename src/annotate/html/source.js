// The source of the function in view. Its chosen line is that of the chosen instruction.

const source = {
  rows: null,
  columns: [], // of heat
  entries: [], // {file, number, text, afterGap, line}; one without a number starts a further file

  start() {
    this.rows = new Rows("source-pane", this);
  },

  fill(rewind) {
    const { files, lines, hits } = shown();
    this.columns = heatColumns([...lines.values()], hits);
    this.entries = files
      .flatMap(({ name, lines: texts }, file) => {
        const entries = texts.map(([number, text], i) => {
          const afterGap = i > 0 && texts[i - 1][0] !== number - 1;
          return { file: name, number, text, afterGap, line: lines.get(`${file}:${number}`) };
        });
        return entries.length ? [{ file: name, text: "" }, ...entries] : [];
      })
      .slice(1);
    this.entries.forEach(({ line }, i) => line && (line.row = i));
    byId("source-pane").hidden = !this.entries.length;
    this.rows.table.tHead.replaceChildren(element("tr", "", this.fileHeading("")));
    this.rows.setWidths([
      ...this.columns.map(({ width }) => width),
      String(greatest(this.entries, ({ number }) => number ?? 0)).length,
      greatest(this.entries, ({ text }) => text.length),
    ]);
    this.rows.reset(this.entries.length, { rewind });
  },

  fileHeading(name) {
    const heading = element("th", "file", showPath(element("div"), name));
    heading.colSpan = this.columns.length + 2;
    return heading;
  },

  makeRow(i) {
    const { file, number, text, afterGap, line } = this.entries[i];
    if (!number) return element("tr", "", this.fileHeading(file));
    const row = element("tr", afterGap ? "after-gap" : "", ...this.columns.map(({ cell }) => cell(line?.hits)));
    row.append(element("td", "number dim", String(number)), element("td", "rest", text));
    if (line) row.dataset.line = number;
    return row;
  },

  // The heading names the file of the line under it.
  afterDraw() {
    const heading = this.rows.table.tHead.querySelector("div");
    const top = this.entries[Math.floor(this.rows.pane.scrollTop / ROW_HEIGHT)];
    if (top && top.file !== heading.title) showPath(heading, top.file);
  },

  follow(instruction) {
    this.rows.choose(shown().lines.get(instruction?.origin)?.row ?? -1);
  },

  canChoose(i) {
    return Boolean(this.entries[i].line);
  },

  choose(i) {
    code.choose(byHeat(this.entries[i].line.instructions)[0].row);
  },

  // Steps through all of the line's instructions, the hot ones first.
  open(i) {
    const { instructions } = this.entries[i].line;
    code.chooseNext([...new Set([...byHeat(instructions), ...instructions])]);
  },

  click(i) {
    this.open(i);
  },
};

// The callers of the function in view.

const callers = {
  rows: null,
  entries: [], // {frame, hits, count}, heaviest first
  column: null, // of heat

  start() {
    this.rows = new Rows("callers-pane", this);
  },

  draw(changed) {
    if (!changed("id", "event", "graph", "measure")) return;
    const { calls, nodes, frames, column, callsLeftOut } = loadGraph();
    const { name, totals } = index.functions[view.id];
    this.entries = calls
      .filter(([id]) => id === view.id)
      .map(([, frame, samples, period, count]) => ({
        frame: frames[frame],
        hits: { [column.event]: [samples, period] },
        count,
      }));
    [this.column] = heatColumns(this.entries, totals, [column]);
    const numbers = [this.column.title, ...(this.hasCounts() ? ["Calls"] : [])];
    const headings = [
      ...numbers.map((title) => element("th", "number", title)),
      element("th", "rest", `Callers of ${name}`),
    ];
    this.rows.table.tHead.replaceChildren(element("tr", "", ...headings));
    this.rows.reset(this.entries.length, { rewind: changed("id") });
    this.rows.choose(this.entries.length ? 0 : -1);

    const none = this.entries.length ? "" : `No path of ${column.name} has this function.`;
    const lightest = callsLeftOut && smallShare(calls.at(-1)?.[3] ?? nodes[0].period);
    say("no-callers", callsLeftOut ? `Callers with up to ${lightest} of all may be left out.` : none);
  },

  hasCounts: () => index.paths.calls && loadGraph().column.traced,

  makeRow(i) {
    const { frame, hits, count } = this.entries[i];
    const name = frame.kind === "thread" ? `no caller, in thread ${frame.name}` : frame.name;
    const text =
      frame.id === null ? element("td", "dim", name) : element("td", "", link(placeInCode(frame.id), "", name));
    const row = element(
      "tr",
      "",
      this.column.cell(hits),
      ...(this.hasCounts() ? [element("td", "number", count)] : []),
      text,
    );
    row.title = `${name}\n${frame.image}`;
    return row;
  },

  choose(i) {
    this.rows.choose(i);
  },

  // Goes to the hottest of the caller's direct calls of this function, if it has any. The focus stays, for
  // going on outwards.
  open(i) {
    const { id } = this.entries[i].frame;
    if (id === null) return;
    const callee = view.id;
    const calls = loadFunction(id).instructions.filter(({ target }) => target?.[0] === callee);
    const heat = ({ hits }) => amount(hits, loadGraph().column, measure());
    visit(placeInCode(id, (ranked(calls, heat)[0] ?? calls[0])?.offset), "callers-pane");
  },

  click(i) {
    this.choose(i);
    this.open(i);
  },
};

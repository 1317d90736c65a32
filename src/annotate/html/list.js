// The list of functions.

// What the address calls the columns of a table. A "-" before one sorts from the greatest down.
const sortKeys = ({ columns }) => [...(hasTotals ? ["total"] : []), ...columns.keys(), "name", "program"].map(String);
const hasTotals = Boolean(index.paths?.stacks);

const list = {
  rows: null,
  columns: [], // of numbers
  entries: [], // those that pass the filter, in order

  start() {
    this.rows = new Rows("list-pane", this);
    byId("filter").oninput = ({ target }) => change({ filter: target.value });
    byId("filter").onkeydown = (event) => {
      if (!["Enter", "ArrowDown"].includes(event.key) || !this.entries.length) return;
      event.preventDefault();
      const i = Math.max(this.rows.chosen, 0);
      if (event.key === "Enter") return this.open(i);
      focusPane("list-pane");
      this.choose(i);
    };
  },

  draw(changed) {
    if (changed("event")) this.makeHeadings();
    if (changed("event", "graph", "measure", "sort", "filter")) this.fill(changed("event", "sort", "filter"));
    if (changed("event", "graph", "measure", "sort", "filter", "id")) {
      const i = this.entries.findIndex(({ id }) => id === view.id);
      // A new order is for seeing what comes first in it.
      if (changed("id") || !changed("sort")) this.rows.choose(i);
      else this.rows.mark(i);
    }
  },

  // They last as long as the table, so that one that has the focus keeps it.
  makeHeadings() {
    const headings = sortKeys(table()).map((key) => {
      const numeric = key !== "name" && key !== "program";
      const heading = element("th", numeric ? "number" : "", element("button"));
      heading.onclick = () => {
        const [first, second] = numeric ? [`-${key}`, key] : [key, `-${key}`];
        change({ sort: (view.sort || "-0") === first ? second : first });
      };
      return heading;
    });
    this.rows.table.tHead.replaceChildren(element("tr", "", ...headings));
  },

  labelHeadings() {
    const titles = [...this.columns.map(({ title }) => title), "Function", "Program"];
    const sort = view.sort || "-0";
    sortKeys(table()).forEach((key, i) => {
      const heading = this.rows.table.tHead.rows[0].cells[i];
      heading.firstChild.textContent = heading.title = titles[i];
      heading.ariaSort = sort === key ? "ascending" : sort === `-${key}` ? "descending" : null;
    });
    const { style } = this.rows.pane.closest("nav");
    const wide = this.columns.some(({ title, width }) => Math.max(title.length, width) > 7);
    style.setProperty("--columns", this.columns.length);
    style.setProperty("--number", wide ? "112px" : hasTotals ? "62px" : "76px");
  },

  sort() {
    const key = view.sort.replace(/^-/, "");
    const sign = key === view.sort ? 1 : -1;
    const column = this.columns[sortKeys(table()).indexOf(key)];
    const field = key === "name" ? "name" : "image";
    const { compare } = new Intl.Collator();
    this.entries.sort(
      (a, b) =>
        sign * (column ? column.value(a[column.field]) - column.value(b[column.field]) : compare(a[field], b[field])),
    );
  },

  fill(rewind) {
    const pattern = view.filter.toLowerCase();
    const all = table().functions.map((id) => ({ id, ...index.functions[id] }));
    this.columns = heatColumns(all, null).map((column) => ({ ...column, field: "hits" }));
    if (hasTotals) this.addTotals(all);
    this.entries = all.filter(({ name, image }) => `${name} ${image}`.toLowerCase().includes(pattern));
    if (view.sort) this.sort();
    this.labelHeadings();
    this.rows.reset(this.entries.length, { rewind });
    say("no-functions", this.entries.length ? "" : `No function or program matches “${view.filter}”.`);
  },

  // In a group, the totals are those of the flame graph's event.
  addTotals(all) {
    const { columns } = table();
    const [total] = heatColumns(
      all.map(({ totals }) => ({ hits: totals })),
      null,
      [columns[view.graph]],
    );
    if (columns.length === 1) this.columns[0].title = "Self";
    const title = columns.length === 1 ? "Total" : `Total ${columns[view.graph].name}`;
    this.columns.unshift({ ...total, title, field: "totals" });
  },

  makeRow(i) {
    const entry = this.entries[i];
    const { id, name, image } = entry;
    const names = [element("td", "", link(placeInCode(id), "", name)), showPath(element("td", "dim"), image)];
    const row = element("tr", "", ...this.columns.map(({ cell, field }) => cell(entry[field])), ...names);
    row.title = `${name}\n${image}`;
    return row;
  },

  choose(i) {
    change({ id: this.entries[i].id, offset: null });
  },

  click(i) {
    visit(placeInCode(this.entries[i].id), "list-pane");
  },

  open(i) {
    const { id } = this.entries[i];
    visit(placeInCode(id, id === view.id ? view.offset : null), "code-pane");
  },
};

// A table of any length with one chosen row. Laying out a thousand rows takes most of a second, so only those
// near the view are in the document. The pane holds the focus, which therefore outlasts any row.

const ALL_ROWS = 150; // a table of no more is drawn whole
const SPARE_ROWS = 20; // above and below the view
const MAX_MARKED_ROWS = 5000; // that stay while their text is marked for copying
const CONTEXT_ROWS = 3; // that are kept in view around the chosen one

class Rows {
  // OWNER has makeRow(i), choose(i), open(i) and click(i, link), and may have canChoose(i) and afterDraw().
  constructor(id, owner) {
    this.pane = byId(id);
    this.table = this.pane.querySelector("table");
    this.body = this.table.tBodies[0];
    this.owner = owner;
    this.count = this.first = 0;
    this.chosen = -1;
    this.pane.onscroll = () => this.draw();
    this.pane.onkeydown = (event) => this.onKey(event);
    this.body.onclick = (event) => this.onClick(event);
    this.body.addEventListener("focusin", () => this.pane.focus({ preventScroll: true }));
    new ResizeObserver(() => this.choose(this.chosen)).observe(this.pane, { box: "border-box" });
  }

  get end() {
    return this.first + this.body.rows.length;
  }

  // How many rows fit under the headings.
  get pageSize() {
    return Math.max(Math.floor((this.pane.clientHeight - this.table.tHead.offsetHeight) / ROW_HEIGHT), 1);
  }

  // Forgets the rows. choose() draws the new ones.
  reset(count, { rewind }) {
    this.count = count;
    this.first = 0;
    this.chosen = -1;
    this.body.replaceChildren();
    this.setSpace();
    this.pane.setAttribute("aria-rowcount", count + 1);
    if (rewind) this.pane.scrollTo(0, 0);
  }

  // Keeps the columns as wide as their widest cells, in characters, whichever rows are drawn.
  setWidths(widths) {
    const cells = widths.map(() => element("td"));
    cells.forEach((cell, i) => widths[i] && (cell.style.minWidth = `${widths[i]}ch`));
    this.table.tFoot.replaceChildren(element("tr", "", ...cells));
  }

  setSpace() {
    this.body.style.setProperty("--above", this.first);
    this.body.style.setProperty("--below", this.count - this.end);
  }

  wantedRange() {
    if (this.count <= ALL_ROWS) return [0, this.count];
    const top = Math.floor(this.pane.scrollTop / ROW_HEIGHT);
    const first = clamp(top - SPARE_ROWS, 0, this.count);
    const end = clamp(top + this.pageSize + SPARE_ROWS, 0, this.count);
    const marked = getSelection();
    if (marked.isCollapsed || !this.body.contains(marked.anchorNode)) return [first, end];
    const both = [Math.min(first, this.first), Math.max(end, this.end)];
    return both[1] - both[0] <= MAX_MARKED_ROWS ? both : [first, end];
  }

  makeRows(first, end) {
    return Array.from({ length: Math.max(end - first, 0) }, (_, i) => {
      const row = this.owner.makeRow(first + i);
      row.id = `${this.pane.id}-${first + i}`;
      row.setAttribute("role", "row");
      row.setAttribute("aria-rowindex", first + i + 2);
      return row;
    });
  }

  draw() {
    if (!isVisible(this.pane)) return;
    const [first, end] = this.wantedRange();
    if (first >= this.end || end <= this.first) {
      this.body.replaceChildren();
      this.first = first;
    }
    for (; this.first < first; this.first++) this.body.firstChild.remove();
    while (this.end > end) this.body.lastChild.remove();
    this.body.append(...this.makeRows(this.end, end));
    this.body.prepend(...this.makeRows(first, this.first));
    this.first = first;
    this.setSpace();
    this.forEachRow((row, i) => {
      row.classList.toggle("chosen", i === this.chosen);
      row.ariaSelected = i === this.chosen;
    });
    this.pane.setAttribute("aria-activedescendant", this.body.rows[this.chosen - first]?.id ?? "");
    this.owner.afterDraw?.();
  }

  forEachRow(use) {
    [...this.body.rows].forEach((row, i) => use(row, this.first + i));
  }

  // Marks row I as the chosen one, or none for -1.
  mark(i) {
    this.chosen = i;
    this.draw();
  }

  // Also brings it into view: by a step if it is near, or else to the middle.
  choose(i) {
    const size = this.pageSize;
    const context = Math.min(CONTEXT_ROWS, (size - 1) >> 1);
    const top = this.pane.scrollTop / ROW_HEIGHT;
    const nearest = clamp(top, i + context + 1 - size, i - context);
    if (i >= 0 && nearest !== top)
      this.pane.scrollTop = ROW_HEIGHT * (Math.abs(nearest - top) <= context + 1 ? nearest : i - (size >> 1));
    this.mark(i);
  }

  // The first row that can be chosen from I on in the direction STEP; failing that, the last one before it.
  nearestChoice(i, step) {
    for (const direction of [step, -step])
      for (let at = clamp(i, 0, this.count - 1); at >= 0 && at < this.count; at += direction)
        if (this.owner.canChoose?.(at) ?? true) return at;
    return -1;
  }

  onKey(event) {
    if (event.target !== this.pane || !isPlainKey(event)) return;
    const page = Math.max(this.pageSize - 1, 1);
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity };
    const step = steps[event.key];
    if (step) {
      const next = this.nearestChoice(this.chosen + step, Math.sign(step));
      if (next >= 0 && next !== this.chosen) this.owner.choose(next);
      else this.choose(this.chosen);
    } else if (event.key === "Enter") {
      if (this.chosen >= 0) this.owner.open(this.chosen);
    } else {
      return;
    }
    event.preventDefault();
  }

  onClick(event) {
    const row = event.target.closest("tr");
    const anchor = event.target.closest("a");
    if (!row || (anchor && (!isPlainKey(event) || event.shiftKey))) return;
    event.preventDefault();
    const i = this.first + row.sectionRowIndex;
    if (this.owner.canChoose?.(i) ?? true) this.owner.click(i, anchor);
  }
}

// Shows the data that html.c and function_data.c put in the page. Text from a recording reaches the
// document only as text nodes and attribute values, never as markup.
"use strict";

const byId = (id) => document.getElementById(id);
const index = JSON.parse(byId("index").textContent);

const DIRECTIONS = ["", "↑", "↓", "→", "←"]; // enum direction
const SAMPLES = 0;
const PERIOD = 1;
const LANE_WIDTH = 7;
const ROW_HEIGHT = 20; // --row in page.css
// Laying out every row of a large function takes seconds, so only this many around the view are in the document.
const MAX_ROWS = 1200;

let table = index.tables[0];
let order = null; // of the function list: {column, descending}; null is hottest first
let shown = null; // the function in view, with its code

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function link(id, offset, className, text) {
  const made = element("a", className, text);
  made.href = `#${id}` + (offset === null ? "" : `+${offset.toString(16)}`);
  return made;
}

function replaceRows(section, rows) {
  const fragment = document.createDocumentFragment();
  for (const row of rows) fragment.append(row);
  section.replaceChildren(fragment);
}

// Numbers

function measure() {
  const name = byId("measure").value;
  return {
    global: name.startsWith("global"),
    base: name === "Samples" || name.endsWith("hits") ? SAMPLES : PERIOD,
    title: name.includes(" ") ? "Percent" : name,
  };
}

const amount = (hits, column, how) => hits[column.event]?.[how.base] ?? 0;
const clamp = (value, least, most) => Math.max(Math.min(value, most), least);
const greatest = (items, value) => items.reduce((most, item) => Math.max(most, value(item)), 0);

// Two decimals as printf gives them: an exact tie goes to the even digit.
function hundredths(value) {
  const tie = (value * 8) % 2 === 1;
  return (tie ? Math.round(value * 50) / 50 : value).toFixed(2);
}

// Returns a function that makes the cells, one for each event, for any of ITEMS, coloured by heat.
function heatCells(items, whole) {
  const how = measure();
  const columns = table.columns.map((column) => ({
    column,
    peak: greatest(items, (item) => amount(item.hits, column, how)),
    total: whole && !how.global ? amount(whole, column, how) : column.total[how.base],
  }));
  return (hits) =>
    columns.map(({ column, peak, total }) => {
      const value = amount(hits, column, how);
      const cell = element("td", "number heat");
      if (value) {
        cell.textContent = how.title === "Percent" ? hundredths((100 * value) / total) : value;
        cell.style.setProperty("--level", (value / peak) ** 0.8);
      }
      return cell;
    });
}

const heatTitles = () => table.columns.map(({ name }) => (table.columns.length > 1 ? name : measure().title));

// The list of functions

function sortHeading(title, column) {
  const numeric = column < table.columns.length;
  const button = element("button", "", title);
  const heading = element("th", numeric ? "number" : "", button);
  const current = order ?? { column: 0, descending: true };
  heading.title = title;
  if (current.column === column) heading.setAttribute("aria-sort", current.descending ? "descending" : "ascending");
  heading.onclick = () => {
    order = { column, descending: current.column === column ? !current.descending : numeric };
    drawList();
  };
  return heading;
}

function compareFunctions(a, b) {
  const column = table.columns[order.column];
  if (column) return amount(a.hits, column, measure()) - amount(b.hits, column, measure());
  const key = order.column === table.columns.length ? "name" : "image";
  return a[key].localeCompare(b[key]);
}

function drawList() {
  const list = byId("functions");
  const pattern = byId("filter").value.toLowerCase();
  const all = table.functions.map((id) => ({ id, ...index.functions[id] }));
  const cells = heatCells(all, null);
  const entries = all.filter(({ name, image }) => `${name} ${image}`.toLowerCase().includes(pattern));
  if (order) entries.sort((a, b) => (order.descending ? -1 : 1) * compareFunctions(a, b));

  const { style } = list.closest("nav");
  style.setProperty("--columns", table.columns.length);
  style.setProperty("--number", table.columns.length > 1 || measure().title === "Period" ? "104px" : "76px");
  list.tHead.replaceChildren(element("tr", "", ...[...heatTitles(), "Function", "Program"].map(sortHeading)));
  const rows = entries.map(({ id, name, image, hits }) => {
    const names = [element("td", "", link(id, null, "", name)), element("td", "dim", image)];
    const row = element("tr", id === shown?.id ? "chosen" : "", ...cells(hits), ...names);
    row.title = `${name}\n${image}`;
    row.dataset.id = id;
    return row;
  });
  replaceRows(list.tBodies[0], rows);
}

// The code of one function

function decodeInstruction([offset, mnemonic, operands, direction, target, file, line, inlining, hits, ...figures]) {
  const origin = line ? `${file}:${line}` : null;
  return { offset, mnemonic, operands, direction, target, file, line, origin, inlining, hits, figures };
}

const isJump = (instruction) => typeof instruction.target === "number";

function load(id) {
  const data = byId(`code-${id}`);
  const code = data ? JSON.parse(data.textContent) : { figures: [], instructions: [], lanes: [], files: [] };
  const instructions = code.instructions.map(decodeInstruction);
  for (const jump of instructions.filter(isJump)) instructions[jump.target].isTarget = true;
  for (const [from, lane] of code.lanes) instructions[from].lane = lane;
  return { ...index.functions[id], ...code, id, instructions, chosen: null };
}

function operandCell(instruction) {
  const { operands, target, inlining } = instruction;
  let text = operands;
  if (isJump(instruction)) text = link(shown.id, shown.instructions[target].offset, "jump", operands);
  else if (target && index.functions[target[0]]) text = link(target[0], target[1], "call", operands);
  const cell = element("td", "rest", element("span", "operands", text));
  if (inlining) {
    const [name, chain] = shown.inlinings[inlining - 1];
    const mark = element("span", "inlined", `inlined ${name}`);
    mark.title = `inlined ${chain}`;
    cell.append(mark);
  }
  return cell;
}

function instructionRow(instruction, cells) {
  const offset = element("td", instruction.isTarget ? "offset target" : "offset", instruction.offset.toString(16));
  offset.title = (BigInt(`0x${shown.address}`) + BigInt(instruction.offset)).toString(16);
  if (instruction.origin) offset.title += ` ${shown.files[instruction.file].name}:${instruction.line}`;
  return element(
    "tr",
    "",
    ...cells(instruction.hits),
    ...instruction.figures.slice(0, shown.figures.length).map((figure) => element("td", "number", figure)),
    element("td", "lanes"),
    offset,
    ...instruction.figures.slice(shown.figures.length).map((bytes) => element("td", "dim", bytes)),
    element("td", "direction", DIRECTIONS[instruction.direction]),
    element("td", "", instruction.mnemonic),
    operandCell(instruction),
  );
}

// A jump that got no lane has a spare one, in which it shows only while it is selected.
function drawArrows(body) {
  const svgElement = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const svg = svgElement("svg");
  const jumps = shown.instructions.filter(isJump);
  const spare = greatest(jumps, (jump) => (jump.lane ?? -1) + 1);
  const width = greatest(jumps, (jump) => (jump.lane ?? spare) + 1) * LANE_WIDTH + 10;
  const cell = body.querySelector(".lanes");
  cell.style.minWidth = `${width}px`;
  const count = body.rows.length;
  const height = body.lastChild.getBoundingClientRect().bottom - body.firstChild.getBoundingClientRect().top;
  const y = (row) => ((clamp(row - shown.first, -1, count) + 0.5) * height) / count;
  shown.instructions.forEach((jump, row) => {
    jump.path = null;
    if (!isJump(jump) || Math.max(row, jump.target) < shown.first || Math.min(row, jump.target) >= shown.first + count)
      return;
    const x = width - 7 - ((jump.lane ?? spare) + 1) * LANE_WIDTH;
    jump.path = svgElement("path");
    jump.path.setAttribute("d", `M${width - 1} ${y(row) + 2}H${x}V${y(jump.target) - 1}H${width - 1}m-4 -3l4 3l-4 3`);
    jump.path.classList.toggle("spare", jump.lane === undefined);
    svg.append(jump.path);
  });
  svg.setAttribute("width", width);
  svg.setAttribute("height", height);
  cell.append(svg);
}

// Makes sure that the rows around the one with the index MIDDLE are in the document.
function drawRows(middle) {
  const { instructions } = shown;
  const body = byId("code").tBodies[0];
  const first = clamp(middle - MAX_ROWS / 2, 0, instructions.length - MAX_ROWS);
  const slack = first === 0 || first === instructions.length - MAX_ROWS ? 0 : MAX_ROWS / 3;
  if (shown.first !== null && Math.abs(first - shown.first) <= slack) return;
  shown.first = first;
  const cells = heatCells(instructions, shown.hits);
  const drawn = instructions.slice(shown.first, shown.first + MAX_ROWS);
  for (const instruction of instructions) instruction.row = null;
  for (const instruction of drawn) instruction.row = instructionRow(instruction, cells);
  replaceRows(body, drawn.map(({ row }) => row));
  body.style.setProperty("--above", shown.first);
  body.style.setProperty("--below", instructions.length - shown.first - drawn.length);
  drawArrows(body);
  if (shown.chosen) markChosen();
}

function drawCode() {
  const numbers = [...heatTitles(), ...shown.figures].map((title) => element("th", "number", title));
  const assembly = element("th", "", "Assembly");
  assembly.colSpan = 5;
  byId("code").tHead.replaceChildren(element("tr", "", ...numbers, element("th", ""), assembly));
  shown.first = null; // choose() draws the rows
}

// The lines of source that have code, by "FILE:LINE", with the sum of their instructions' hits.
function sumLines() {
  const lines = new Map();
  for (const { origin, hits } of shown.instructions.filter(({ origin }) => origin)) {
    if (!lines.has(origin)) lines.set(origin, { hits: {} });
    const sum = lines.get(origin).hits;
    for (const [event, pair] of Object.entries(hits)) sum[event] = pair.map((n, i) => n + (sum[event]?.[i] ?? 0));
  }
  return lines;
}

function drawSource() {
  shown.lines = sumLines();
  const cells = heatCells([...shown.lines.values()], shown.hits);
  const sections = shown.files.flatMap(({ name, lines }, file) => {
    if (!lines.length) return [];
    const heading = element("th", "", name);
    heading.colSpan = table.columns.length + 2;
    const rows = lines.map(([number, text], i) => {
      const line = shown.lines.get(`${file}:${number}`);
      const gap = i > 0 && lines[i - 1][0] !== number - 1;
      const row = element("tr", gap ? "after-gap" : "", ...cells(line?.hits ?? {}));
      row.append(element("td", "number dim", String(number)), element("td", "rest", text));
      if (line) {
        row.dataset.line = `${file}:${number}`;
        line.row = row;
      }
      return row;
    });
    const section = element("tbody");
    replaceRows(section, [element("tr", "", heading), ...rows]);
    return [section];
  });
  replaceRows(byId("source"), sections);
  byId("source-pane").hidden = !sections.length;
}

function drawFunction() {
  const [first] = table.columns;
  const share = (100 * amount(shown.hits, first, measure())) / (first.total[measure().base] || 1);
  document.title = `${shown.name} · ${index.title}`;
  byId("name").textContent = byId("name").title = shown.name;
  byId("about").textContent = `${shown.image} · ${hundredths(share)}% of ${first.name}`;
  byId("missing").hidden = shown.instructions.length > 0;
  byId("panes").hidden = !shown.instructions.length;
  drawSource();
  drawCode();
}

// Selection and navigation

function reveal(row, pane) {
  const box = row.getBoundingClientRect();
  const frame = pane.getBoundingClientRect();
  if (box.top < frame.top + 2 * box.height || box.bottom > frame.bottom - box.height)
    pane.scrollTop += box.top - frame.top - frame.height / 2;
}

// Marks the chosen instruction, its arrows, its source line and that line's other instructions.
function markChosen() {
  const instruction = shown.chosen;
  for (const other of shown.instructions) {
    const related = other.origin !== null && other.origin === instruction.origin;
    const leadsHere = !isJump(instruction) && shown.instructions[other.target] === instruction;
    if (other.row) other.row.className = other === instruction ? "chosen" : related ? "related" : "";
    other.path?.classList.toggle("bright", other === instruction || leadsHere);
  }
  instruction.path?.parentNode.append(instruction.path); // to draw it over the others
  for (const [origin, { row }] of shown.lines) row?.classList.toggle("chosen", origin === instruction.origin);
}

function choose(instruction) {
  shown.chosen = instruction;
  drawRows(shown.instructions.indexOf(instruction));
  markChosen();
  const line = shown.lines.get(instruction.origin)?.row;
  if (line) reveal(line, byId("source-pane"));
  reveal(instruction.row, byId("code-pane"));
  // So that the browser's Back button returns to this very instruction.
  history.replaceState(null, "", link(shown.id, instruction.offset, "", "").hash);
}

function byHeat(instructions) {
  const how = measure();
  const share = (hits, column) => amount(hits, column, how) / (amount(shown.hits, column, how) || 1);
  const heat = ({ hits }) => greatest(table.columns, (column) => share(hits, column));
  const warm = instructions.filter(heat).sort((a, b) => heat(b) - heat(a));
  return warm.length ? warm : instructions;
}

function chooseNext(instructions) {
  if (instructions.length) choose(instructions[(instructions.indexOf(shown.chosen) + 1) % instructions.length]);
}

function followLocation() {
  const [, named, offset] = location.hash.match(/^#(\d+)(?:\+([0-9a-f]+))?$/) ?? [];
  const id = index.functions[named] ? Number(named) : table.functions[0];
  if (shown?.id !== id) {
    shown = load(id);
    drawFunction();
    byId("code-pane").scrollTop = byId("source-pane").scrollTop = 0;
    for (const row of byId("functions").tBodies[0].rows) {
      row.className = Number(row.dataset.id) === id ? "chosen" : "";
      if (row.className) reveal(row, byId("functions").parentNode);
    }
  }
  const wanted = shown.instructions.findLast((instruction) => instruction.offset <= parseInt(offset, 16));
  if (shown.instructions.length) choose(wanted ?? byHeat(shown.instructions)[0]);
}

function redraw() {
  drawList();
  drawFunction();
  if (shown.chosen) choose(shown.chosen);
}

function listen() {
  window.onhashchange = followLocation;
  byId("filter").oninput = drawList;
  byId("measure").onchange = redraw;
  byId("theme").onclick = () => document.documentElement.classList.toggle("dark");
  byId("hottest").onclick = () => chooseNext(byHeat(shown.instructions));
  byId("table").onchange = (event) => {
    table = index.tables[event.target.selectedIndex];
    order = null;
    redraw();
  };
  byId("functions").tBodies[0].onclick = ({ target }) => {
    if (!target.closest("a")) target.closest("tr")?.querySelector("a").click();
  };
  byId("code").tBodies[0].onclick = ({ target }) => {
    const row = target.closest("tr");
    if (row) choose(shown.instructions[shown.first + row.sectionRowIndex]);
  };
  byId("code-pane").onscroll = ({ target }) => {
    if (shown.chosen) drawRows(Math.round((target.scrollTop + target.clientHeight / 2) / ROW_HEIGHT));
  };
  byId("source").onclick = ({ target }) => {
    const line = target.closest("tr")?.dataset.line;
    chooseNext(byHeat(shown.instructions.filter(({ origin }) => origin === line)));
  };
  document.onkeydown = (event) => {
    const plain = !event.ctrlKey && !event.metaKey && !event.altKey && !event.target.matches("input, select");
    if (plain && event.key.toLowerCase() === "h") byId("hottest").click();
  };
}

function start() {
  const dark = matchMedia("(prefers-color-scheme: dark)");
  dark.onchange = () => document.documentElement.classList.toggle("dark", dark.matches);
  dark.onchange();

  byId("title").textContent = index.title;
  byId("measure").value = index.measure;
  byId("table").append(...index.tables.map(({ summary }) => element("option", "", summary)));
  byId("table").hidden = index.tables.length === 1;
  byId("summary").textContent = table.summary;
  byId("summary").hidden = index.tables.length > 1;

  const notes = byId("notes");
  notes.hidden = !index.notes.length;
  notes.firstChild.textContent = `${index.notes.length} warning${index.notes.length === 1 ? "" : "s"}`;
  replaceRows(notes.lastChild, index.notes.map((note) => element("li", "", note)));

  listen();
  drawList();
  followLocation();
}

start();

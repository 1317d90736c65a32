// Elements and numbers. This and the files after it in assets.c make one script. Text from a recording reaches
// the document only as text nodes and attribute values, never as markup.
"use strict";

const byId = (id) => document.getElementById(id);
const readData = (id) => JSON.parse(byId(id)?.textContent ?? "null");
const index = readData("index");

const SAMPLES = 0;
const PERIOD = 1;
const ROW_HEIGHT = 20; // --row in page.css

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// If it does not fit, a path loses its start, since its end says more.
function showPath(holder, path) {
  holder.replaceChildren(element("bdi", "", path));
  holder.classList.toggle("path", path.includes("/"));
  holder.title = path;
  return holder;
}

// Shows TEXT in the element, or hides that if there is none.
function say(id, text) {
  byId(id).textContent = text;
  byId(id).hidden = !text;
}

const isVisible = (node) => node !== document.body && Boolean(node?.getClientRects().length);
const isPlainKey = (event) => !event.ctrlKey && !event.metaKey && !event.altKey;
const clamp = (value, least, most) => Math.max(Math.min(value, most), least);
const greatest = (items, value) => items.reduce((most, item) => Math.max(most, value(item)), 0);
const withCommas = (number) => number.toLocaleString("en-US");
const counted = (count, one, many = `${one}s`) => `${withCommas(count)} ${count === 1 ? one : many}`;

// Two decimals as printf gives them: an exact tie goes to the even digit.
function hundredths(value) {
  const tie = (value * 8) % 2 === 1;
  return (tie ? Math.round(value * 50) / 50 : value).toFixed(2);
}

const percent = (part, whole) => hundredths((100 * part) / (whole || 1));

const table = () => index.tables[view.event];
const isTraced = () => table().columns.every(({ traced }) => traced);

function measure() {
  const name = view.measure;
  return {
    global: name.startsWith("global"),
    base: name === "Samples" || name.endsWith("hits") ? SAMPLES : PERIOD,
    title: name.includes(" ") ? "Percent" : name === "Samples" && isTraced() ? "Instructions" : name,
  };
}

const amount = (hits, column, how) => hits?.[column.event]?.[how.base] ?? 0;

function heatCell(text, value, peak) {
  const cell = element("td", "number heat", text);
  if (value) cell.style.setProperty("--level", (value / peak) ** 0.8);
  return cell;
}

// A column of numbers for each event, coloured by heat among ITEMS. Local percentages are of the hits WHOLE.
function heatColumns(items, whole, columns = table().columns) {
  const how = measure();
  return columns.map((column) => {
    const peak = greatest(items, (item) => amount(item.hits, column, how));
    const total = whole && !how.global ? amount(whole, column, how) : column.total[how.base];
    const text = (value) => (!value ? "" : how.title === "Percent" ? percent(value, total) : String(value));
    return {
      title: columns.length > 1 ? column.name : how.title,
      width: text(peak).length,
      value: (hits) => amount(hits, column, how),
      cell: (hits) => heatCell(text(amount(hits, column, how)), amount(hits, column, how), peak),
    };
  });
}

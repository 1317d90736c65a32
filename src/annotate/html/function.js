// One function, from the data of function_data.c.

const NO_CODE = { size: Infinity, figures: [], instructions: [], costs: [], lanes: [], inlinings: [], files: [] };

let loaded = null;

const placeInCode = (id, offset = null) => ({ id, offset, show: "code" });
const isJump = (instruction) => typeof instruction.target === "number";

function decodeInstruction(item, row) {
  const [offset, mnemonic, operands, direction, target, file, line, inlining, hits] = item;
  const origin = line ? `${file}:${line}` : null;
  return {
    row,
    offset,
    mnemonic,
    operands,
    direction,
    target,
    file,
    line,
    origin,
    inlining,
    hits,
    figures: item.slice(9),
  };
}

// The lines of source that have code, by "FILE:LINE", with their instructions and the sum of their hits.
function sumLines(instructions) {
  const lines = new Map();
  for (const instruction of instructions.filter(({ origin }) => origin)) {
    if (!lines.has(instruction.origin)) lines.set(instruction.origin, { hits: {}, instructions: [] });
    const line = lines.get(instruction.origin);
    line.instructions.push(instruction);
    for (const [event, pair] of Object.entries(instruction.hits))
      line.hits[event] = pair.map((n, i) => n + (line.hits[event]?.[i] ?? 0));
  }
  return lines;
}

function loadFunction(id) {
  if (loaded?.id === id) return loaded;
  const data = readData(`code-${id}`) ?? NO_CODE;
  const instructions = data.instructions.map(decodeInstruction);
  const jumps = instructions.filter(isJump);
  for (const jump of jumps) instructions[jump.target].isTarget = true;
  for (const [from, lane] of data.lanes) instructions[from].lane = lane;
  const costs = new Map(
    data.costs.map(([title, rows]) => [title, { byRow: new Map(rows), peak: greatest(rows, ([, cost]) => cost) }]),
  );
  loaded = { ...index.functions[id], ...data, id, instructions, jumps, costs, lines: sumLines(instructions) };
  return loaded;
}

const shown = () => loadFunction(view.id);

// Those of INSTRUCTIONS that have any WEIGHT, heaviest first.
function ranked(instructions, weight) {
  return instructions.filter(weight).sort((a, b) => weight(b) - weight(a));
}

function byHeat(instructions) {
  const how = measure();
  const columns = table().columns.map((column) => [column, amount(shown().hits, column, how) || 1]);
  const warm = ranked(instructions, ({ hits }) =>
    greatest(columns, ([column, all]) => amount(hits, column, how) / all),
  );
  return warm.length ? warm : instructions;
}

const byCost = (title) => ranked(shown().instructions, ({ row }) => shown().costs.get(title)?.byRow.get(row) ?? 0);

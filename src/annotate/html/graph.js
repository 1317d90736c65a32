// The call paths of one event, from the data of graph_data.c. Only a page of `retread report` has any.

const FRAME_KINDS = ["function", "inlined", "unnamed", "thread"]; // enum flame_kind
const ROOT_FRAME = { kind: "thread", name: "all", image: "", id: null };
const NO_GRAPH = { nodes: [-1, -1, 0, 0], calls: [], frames: [], framesLeftOut: 0, callsLeftOut: 0 };

let loadedGraph = null;

function decodeFrame([kind, name, image, id]) {
  const file = image || "unknown";
  const label = FRAME_KINDS[kind] !== "unnamed" ? name : file.startsWith("[") ? file : `[${file}]`;
  return { kind: FRAME_KINDS[kind], name: label, image, id: id in index.functions ? id : null };
}

// A node comes after its parent and its heavier siblings. Its start is where it lies along the root's period.
function decodeNodes(numbers, frames) {
  const nodes = [];
  for (let at = 0; at < numbers.length; at += 4) {
    const parent = nodes[numbers[at]] ?? null;
    const before = parent?.children.at(-1);
    const node = {
      number: nodes.length,
      parent,
      frame: frames[numbers[at + 1]] ?? ROOT_FRAME,
      samples: numbers[at + 2],
      period: numbers[at + 3],
      depth: parent ? parent.depth + 1 : 0,
      start: before ? before.start + before.period : (parent?.start ?? 0),
      children: [],
    };
    parent?.children.push(node);
    nodes.push(node);
  }
  return nodes;
}

// The graph of the event that the view WANTED has.
function loadGraph(wanted = view) {
  const column = index.tables[wanted.event].columns[wanted.graph];
  if (loadedGraph?.column === column) return loadedGraph;
  const data = readData(`graph-${column.event}`) ?? NO_GRAPH;
  const frames = data.frames.map(decodeFrame);
  loadedGraph = { ...data, column, frames, nodes: decodeNodes(data.nodes, frames) };
  return loadedGraph;
}

// For shares that two decimals would show as nothing.
function smallShare(period) {
  const share = (100 * period) / (loadGraph().nodes[0].period || 1);
  return `${share.toLocaleString("en-US", { maximumSignificantDigits: 2 })}%`;
}

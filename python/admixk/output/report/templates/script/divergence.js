// What parts the clusters at the chosen K: their tree, and their Fst.

const TREE_WIDTH = 420;
const CLUSTER_ROW = 26;
const FST_CELL = 54;

const comparedName = (cluster) => shortened(clusterName(reportedRun(chosen.k), cluster - 1));

function drawTree(svg, room) {
  const { clusters, nodes } = data.divergence[chosen.k] ?? {};
  if (!nodes) return null;
  const width = Math.min(room, TREE_WIDTH);
  const deepest = Math.max(...nodes.map(({ depth }) => depth)) || 1;
  const length = Math.max(width - widest(clusters.map(comparedName)) - 24, 80);
  const placeX = (depth) => rounded(8 + (length * depth) / deepest);
  const placeY = (row) => (row + 0.5) * CLUSTER_ROW;

  const branches = nodes.map(({ parent, depth, row }) => {
    return `M${placeX(nodes[parent].depth)} ${placeY(nodes[parent].row)}V${placeY(row)}H${placeX(depth)}`;
  });
  add(svg, "path", { d: branches.join(""), ...THIN_LINE, "stroke-width": 1.3 });
  for (const { tip, depth, row, support } of nodes) {
    const [x, y] = [placeX(depth), placeY(row)];
    if (tip !== null) {
      add(svg, "circle", { cx: x, cy: y, r: 5, fill: clusterColour(chosen.k, clusters[tip] - 1) });
      write(svg, comparedName(clusters[tip]), x + 9, y);
    } else if (support !== null) {
      write(svg, support, x + 3, y, { "font-size": 10, fill: "#555555" });
    }
  }
  const title = `Drift at K = ${chosen.k}, on the scale of Fst`;
  return { width, height: drawAxisBelow(svg, [0, deepest], placeX, clusters.length * CLUSTER_ROW + 4, title) };
}

/** The half below the diagonal, so the first cluster has no row and the last no column. */
function drawFst(svg) {
  const { clusters, fst } = data.divergence[chosen.k] ?? {};
  if (!fst) return null;
  const names = clusters.map(comparedName);
  const largest = Math.max(...fst.flat(), Number.EPSILON);
  const left = Math.ceil(widest(names)) + 8;
  const top = 22;
  const title = `Fst at K = ${chosen.k}`;
  write(svg, title, 0, 9, BOLD);
  for (let row = 1; row < names.length; row++) {
    const y = top + (row - 1) * CLUSTER_ROW;
    write(svg, names[row], left - 6, y + CLUSTER_ROW / 2, RIGHT);
    fst[row].slice(0, row).forEach((value, column) => {
      const x = left + column * FST_CELL;
      const darkness = Math.max(value / largest, 0);
      const grey = Math.round(245 - 175 * darkness);
      add(svg, "rect", { x, y, width: FST_CELL, height: CLUSTER_ROW, fill: `rgb(${grey},${grey},${grey})`, stroke: "white" });
      const text = value.toFixed(largest < 0.01 ? 4 : 3);
      write(svg, text, x + FST_CELL / 2, y + CLUSTER_ROW / 2, { ...CENTRED, fill: darkness > 0.65 ? "white" : BLACK });
    });
  }
  const width = (names.length - 1) * FST_CELL;
  const columns = spansOf(names.slice(0, -1).map((name) => [name, 1]), width);
  return { width: left + width + 2, height: drawNamesBelow(svg, columns, left, top + columns.length * CLUSTER_ROW, width) };
}

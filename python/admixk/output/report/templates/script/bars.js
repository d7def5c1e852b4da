// The bars: a row for each K, in the order that the chosen K gives them, and a bootstrap's intervals.

const BARS_LEFT = 62;
const ROW_GAP = 6;
// The rows share this height, unless that would put a row outside the range.
const BARS_HEIGHT = 440;
const ROW_RANGE = [38, 170];
// K = 1 has nothing to show, so among others its row is slim.
const SLIM_ROW = 16;
const INTERVALS_HEIGHT = 100;
// Beyond this many bars, neighbours are averaged.
const MAX_BARS = 2000;
// Bars of this width are parted by white lines.
const WIDE_BAR = 9;
// Up to this many populations are named, even if the figure must then scroll.
const MAX_NAMED_POPULATIONS = 150;
const HATCHED = "url(#hatching)";

function drawBars(svg, room) {
  const order = data.orders[chosen.k];
  const named = data.groups.length <= MAX_NAMED_POPULATIONS ? data.groups : [];
  const width = Math.max(room - BARS_LEFT - 2, named.length * LINE_HEIGHT);
  const spans = spansOf(named, width);
  const edges = barEdges(order.length);
  const runs = shownRuns();
  const rowHeight = clamped(Math.round(BARS_HEIGHT / runs.length), ...ROW_RANGE);
  addHatching(svg);

  const rows = [];
  let top = 2;
  for (const run of runs) {
    const height = run.k === 1 && runs.length > 1 ? SLIM_ROW : rowHeight;
    const row = add(svg, "g", { class: run === chosen ? "chosen" : "other", transform: `translate(${BARS_LEFT} ${top})` });
    drawStacks(row, run, order, edges, width, height);
    drawFrame(row, spans, width, height, run === chosen && runs.length > 1);
    labelRow(row, run, height);
    row.onclick = () => choose(run);
    rows.push({ run, top });
    top += height + ROW_GAP;
  }
  const bootstrapped = [chosen, ...runs].find((run) => run.margins);
  if (bootstrapped) {
    top += ROW_GAP;
    const row = add(svg, "g", { class: "intervals", transform: `translate(${BARS_LEFT} ${top})` });
    drawIntervals(row, bootstrapped, order, width);
    drawFrame(row, spans, width, INTERVALS_HEIGHT, false);
    rows.push({ run: bootstrapped, top });
    top += INTERVALS_HEIGHT + ROW_GAP;
  }

  const foot = top - ROW_GAP;
  const namesEnd = drawNamesBelow(svg, spans.length ? spans : individualSpans(order, width), BARS_LEFT, foot, width);
  const hasBlanks = order.some((row) => mainCluster(chosen, row) < 0);
  const entries = [...clusterKey(), ...(hasBlanks ? [{ name: NO_CLUSTER, colour: HATCHED }] : [])];
  return {
    width: BARS_LEFT + width + 2,
    height: drawKey(svg, keyTitle(), entries, BARS_LEFT, namesEnd + 4, room),
    describe(x, y) {
      const row = order[Math.floor(((x - BARS_LEFT) / width) * order.length)];
      const run = rows.findLast((each) => each.top <= y)?.run;
      return row !== undefined && run && y <= foot ? describeIndividual(run, row) : null;
    },
  };
}

/** Those that the reader asked for, by K, and each K's reported mode first. */
function shownRuns() {
  const wanted = byId("rows")?.value;
  if (wanted === "chosen") return [chosen];
  const isShown = (run) => wanted === "modes" || (run.k === chosen.k ? run === chosen : run.is_reported);
  return data.runs.filter(isShown).sort((one, other) => one.k - other.k);
}

/** Where each bar starts among the individuals, and where the last ends. No bar spans two populations. */
function barEdges(n) {
  const nBars = Math.min(n, MAX_BARS);
  const edges = new Set(Array.from({ length: nBars + 1 }, (_, bar) => Math.floor((bar * n) / nBars)));
  let end = 0;
  for (const [, size] of data.groups) edges.add((end += size));
  return [...edges].sort((one, other) => one - other);
}

/** A bar in no cluster is hatched, since any plain colour could be a cluster's. */
function addHatching(svg) {
  const pattern = add(add(svg, "defs"), "pattern", { id: "hatching", width: 5, height: 5, patternUnits: "userSpaceOnUse" });
  add(pattern, "rect", { width: 5, height: 5, fill: "#eeeeee" });
  add(pattern, "path", { d: "M0 5L5 0", stroke: GREY });
}

function drawStacks(row, run, order, edges, width, height) {
  const step = width / order.length;
  const bars = edges.slice(1).map((end, bar) => meanAncestry(run, order.slice(edges[bar], end)));
  if (bars.some((shares) => !shares.length)) add(row, "rect", { width, height, fill: HATCHED });
  // Each cluster is painted from the floor, the last first, so that no seam shows between them.
  for (let cluster = run.k - 1; cluster >= 0; cluster--) {
    const tops = bars.map((shares) => rounded(height * (1 - sum(shares.slice(0, cluster + 1)))));
    const steps = tops.map((y, bar) => (y === tops[bar - 1] ? "" : `H${rounded(edges[bar] * step)}V${y}`));
    const d = `M0 ${height}${steps.join("")}H${width}V${height}Z`;
    add(row, "path", { class: "cluster", d, fill: clusterColour(run.k, cluster), "shape-rendering": "crispEdges" });
  }
  if (step >= WIDE_BAR) {
    const d = edges.map((edge) => `M${rounded(edge * step)} 0v${height}`).join("");
    add(row, "path", { d, ...THIN_LINE, stroke: "white" });
  }
}

function drawFrame(row, spans, width, height, isMarked) {
  add(row, "path", { d: spans.map(({ start }) => `M${rounded(start)} 0v${height}`).join(""), ...THIN_LINE });
  add(row, "rect", { class: "frame", width, height, ...THIN_LINE, "stroke-width": isMarked ? 3 : 0.7 });
}

/** The row's K, and how many of that K's runs ended in its mode. */
function labelRow(row, run, height) {
  const hasCount = run.of_runs > 1 && height > SLIM_ROW;
  const y = height / 2 - (hasCount ? LINE_HEIGHT / 2 : 0);
  write(row, run.is_reported ? `K = ${run.k}` : `mode ${run.mode}`, -7, y, { ...RIGHT, ...(run === chosen ? BOLD : {}) });
  if (hasCount) write(row, `${run.runs}/${run.of_runs} runs`, -7, y + LINE_HEIGHT, { ...RIGHT, "font-size": 10, fill: "#555555" });
}

/** That of each individual's main cluster. Within a stack, intervals would hide one another. */
function drawIntervals(row, run, order, width) {
  const step = width / order.length;
  const place = (share) => rounded(INTERVALS_HEIGHT * (1 - share));
  const lines = new Array(run.k).fill("");
  const dots = new Array(run.k).fill("");
  order.forEach((individual, bar) => {
    const cluster = mainCluster(run, individual);
    if (cluster < 0) return;
    const x = rounded((bar + 0.5) * step);
    const [low, high] = interval(run, individual, cluster);
    lines[cluster] += `M${x} ${place(low)}V${place(high)}`;
    dots[cluster] += markerPath("o", x, place(meanAncestry(run, [individual])[cluster]), clamped(rounded(step / 3), 0.8, 2.5));
  });
  lines.forEach((d, cluster) => {
    add(row, "path", { class: "interval", d, stroke: clusterColour(run.k, cluster), "stroke-width": Math.min(step, 1.2) });
    add(row, "path", { d: dots[cluster], fill: clusterColour(run.k, cluster) });
  });
  drawAxisLeft(row, [0, 1], place, 0, 2);
  writeUpright(row, "Main cluster,", -BARS_LEFT + 10, INTERVALS_HEIGHT / 2, CENTRED);
  writeUpright(row, `95% CI, K = ${run.k}`, -BARS_LEFT + 10 + LINE_HEIGHT, INTERVALS_HEIGHT / 2, CENTRED);
}

/** What is written under bars without named populations: each id if there is room, and else their number. */
function individualSpans(order, width) {
  const hasRoom = order.length * LINE_HEIGHT <= width;
  return spansOf(hasRoom ? order.map((row) => [data.ids[row], 1]) : [[counted(order.length, "individual"), 1]], width);
}

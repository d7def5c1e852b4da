// The page's data, which `bars.py` and `panels.py` make, and what the reader has chosen of them.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const NO_CLUSTER = "no cluster";
// A smaller share is not worth a line of the tooltip.
const MIN_TOLD_SHARE = 0.005;

// The entry of `data.runs`, and so the K and the mode, that the figures show.
let chosen;

const decoded = new Map();

/** The bytes of a text in base 64. */
function bytesOf(text) {
  if (!decoded.has(text)) decoded.set(text, Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)));
  return decoded.get(text);
}

const sum = (values) => values.reduce((total, value) => total + value, 0);
const percent = (share) => `${Math.round(100 * share)}%`;
const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const reportedRun = (k) => data.runs.find((run) => run.k === k && run.is_reported);
const clusterColour = (k, cluster) => data.clusters[k][cluster].colour;

/** Names were given to the reported mode's clusters, and would not describe another's. */
function clusterName(run, cluster) {
  return (run.is_reported && data.clusters[run.k][cluster].name) || `cluster ${cluster + 1}`;
}

/** The mean ancestry of some individuals. It is empty if none of them has any. */
function meanAncestry(run, rows) {
  run.bytes ??= bytesOf(run.q);
  const totals = new Array(run.k).fill(0);
  for (const row of rows) {
    for (let cluster = 0; cluster < run.k; cluster++) totals[cluster] += run.bytes[row * run.k + cluster];
  }
  // The shares were rounded, so they are scaled by their own total.
  const whole = sum(totals);
  return whole ? totals.map((total) => total / whole) : [];
}

/** The cluster that has most of an individual's ancestry, or -1. */
function mainCluster(run, row) {
  const shares = meanAncestry(run, [row]);
  return shares.indexOf(Math.max(...shares));
}

/** The bootstrap's 95% interval of one share, or null. */
function interval(run, row, cluster) {
  if (!run.margins) return null;
  const share = meanAncestry(run, [row])[cluster];
  const margin = bytesOf(run.margins)[row * run.k + cluster] / data.scale;
  return [Math.max(share - margin, 0), Math.min(share + margin, 1)];
}

/** Each population's `name`, and its individuals' `rows` in the order of the bars. */
function populations() {
  let end = 0;
  return data.groups.map(([name, size]) => ({ name, rows: data.orders[chosen.k].slice(end, (end += size)) }));
}

/** The entries of a key to the chosen clusters. */
function clusterKey() {
  return data.clusters[chosen.k].map(({ colour }, cluster) => ({ name: clusterName(chosen, cluster), colour }));
}

function keyTitle() {
  return chosen.is_reported ? `K = ${chosen.k}` : `K = ${chosen.k}, mode ${chosen.mode}`;
}

/** A tooltip's lines on the ancestry of one individual or several. */
function describeAncestry(run, rows) {
  return meanAncestry(run, rows).flatMap((share, cluster) => {
    if (share < MIN_TOLD_SHARE) return [];
    const ends = rows.length === 1 && interval(run, rows[0], cluster);
    return `${clusterName(run, cluster)}: ${percent(share)}${ends ? ` (${ends.map(percent).join(" to ")})` : ""}`;
  });
}

function describeIndividual(run, row) {
  const population = populations().find(({ rows }) => rows.includes(row));
  const who = population ? `${data.ids[row]} (${population.name})` : data.ids[row];
  const marks = row in data.marks ? [data.marks[row]] : [];
  const shares = describeAncestry(run, [row]);
  if (shares.length) return [who, ...marks, ...shares];
  return [who, ...marks, marks.length ? NO_CLUSTER : "no calls"];
}

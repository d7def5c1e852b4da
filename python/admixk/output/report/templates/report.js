"use strict";
// Names reach the page only as textContent or canvas text, so they are never markup.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const BAR_HEIGHT = 220, LINE = 13, LEADER = 14, LONGEST = 40;
let run, q;

for (const link of document.querySelectorAll("a.save")) {
  link.href = link.closest("figure").querySelector("img").src;
}

function element(tag, text, properties) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

function chooseK(k) {
  const runs = data.runs.filter((each) => each.k === k);
  for (const button of byId("ks").children) button.setAttribute("aria-pressed", Number(button.value) === k);
  byId("modes").replaceChildren(...runs.map((each) => element(
    "option", `${each.mode}: ${each.runs} run${each.runs > 1 ? "s" : ""}${each.is_reported ? ", reported" : ""}`,
    { value: data.runs.indexOf(each) },
  )));
  byId("mode-choice").hidden = runs.length < 2;
  show(runs[0]);
}

// Names were given to the reported mode's clusters, and would not describe another's.
function clusterName(cluster) {
  return (run.is_reported && data.clusters[run.k][cluster].name) || `cluster ${cluster + 1}`;
}

// Any plain colour could be a cluster's.
function hatching(context) {
  const tile = element("canvas", "", { width: 6, height: 6 }), pen = tile.getContext("2d");
  Object.assign(pen, { fillStyle: "#eee", strokeStyle: "#888" });
  pen.fillRect(0, 0, 6, 6);
  pen.stroke(new Path2D("M0 6L6 0"));
  return context.createPattern(tile, "repeat");
}

function show(chosen) {
  run = chosen;
  q = Uint8Array.from(atob(run.q), (character) => character.charCodeAt(0));
  byId("key").replaceChildren(...data.clusters[run.k].map(({ colour }, cluster) => {
    const entry = element("span", clusterName(cluster));
    entry.style.borderColor = colour;
    return entry;
  }));
  const isBlank = (_, i) => !q.subarray(i * run.k, (i + 1) * run.k).some(Boolean);
  if (data.ids.some(isBlank)) byId("key").append(element("span", "no cluster", { className: "hatched" }));
  draw();
}

// Each name's place, pushed apart from its neighbours'. If they cannot all fit, there are none.
function placeNames(context, width) {
  const groups = data.groups.length ? data.groups : data.ids.length * LINE <= width ? data.ids.map((id) => [id, 1]) : [];
  let end = 0;
  const names = groups.map(([name, size]) => {
    const text = name.length > LONGEST ? name.slice(0, LONGEST - 1) + "\u2026" : name;
    const span = (size * width) / data.ids.length, centre = (end += span) - span / 2;
    return { text, span, centre, x: centre, length: context.measureText(text).width };
  });
  if (names.length * LINE > width) return [];
  names.forEach((name, index) => { name.x = Math.max(name.x, index ? names[index - 1].x + LINE : LINE / 2); });
  names.reduceRight((limit, name) => (name.x = Math.min(name.x, limit)) - LINE, width - LINE / 2);
  return names;
}

function draw() {
  const canvas = byId("bars"), context = canvas.getContext("2d"), ratio = window.devicePixelRatio || 1;
  const width = canvas.clientWidth, n = data.ids.length, font = "12px system-ui, sans-serif";
  context.font = font;
  const names = placeNames(context, width), isLevel = names.every((name) => name.length < name.span);
  const height = BAR_HEIGHT + (isLevel ? 20 : LEADER + 6 + Math.max(...names.map((name) => name.length)));
  Object.assign(canvas, { width: Math.round(width * ratio), height: Math.round(height * ratio) });
  // Where individuals outnumber pixels, a column is their mean.
  const columns = Math.min(n, canvas.width), hatched = hatching(context);
  for (let column = 0; column < columns; column++) {
    const first = Math.floor((column * n) / columns), last = Math.floor(((column + 1) * n) / columns);
    const left = Math.round((column * canvas.width) / columns), right = Math.round(((column + 1) * canvas.width) / columns);
    // Shares were rounded, so a bar is scaled by its own total, which is 0 for one without ancestry.
    const total = q.subarray(first * run.k, last * run.k).reduce((a, b) => a + b, 0);
    let sum = 0, bottom = Math.round(BAR_HEIGHT * ratio);
    const barWidth = right - left - (canvas.width > 10 * n ? 1 : 0);
    context.fillStyle = hatched;
    if (!total) context.fillRect(left, 0, barWidth, bottom);
    for (let cluster = 0; cluster < run.k && total; cluster++) {
      for (let i = first; i < last; i++) sum += q[i * run.k + cluster];
      const top = Math.round(BAR_HEIGHT * ratio * (1 - sum / total));
      context.fillStyle = data.clusters[run.k][cluster].colour;
      context.fillRect(left, top, barWidth, bottom - top);
      bottom = top;
    }
  }
  context.scale(ratio, ratio);
  Object.assign(context, { font, fillStyle: "#222", strokeStyle: "#888", textBaseline: "middle", textAlign: isLevel ? "center" : "right" });
  for (const name of names) {
    if (data.groups.length) context.fillRect(Math.round(name.centre - name.span / 2), 0, 1, BAR_HEIGHT);
    if (isLevel) {
      context.fillText(name.text, name.centre, BAR_HEIGHT + 11);
      continue;
    }
    context.stroke(new Path2D(`M${name.centre} ${BAR_HEIGHT}L${name.x} ${BAR_HEIGHT + LEADER}`));
    context.save();
    context.translate(name.x, BAR_HEIGHT + LEADER + 2);
    context.rotate(-Math.PI / 2);
    context.fillText(name.text, 0, 0);
    context.restore();
  }
}

function point(event) {
  const tip = byId("tip"), width = byId("bars").clientWidth, n = data.ids.length;
  const i = Math.min(Math.max(Math.floor((event.offsetX / width) * n), 0), n - 1);
  let end = 0;
  const group = data.groups.find(([, size]) => (end += size) > i);
  const shares = [...q.subarray(i * run.k, (i + 1) * run.k)].map((share, cluster) => [share / data.scale, cluster]);
  const lines = shares.filter(([share]) => share >= 0.005).map(([share, cluster]) => `${clusterName(cluster)}: ${Math.round(100 * share)}%`);
  const mark = i in data.set_aside ? [data.set_aside[i]] : [];
  tip.textContent = [data.ids[i] + (group ? ` (${group[0]})` : ""), ...mark, ...(lines.length ? lines : [mark.length ? "no cluster" : "no calls"])].join("\n");
  const isLeft = event.offsetX < width / 2;
  Object.assign(tip.style, { left: isLeft ? `${event.offsetX + 12}px` : "", right: isLeft ? "" : `${width - event.offsetX + 12}px` });
  tip.hidden = false;
}

if (data) {
  const ks = [...new Set(data.runs.map((each) => each.k))].sort((a, b) => a - b);
  byId("ks").append(...ks.map((k) => element("button", `K = ${k}`, { value: k, onclick: () => chooseK(k) })));
  byId("modes").onchange = (event) => show(data.runs[event.target.value]);
  byId("bars").onpointermove = point;
  byId("bars").onpointerleave = () => { byId("tip").hidden = true; };
  window.onresize = draw;
  chooseK(data.k);
}

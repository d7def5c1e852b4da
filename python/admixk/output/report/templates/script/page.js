// The controls, the tooltip and the links that save.

// By the id of its figure: the function that fills an SVG, given the width that there is room for. It returns
// the `width` and `height` that it took, and perhaps `describe`, which gives a tooltip's lines for a place.
// It returns null if it has nothing to show at the chosen K.
const DRAWINGS = { bars: drawBars, map: drawMap, pca: drawPca, residuals: drawResiduals, tree: drawTree, fst: drawFst };
const TIP_OFFSET = 14;

const all = (selector) => [...document.querySelectorAll(selector)];

function draw(figure) {
  const svg = add(new DocumentFragment(), "svg", { role: "img", "font-family": FONT_FAMILY, "font-size": FONT_SIZE });
  const drawn = DRAWINGS[figure.id](svg, figure.closest("section").clientWidth);
  figure.hidden = !drawn;
  if (!drawn) return;
  const [width, height] = [drawn.width, drawn.height].map(Math.ceil);
  svg.setAttribute("width", width);
  svg.setAttribute("height", height);
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.setAttribute("aria-label", figure.querySelector("figcaption span").textContent);
  svg.onpointermove = svg.onpointerdown = (event) => {
    const { left, top } = svg.getBoundingClientRect();
    showTip(drawn.describe?.(event.clientX - left, event.clientY - top), event);
  };
  // A finger leaves as soon as it is lifted, which is before its tooltip can be read.
  svg.onpointerleave = (event) => event.pointerType === "touch" || showTip(null);
  figure.querySelector(".scroll").replaceChildren(svg);
  figure.querySelector(".save").download = `${figure.id}.K${chosen.k}.svg`;
}

function showTip(lines, event) {
  const tip = byId("tip");
  tip.hidden = !lines;
  if (!lines) return;
  tip.textContent = lines.join("\n");
  const isLeft = event.clientX < window.innerWidth / 2;
  const x = isLeft ? event.clientX + TIP_OFFSET : event.clientX - TIP_OFFSET - tip.offsetWidth;
  tip.style.left = `${Math.max(x, 0)}px`;
  tip.style.top = `${Math.min(event.clientY + TIP_OFFSET, window.innerHeight - tip.offsetHeight)}px`;
}

/** Show a K and a mode everywhere. */
function choose(run) {
  if (run === chosen) return;
  chosen = run;
  keepingPlace(() => {
    if (byId("ks")) markControls();
    for (const part of all("[data-k]")) part.hidden = Number(part.dataset.k) !== run.k;
    for (const remark of all(".of-reported")) remark.hidden = run.is_reported;
    all("figure.drawn").forEach(draw);
  });
}

/** Figures change their height with K. The section that is being read should not move for that. */
function keepingPlace(change) {
  const read = all("section").find((section) => section.getBoundingClientRect().bottom > window.innerHeight / 2);
  const before = read?.getBoundingClientRect().top;
  change();
  // A page that has just opened stays at its top, however tall the window.
  if (read && window.scrollY > 0) window.scrollBy(0, read.getBoundingClientRect().top - before);
}

/** Press the chosen K, which a phone may have to scroll to, and list its modes. */
function markControls() {
  for (const button of all("#ks button")) button.setAttribute("aria-pressed", Number(button.value) === chosen.k);
  byId("ks").scrollLeft = document.querySelector("[aria-pressed=true]").offsetLeft - byId("ks").clientWidth / 2;
  const runs = data.runs.filter(({ k }) => k === chosen.k);
  const options = runs.map((run) => {
    const text = `${run.mode}: ${counted(run.runs, "run")}${run.is_reported ? ", reported" : ""}`;
    return new Option(text, data.runs.indexOf(run), false, run === chosen);
  });
  byId("modes").replaceChildren(...options);
  byId("modes").closest("label").hidden = runs.length < 2;
}

/** Point a link at its figure as that is now. */
function prepareToSave(link) {
  const figure = link.closest("figure").querySelector("img, svg");
  if (figure.src) {
    link.href = figure.src;
  } else {
    URL.revokeObjectURL(link.href);
    link.href = URL.createObjectURL(new Blob([new XMLSerializer().serializeToString(figure)], { type: "image/svg+xml" }));
  }
}

function connectControls() {
  for (const button of all("#ks button")) button.onclick = () => choose(reportedRun(Number(button.value)));
  byId("modes")?.addEventListener("change", (event) => choose(data.runs[event.target.value]));
  for (const menu of all("figure select")) menu.onchange = () => draw(menu.closest("figure"));
  window.onscroll = () => showTip(null);
  // A phone changes the window's height whenever it hides its address bar.
  let width = window.innerWidth;
  window.onresize = () => {
    if (width !== window.innerWidth) all("figure.drawn").forEach(draw);
    width = window.innerWidth;
  };
}

for (const link of all("a.save")) link.onclick = link.oncontextmenu = () => prepareToSave(link);
if (data) {
  connectControls();
  choose(reportedRun(data.k));
}

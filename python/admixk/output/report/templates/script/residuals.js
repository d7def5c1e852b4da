// The heatmap of the correlation of residuals at the chosen K, with each group's own mean beside it.

const HEATMAP_SIDES = [180, 480];
// Up to this many groups all have names and borders. Among more, only the large ones do.
const MAX_NAMED_GROUPS = 60;
const MEANS_WIDTH = 62;
// ColorBrewer's scale from blue through white to red, as in `plot.residuals`.
const RAMP = ["#053061", "#2166ac", "#4393c3", "#92c5de", "#d1e5f0", "#f7f7f7", "#fddbc7", "#f4a582", "#d6604d", "#b2182b", "#67001f"];
const NO_PAIR = "#cccccc";

function drawResiduals(svg, room) {
  const heatmap = data.residuals[chosen.k];
  if (!heatmap) return null;
  const { groups, limit, means } = heatmap;
  const cells = bytesOf(heatmap.cells);
  const nRows = Math.sqrt(cells.length);
  const nNamed = groups.length <= MAX_NAMED_GROUPS ? groups.length : 0;
  const left = Math.ceil(widest(groups.map(([name]) => shortened(name)))) + LEADER_LENGTH + 4;
  const side = Math.max(clamped(room - left - MEANS_WIDTH, ...HEATMAP_SIDES), nNamed * LINE_HEIGHT);
  const top = 20;
  const spans = spansOf(groups, side).map((span, at) => ({ ...span, mean: means[at] }));
  const named = spans.filter(({ start, end }) => nNamed || end - start >= LINE_HEIGHT);

  const square = add(svg, "g", { transform: `translate(${left} ${top})` });
  addPixels(square, cells, nRows, { width: side, height: side });
  const borders = named.flatMap(({ start, end }) => [start, end].map((edge) => `M${edge} 0v${side}M0 ${edge}h${side}`));
  add(square, "path", { d: borders.join(""), ...THIN_LINE, "stroke-width": 0.3 });
  add(square, "rect", { width: side, height: side, ...THIN_LINE });
  drawNamesAndMeans(square, named, side);
  const namesEnd = drawNamesBelow(svg, named, left, top + side, side);
  return {
    width: left + side + MEANS_WIDTH,
    height: drawRamp(svg, limit, left, namesEnd + 8, Math.min(side, 300)),
    describe(x, y) {
      const places = [y - top, x - left];
      if (places.some((place) => place < 0 || place >= side)) return null;
      const [row, column] = places.map((place) => Math.floor((place / side) * nRows));
      const names = places.map((place) => spans.find(({ end }) => place < end).text);
      return [names.join(" and "), `${row < column ? "individuals" : "mean"}: ${cellText(cells[row * nRows + column], limit)}`];
    },
  };
}

/** A cell runs from 0 at minus the limit to `data.scale` at the limit. Any greater has no pair. */
function cellText(cell, limit) {
  if (cell > data.scale) return "no pair";
  const beyond = cell === data.scale ? " or more" : cell === 0 ? " or less" : "";
  return `${(limit * ((2 * cell) / data.scale - 1)).toFixed(3)}${beyond}`;
}

/** The red, green, blue and opacity of each of the 256 values of a cell. */
function cellColours() {
  const pen = Object.assign(document.createElement("canvas"), { width: 256, height: 1 }).getContext("2d");
  const ramp = pen.createLinearGradient(0, 0, data.scale + 1, 0);
  RAMP.forEach((colour, at) => ramp.addColorStop(at / (RAMP.length - 1), colour));
  pen.fillStyle = NO_PAIR;
  pen.fillRect(0, 0, 256, 1);
  pen.fillStyle = ramp;
  pen.fillRect(0, 0, data.scale + 1, 1);
  return new Uint32Array(pen.getImageData(0, 0, 256, 1).data.buffer);
}

/** Cells as one image, since a shape for each would make a file that drawing programs choke on. */
function addPixels(parent, cells, nColumns, box) {
  const colours = cellColours();
  const pixels = new ImageData(new Uint8ClampedArray(Uint32Array.from(cells, (cell) => colours[cell]).buffer), nColumns);
  const canvas = Object.assign(document.createElement("canvas"), { width: pixels.width, height: pixels.height });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  const image = add(parent, "image", { ...box, preserveAspectRatio: "none", style: "image-rendering: pixelated" });
  image.setAttributeNS("http://www.w3.org/1999/xlink", "xlink:href", canvas.toDataURL());
}

function drawNamesAndMeans(square, spans, side) {
  const right = side + MEANS_WIDTH - 4;
  if (spans.some(({ mean }) => mean !== null)) write(square, "Within", right, -10, { ...RIGHT, ...BOLD });
  pushedApart(spans, side).forEach((y, at) => {
    const { text, centre, mean } = spans[at];
    add(square, "path", { d: `M0 ${centre}L${-LEADER_LENGTH} ${y}`, ...THIN_LINE, stroke: GREY });
    write(square, text, -LEADER_LENGTH - 2, y, RIGHT);
    if (mean === null) return;
    add(square, "path", { d: `M${side} ${centre}L${side + LEADER_LENGTH} ${y}`, ...THIN_LINE, stroke: GREY });
    write(square, mean.replace("-", "−"), right, y, RIGHT);
  });
}

function drawRamp(svg, limit, left, top, width) {
  const height = 10;
  const values = Uint8Array.from({ length: data.scale + 1 }, (_, cell) => cell);
  addPixels(svg, values, values.length, { x: left, y: top, width, height });
  const place = (value) => left + (width * (value + limit)) / (2 * limit);
  return drawAxisBelow(svg, [-limit, limit], place, top + height, `Correlation of residuals at K = ${chosen.k}`);
}

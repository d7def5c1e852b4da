// What the figures share: shapes, text, names, axes and keys. Lengths are in pixels.
// Looks are attributes, not CSS, so that a saved figure keeps them. Users' text is only ever textContent.

const FONT_FAMILY = "Arial, Helvetica, sans-serif";
const FONT_SIZE = 12;
const LINE_HEIGHT = 13;
const KEY_ROW = 18;
const LEADER_LENGTH = 14;
const MAX_NAME_LENGTH = 40;
const BLACK = "#222222";
const GREY = "#888888";
const THIN_LINE = { fill: "none", stroke: BLACK, "stroke-width": 0.7 };
const CENTRED = { "text-anchor": "middle" };
const RIGHT = { "text-anchor": "end" };
const BOLD = { "font-weight": "bold" };

/** Add an SVG element to `parent`. */
function add(parent, tag, attributes = {}) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return parent.appendChild(element);
}

/** A name on one line and of bounded length, without the characters that an SVG file may not hold. */
function shortened(name) {
  const letters = [...name.replace(/[\s\p{Cc}]+/gu, " ")];
  return letters.length > MAX_NAME_LENGTH ? `${letters.slice(0, MAX_NAME_LENGTH - 1).join("")}…` : letters.join("");
}

/** Text whose line has its middle at `y`. */
function write(parent, text, x, y, attributes = {}) {
  add(parent, "text", { x, y, dy: "0.35em", fill: BLACK, ...attributes }).textContent = text;
}

function writeUpright(parent, text, x, y, attributes) {
  write(parent, text, x, y, { transform: `rotate(-90 ${x} ${y})`, ...attributes });
}

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `${FONT_SIZE}px ${FONT_FAMILY}`;
const textWidth = (text) => ruler.measureText(text).width;
const widest = (texts) => Math.max(0, ...texts.map(textWidth));
const clamped = (value, least, most) => Math.min(Math.max(value, least), most);
const rounded = (length) => Math.round(100 * length) / 100;

/** The `text`, `start`, `centre` and `end` of each of some [name, size] that share a length. */
function spansOf(groups, length) {
  const step = length / sum(groups.map(([, size]) => size));
  let end = 0;
  return groups.map(([name, size]) => {
    const start = end;
    end += size * step;
    return { text: shortened(name), start, centre: (start + end) / 2, end };
  });
}

/** Places for the spans' names, a line apart and within a length. Crowded ones move both ways alike. */
function pushedApart(spans, length) {
  const forwards = [];
  const backwards = [];
  const limited = (place, at) => clamped(place, (at + 0.5) * LINE_HEIGHT, length - (spans.length - at - 0.5) * LINE_HEIGHT);
  for (let at = 0, last = spans.length - 1; at < spans.length; at++, last--) {
    forwards[at] = limited(Math.max(spans[at].centre, (forwards[at - 1] ?? -Infinity) + LINE_HEIGHT), at);
    backwards[last] = limited(Math.min(spans[last].centre, (backwards[last + 1] ?? Infinity) - LINE_HEIGHT), last);
  }
  return forwards.map((place, at) => (place + backwards[at]) / 2);
}

/** Names under a figure: level if each fits its span, and else upright. Returns where they end. */
function drawNamesBelow(svg, spans, left, top, length) {
  if (spans.every(({ text, start, end }) => textWidth(`${text} `) < end - start)) {
    for (const { text, centre } of spans) write(svg, text, left + centre, top + 11, CENTRED);
    return top + 20;
  }
  pushedApart(spans, length).forEach((place, at) => {
    const d = `M${left + spans[at].centre} ${top}L${left + place} ${top + LEADER_LENGTH}`;
    add(svg, "path", { d, ...THIN_LINE, stroke: GREY });
    writeUpright(svg, spans[at].text, left + place, top + LEADER_LENGTH + 2, RIGHT);
  });
  return top + LEADER_LENGTH + 6 + widest(spans.map(({ text }) => text));
}

/** About `n` round numbers from `low` to `high`, each as [value, text]. */
function ticks(low, high, n) {
  const power = 10 ** Math.floor(Math.log10((high - low) / n));
  const step = power * [1, 2, 5, 10].find((digit) => (high - low) / (digit * power) <= n);
  const found = [];
  for (let at = Math.ceil(low / step); at * step <= high; at++) found.push(Number((at * step).toPrecision(6)));
  return found.map((value) => [value, String(value).replace("-", "−")]);
}

/** Ticks and a title under the line at `y`. `place` turns a value into x. Returns where they end. */
function drawAxisBelow(svg, [low, high], place, y, title) {
  add(svg, "path", { d: `M${place(low)} ${y}H${place(high)}`, ...THIN_LINE });
  for (const [value, text] of ticks(low, high, Math.max((place(high) - place(low)) / 60, 5))) {
    add(svg, "path", { d: `M${place(value)} ${y}v4`, ...THIN_LINE });
    write(svg, text, place(value), y + 13, CENTRED);
  }
  write(svg, title, place((low + high) / 2), y + 31, CENTRED);
  return y + 42;
}

/** Ticks left of the line at `x`. `place` turns a value into y. */
function drawAxisLeft(svg, [low, high], place, x, nTicks) {
  add(svg, "path", { d: `M${x} ${place(low)}V${place(high)}`, ...THIN_LINE });
  for (const [value, text] of ticks(low, high, nTicks)) {
    add(svg, "path", { d: `M${x} ${place(value)}h-4`, ...THIN_LINE });
    write(svg, text, x - 7, place(value), RIGHT);
  }
}

/** The corners of a polygon, clockwise from `turn` of a circle. Their distances take turns among `radii`. */
function corners(n, turn, radii) {
  return Array.from({ length: n }, (_, at) => {
    const angle = 2 * Math.PI * (turn + at / n);
    const radius = radii[at % radii.length];
    return [radius * Math.sin(angle), -radius * Math.cos(angle)];
  });
}

// The markers of `plot.style.COLUMN_MARKERS`, by matplotlib's letters.
const MARKERS = {
  "^": corners(3, 0, [1.4]),
  ">": corners(3, 1 / 4, [1.4]),
  v: corners(3, 1 / 2, [1.4]),
  "<": corners(3, 3 / 4, [1.4]),
  s: corners(4, 1 / 8, [1.2]),
  D: corners(4, 0, [1.3]),
  p: corners(5, 0, [1.2]),
  P: corners(12, -1 / 24, [1.3, 1.3, 0.5]),
  X: corners(12, 1 / 12, [1.3, 1.3, 0.5]),
  "*": corners(10, 0, [1.5, 0.6]),
};

/** The path of a marker. Any other than `MARKERS` is a dot. */
function markerPath(marker, x, y, radius) {
  if (marker in MARKERS) {
    return `M${MARKERS[marker].map(([dx, dy]) => `${rounded(x + radius * dx)} ${rounded(y + radius * dy)}`).join("L")}Z`;
  }
  const half = `a${radius} ${radius} 0 0 0`;
  return `M${rounded(x - radius)} ${rounded(y)}${half} ${2 * radius} 0${half} ${-2 * radius} 0`;
}

/** A title, and then entries with a `name`, a `colour` and perhaps a `marker`, in lines. Returns where it ends. */
function drawKey(svg, title, entries, left, top, right) {
  const key = add(svg, "g", { class: "key" });
  let x = left + 1.1 * textWidth(title) + 12;
  let y = top + KEY_ROW / 2;
  write(key, title, left, y, BOLD);
  for (const { name, colour, marker = "s" } of entries) {
    const text = shortened(name);
    const width = 15 + textWidth(text);
    if (x + width > right) [x, y] = [left, y + KEY_ROW];
    add(key, "path", { d: markerPath(marker, x + 6, y, marker === "s" ? 5.5 : 4.5), fill: colour });
    write(key, text, x + 15, y);
    x += width + 12;
  }
  return y + KEY_ROW / 2;
}

/** Which of some points with an `x` and a `y` is nearest to a place, if any is within reach. */
function nearest(points, x, y, reach) {
  const distance = (point) => Math.hypot(point.x - x, point.y - y);
  const best = points.reduce((found, point) => (distance(point) < distance(found) ? point : found));
  return distance(best) <= reach ? best : null;
}

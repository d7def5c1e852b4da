// The map. `plot.map` drew it once, with pies of one colour, and this fills them for the chosen K.

// The map is shown at up to this many pixels to a point.
const MAX_MAP_SCALE = 1.7;

function drawMap(svg, room) {
  const text = new TextDecoder().decode(bytesOf(data.map.address.split(",")[1]));
  const map = svg.appendChild(new DOMParser().parseFromString(text, "image/svg+xml").documentElement);
  const { width, height } = map.viewBox.baseVal;
  const scale = Math.min(room / width, MAX_MAP_SCALE);
  map.setAttribute("width", scale * width);
  map.setAttribute("height", scale * height);

  const pies = circlesOf(map.querySelector("#pies path")).map((circle, pie) => ({ ...circle, rows: data.map.rows[pie] }));
  const wedges = map.querySelector("#cluster_1");
  wedges.replaceChildren();
  for (const pie of pies) drawPie(add(wedges, "g", { class: "pie" }), pie);
  return {
    width: scale * width,
    height: drawKey(svg, keyTitle(), clusterKey(), 8, scale * height + 4, scale * width),
    describe(x, y) {
      const pie = nearest(pies, x / scale, y / scale, Math.max(...pies.map(({ radius }) => radius)));
      return pie && describePie(pie.rows);
    },
  };
}

/** The centre and radius of each circle in a path, from the bounds of its points. */
function circlesOf(path) {
  return path.getAttribute("d").match(/M[^z]+z/g).map((circle) => {
    const numbers = circle.match(/-?[\d.]+/g).map(Number);
    const [xs, ys] = [0, 1].map((parity) => numbers.filter((_, at) => at % 2 === parity));
    const radius = (Math.max(...xs) - Math.min(...xs)) / 2;
    return { x: Math.min(...xs) + radius, y: Math.min(...ys) + radius, radius };
  });
}

/** The wedges go clockwise from the top. Each is two arcs, as one cannot make a whole circle. */
function drawPie(parent, { x, y, radius, rows }) {
  const rim = (turn) => `${rounded(x + radius * Math.sin(2 * Math.PI * turn))} ${rounded(y - radius * Math.cos(2 * Math.PI * turn))}`;
  const arcTo = (turn) => `A${rounded(radius)} ${rounded(radius)} 0 0 1 ${rim(turn)}`;
  let start = 0;
  meanAncestry(chosen, rows).forEach((share, cluster) => {
    const d = `M${rounded(x)} ${rounded(y)}L${rim(start)}${arcTo(start + share / 2)}${arcTo(start + share)}Z`;
    if (share) add(parent, "path", { d, fill: clusterColour(chosen.k, cluster) });
    start += share;
  });
}

function describePie(rows) {
  if (rows.length === 1) return describeIndividual(chosen, rows[0]);
  const members = new Set(rows);
  const names = populations().filter((each) => each.rows.some((row) => members.has(row))).map(({ name }) => name);
  const who = counted(rows.length, "individual");
  return [names.length ? `${who} (${shortened(names.join(", "))})` : who, ...describeAncestry(chosen, rows)];
}

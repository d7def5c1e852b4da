// The individuals on any two principal components, coloured by main cluster or by population.

const PCA_SIZE = [720, 460];
const PCA_LEFT = 58;
// The room round the points, as a share of their range.
const PCA_MARGIN = 0.04;
// With more populations than this, their looks repeat, and only pointing tells them apart.
const MAX_IN_KEY = 70;

function drawPca(svg, room) {
  const [across, up] = ["across", "up"].map((id) => data.pca.axes[byId(id).value]);
  const width = Math.min(room, PCA_SIZE[0]);
  const foot = Math.min(0.85 * width, PCA_SIZE[1]);
  const [xLimits, placeX] = scaleOf(across.values, PCA_LEFT, width - 12);
  const [yLimits, placeY] = scaleOf(up.values, foot, 8);
  const isPlaced = (row) => across.values[row] !== null;
  const pointOf = (row) => ({ row, x: placeX(across.values[row]), y: placeY(up.values[row]) });

  const isByCluster = byId("colours")?.value !== "population";
  const groups = isByCluster ? groupsByCluster() : groupsByPopulation();
  const radius = clamped(rounded(Math.sqrt((width * foot) / data.ids.length) / 6), 1.6, 4.5);
  const points = [];
  // Small groups are drawn last, so that large ones do not bury them.
  for (const { rows, colour, marker } of [...groups].sort((one, other) => other.rows.length - one.rows.length)) {
    const layer = add(svg, "g", { class: "points", fill: colour, "fill-opacity": 0.8, stroke: "white", "stroke-width": radius / 10 });
    for (const point of rows.filter(isPlaced).map(pointOf)) {
      add(layer, "path", { d: markerPath(marker, point.x, point.y, radius) });
      points.push(point);
    }
  }

  drawAxisLeft(svg, yLimits, placeY, PCA_LEFT, 7);
  writeUpright(svg, up.label, 8, foot / 2, CENTRED);
  const axisEnd = drawAxisBelow(svg, xLimits, placeX, foot, across.label);
  const title = isByCluster ? keyTitle() : "Population";
  return {
    width,
    height: groups.length <= MAX_IN_KEY ? drawKey(svg, title, groups, 2, axisEnd + 4, width) : axisEnd,
    describe(x, y) {
      const point = nearest(points, x, y, 12);
      return point && describeIndividual(chosen, point.row);
    },
  };
}

/** The limits of an axis, and the function that places a value between two ends. */
function scaleOf(values, start, end) {
  const sorted = Float64Array.from(values.filter((value) => value !== null)).sort();
  const margin = PCA_MARGIN * (sorted.at(-1) - sorted[0]) || 1;
  const [low, high] = [sorted[0] - margin, sorted.at(-1) + margin];
  return [[low, high], (value) => start + ((value - low) / (high - low)) * (end - start)];
}

function groupsByCluster() {
  const groups = clusterKey().map((entry) => ({ ...entry, marker: "o", rows: [] }));
  const outside = { name: NO_CLUSTER, colour: GREY, marker: "o", rows: [] };
  data.ids.forEach((_, row) => (groups[mainCluster(chosen, row)] ?? outside).rows.push(row));
  return outside.rows.length ? [...groups, outside] : groups;
}

function groupsByPopulation() {
  return populations().map((population, at) => {
    const { color, marker } = data.pca.looks[at];
    return { ...population, colour: color, marker };
  });
}

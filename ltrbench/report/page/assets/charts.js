// Draws the charts that blocks.py describes. The palettes are Okabe and Ito's, for colour-blind eyes.
const THEMES = {
  light: {
    card: "#ffffff", ink: "#1b1f24", quiet: "#5c6570", rule: "#e1e4e8", band: "#eef0f2",
    good: "#0072b2", bad: "#c24e00", plain: "#3d444d",
    palette: ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#3d444d"],
  },
  dark: {
    card: "#1a1e24", ink: "#e6e9ed", quiet: "#9ba5b1", rule: "#303741", band: "#252b33",
    good: "#56b4e9", bad: "#ff9552", plain: "#ccd2d9",
    palette: ["#56b4e9", "#e69f00", "#2fc49a", "#e093be", "#ff7a33", "#f0e442", "#ccd2d9"],
  },
};
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "x", "triangle-down", "star", "cross"];
const DASHES = ["solid", "dash", "dot", "dashdot", "longdash"];
const TONE_SYMBOLS = { good: "triangle-up", bad: "triangle-down", plain: "circle", quiet: "circle-open" };
const TONES_WITH_VERDICT = ["good", "bad"];
const AXIS_HEIGHT = 52;
const CHARACTER_WIDTH = 6.6;

/** Plotly reads some tags and entities in any text. */
function literal(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** A label's lines, broken at a space or a mark where there is one. */
function folded(text, width) {
  const most = Math.max(Math.floor(width / CHARACTER_WIDTH), 8);
  const pattern = new RegExp(`.{1,${most}}$|.{${most >> 2},${most}}(?=[ [(_,:])|.{${most}}`, "gsu");
  const lines = text.match(pattern) ?? [""];
  return (lines.length > 3 ? [lines[0], "…", lines.at(-1)] : lines).map(literal);
}

function colourOf(series, theme) {
  return theme[series.colour] ?? theme.palette[series.colour % theme.palette.length];
}

function whiskers(values, low, high, color) {
  return {
    array: high.map((end, n) => end === null ? null : end - values[n]),
    arrayminus: low.map((end, n) => end === null ? null : values[n] - end),
    color, thickness: 1.8, width: 3,
  };
}

/** Turns the y axis into one labelled row per name. */
function labelRows(layout, names, width) {
  const labels = names.map((name) => folded(name, width * 0.38));
  const rowHeight = 14 + 14 * Math.max(...labels.map((lines) => lines.length));
  layout.height = AXIS_HEIGHT + layout.margin.t + rowHeight * names.length;
  Object.assign(layout.yaxis, {
    tickvals: names.map((_, n) => n),
    ticktext: labels.map((lines) => lines.join("<br>")),
    range: [names.length - 0.5, -0.5],
    showgrid: false,
  });
}

function intervals(chart, layout, theme, width) {
  labelRows(layout, chart.marks.map((row) => row.label), width);
  Object.assign(layout.xaxis, { zeroline: true, rangemode: "tozero" });
  layout.showlegend = false;
  layout.shapes = chart.margin ? [{
    type: "rect", x0: -chart.margin, x1: chart.margin, yref: "paper", y0: 0, y1: 1,
    fillcolor: theme.band, line: { width: 0 }, layer: "below",
  }] : [];
  layout.annotations = chart.marks.flatMap((row, y) => row.value !== null ? [] : [{
    text: literal(row.note), xref: "paper", x: 0.5, y, showarrow: false, bgcolor: theme.card,
    font: { color: theme.quiet },
  }]);
  return chart.marks.map((row, y) => ({
    x: [row.value], y: [y], mode: "markers", cliponaxis: false,
    marker: { color: theme[row.tone], symbol: TONE_SYMBOLS[row.tone], size: TONES_WITH_VERDICT.includes(row.tone) ? 14 : 9 },
    error_x: whiskers([row.value], [row.low], [row.high], theme[row.tone]),
    hovertext: [row.label, describe(row), row.note].filter(Boolean).map(literal).join("<br>"),
  }));
}

function describe({ value, low, high }) {
  if (value === null) return "";
  return signed(value) + (low === null ? "" : ` (${signed(low)} to ${signed(high)})`);
}

/** Lines, learning curves and loose points. A series differs in dash or shape, as well as colour. */
function scatter(chart, layout, theme) {
  const mode = { lines: "lines+markers", curves: "lines", points: "markers" }[chart.kind];
  if (chart.labels.length) {
    layout.xaxis.tickvals = chart.labels.map((_, n) => n);
    layout.xaxis.ticktext = chart.labels.map(literal);
  }
  if (chart.from_zero) layout[chart.kind === "points" ? "xaxis" : "yaxis"].rangemode = "tozero";
  return chart.marks.flatMap((series, legendgroup) => {
    const color = colourOf(series, theme);
    const symbol = SYMBOLS[series.colour % SYMBOLS.length] + (series.hollow ? "-open" : "");
    const trace = {
      name: literal(series.name), x: series.x, y: series.y, mode, legendgroup, cliponaxis: false,
      showlegend: !series.hollow,
      line: { color, width: 2, dash: DASHES[series.colour % DASHES.length] },
      marker: { color, symbol, size: chart.kind === "points" ? 12 : 7 },
      hovertext: series.x.map((x, n) => [
        series.notes[n] ?? series.name,
        `${chart.x}: ${chart.labels[x] ?? +x.toFixed(2)}`,
        `${chart.y}: ${series.y[n]?.toFixed(4)}`,
      ].map(literal).join("<br>")),
    };
    if (series.low.length) trace.error_y = whiskers(series.y, series.low, series.high, color);
    const rings = {
      x: series.marked.map((n) => series.x[n]), y: series.marked.map((n) => series.y[n]),
      mode: "markers", legendgroup, showlegend: false, hoverinfo: "skip", cliponaxis: false,
      marker: { color, symbol: "circle-open", size: 17, line: { width: 2 } },
    };
    return [trace, rings];
  });
}

function histogram(chart, layout, theme) {
  Object.assign(layout, { barmode: "overlay", bargap: 0.08 });
  layout.xaxis.zeroline = true;
  return chart.marks.map((series) => ({
    type: "bar", name: series.name, x: series.x, y: series.y,
    marker: { color: colourOf(series, theme) },
    hovertext: series.x.map((x, n) => `about ${signed(x, 3)}: ${series.y[n]}`),
  }));
}

function bars(chart, layout, theme, width) {
  labelRows(layout, chart.labels, width);
  layout.bargap = 0.3;
  return chart.marks.map((series, number) => ({
    type: "bar", orientation: "h", name: series.name, x: series.x, y: series.y,
    marker: { color: colourOf(series, theme), pattern: { shape: number ? "/" : "", fillmode: "overlay", size: 5, solidity: 0.15 } },
    hovertext: series.x.map((x, n) => `${literal(chart.labels[n])}<br>${series.name}: ${x.toFixed(1)}%`),
  }));
}

const KINDS = { intervals, lines: scatter, curves: scatter, points: scatter, histogram, bars };

function figureOf(chart, theme, width) {
  const axis = (text) => ({
    type: "linear", title: { text: literal(text), standoff: 8, font: { color: theme.quiet } },
    gridcolor: theme.rule, zeroline: false, zerolinecolor: theme.quiet, automargin: true,
    ticks: "outside", ticklen: 6, tickcolor: theme.card,
    fixedrange: true, // so that a finger on a chart scrolls the page
  });
  const layout = {
    width, height: 320, margin: { l: 8, r: 14, t: 26, b: AXIS_HEIGHT },
    paper_bgcolor: theme.card, plot_bgcolor: theme.card,
    font: { family: "system-ui, Helvetica, Arial, sans-serif", size: 12, color: theme.ink },
    xaxis: axis(chart.x), yaxis: axis(chart.y), dragmode: false, hovermode: "closest",
    hoverlabel: { bgcolor: theme.card, bordercolor: theme.quiet, font: { color: theme.ink } },
    showlegend: chart.marks.length > 1,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
  };
  const traces = KINDS[chart.kind](chart, layout, theme, width);
  return { data: traces.map((trace) => ({ hoverinfo: "text", ...trace })), layout };
}

/** Draws a visible chart, unless it is already drawn in this theme and at this width. */
async function draw(plot, chart, themeName) {
  const state = `${themeName} ${plot.clientWidth}`;
  if (!plot.clientWidth || plot.dataset.drawn === state) return;
  const figure = figureOf(chart, THEMES[themeName], plot.clientWidth);
  await Plotly.newPlot(plot, { ...figure, config: { displayModeBar: false } });
  plot.dataset.drawn = state;
}

/** On white and at one width, whatever the screen: it is meant for a paper. */
async function saveSvg(chart) {
  const figure = figureOf(chart, THEMES.light, 640);
  const { width, height } = figure.layout;
  const href = await Plotly.toImage(figure, { format: "svg", width, height });
  const name = chart.title.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 80);
  element("a", { href, download: `${name}.svg` }).click();
}

// The query browser, on the data that browser.py packs.
const PICKS = 12;
const TOP_ROWS = 10;
const NO_CHANGE = 1e-7;

function doubles(base64) {
  return new Float64Array(Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0)).buffer);
}

function unpackModels(data) {
  const rowSets = data.rowSets.map((rows) => ({ ...rows, labels: doubles(rows.labels) }));
  return new Map(data.models.map(([name, model]) => [name, {
    name,
    rows: rowSets[model.rowSet],
    scores: doubles(model.scores),
    means: doubles(model.means),
    firstSeed: doubles(model.firstSeed),
    movers: model.movers,
  }]));
}

/** The rows that a model returned for a query, best first; tied rows keep their file order. */
function ranking(model, query) {
  const { offsets, labels, documents } = model.rows;
  const start = offsets[query];
  const rows = Array.from(model.scores.subarray(start, offsets[query + 1]), (score, place) => ({
    place,
    score,
    label: labels[start + place],
    name: documents ? documents[start + place] : `#${place + 1}`,
    movers: model.movers[query]?.[place] ?? [],
  }));
  const returned = rows.filter((row) => !Number.isNaN(row.score));
  return returned.sort((a, b) => b.score - a.score || a.place - b.place).map((row, n, all) => ({
    ...row,
    rank: n + 1,
    tied: all[n - 1]?.score === row.score || all[n + 1]?.score === row.score,
  }));
}

/** What makes a row the same row under both models; null where nothing tells. */
function identityOf(models) {
  if (models.length < 2) return null;
  if (models[0].rows === models[1].rows) return (row) => row.place;
  return models.every((model) => model.rows.documents) ? (row) => row.name : null;
}

/** Always from the baseline's rank to the candidate's, whichever side the row is on. */
function movement(rank, otherRank, onBaseline) {
  if (otherRank === undefined) return onBaseline ? "dropped" : "new";
  if (otherRank === rank) return "";
  const rose = otherRank < rank === onBaseline;
  return `${rose ? "↑" : "↓"} ${onBaseline ? "to" : "from"} ${otherRank}`;
}

function rowsOf(row, topGrade, move) {
  const grade = element("span", { className: "grade" }, Number.isNaN(row.label) ? "–" : `${+row.label.toPrecision(4)}`);
  grade.style.setProperty("--share", row.label / topGrade || 0);
  const main = element("tr", {},
    element("td", {}, `${row.rank}`),
    element("td", { className: "words" }, row.name),
    element("td", {}, grade),
    element("td", {}, row.score.toPrecision(4), element("span", { className: "mark" }, row.tied ? "=" : "")),
    move === null ? null : element("td", { className: "quiet" }, move));
  const movers = row.movers.map(([feature, value, effect]) => element("span", { className: "mover" },
    `${feature} = ${value} `,
    element("span", { className: effect > 0 ? "good" : "bad" }, `${effect > 0 ? "+" : "−"}${Math.abs(effect)}`)));
  if (!movers.length) return [main];
  return [main, element("tr", { className: "movers" }, element("td"), element("td", { className: "words", colSpan: 4 }, movers))];
}

function valueOf(model, query, metric) {
  const [own, mean] = [model.firstSeed[query], model.means[query]];
  if (Number.isNaN(own)) return "not scored: no relevant row";
  if (Math.abs(own - mean) < NO_CHANGE) return `${metric} ${own.toFixed(4)}`;
  return `${metric} ${own.toFixed(4)} for this seed, ${mean.toFixed(4)} over all`;
}

/** Each model's top rows, and below them the relevant rows that only the other has on top. */
function sideBySide(models, query, metric, everyRow) {
  const rankings = models.map((model) => ranking(model, query));
  const identity = identityOf(models);
  const topGrade = rankings.flat().reduce((top, row) => Math.max(top, row.label || 0), 0);
  const columns = element("div", { className: "columns" }, models.map((model, side) => {
    const otherRanks = new Map(identity ? rankings[1 - side].map((row) => [identity(row), row.rank]) : []);
    const headers = ["rank", "document", "grade", "score", ...(identity ? ["moved"] : [])];
    let previous = 0;
    const lines = rankings[side].flatMap((row) => {
      const otherRank = otherRanks.get(identity?.(row));
      if (!(everyRow || row.rank <= TOP_ROWS || (otherRank <= TOP_ROWS && row.label > 0))) return [];
      const own = rowsOf(row, topGrade, identity && movement(row.rank, otherRank, side === 0));
      own[0].classList.toggle("after-gap", row.rank > previous + 1);
      if (identity) own.forEach((line) => { line.dataset.row = identity(row); });
      previous = row.rank;
      return own;
    });
    return element("div", {},
      element("h4", {}, model.name, element("span", { className: "quiet" }, valueOf(model, query, metric))),
      element("table", {},
        element("thead", {}, element("tr", {}, headers.map((name, n) => element("th", { className: n === 1 ? "words" : "" }, name)))),
        element("tbody", {}, lines)));
  }));
  columns.onpointerover = ({ target }) => {
    const pointed = target.closest("tr")?.dataset.row;
    for (const line of columns.querySelectorAll("[data-row]")) line.classList.toggle("same", line.dataset.row === pointed);
  };
  return columns;
}

/** The two lists to pick from: by change against the baseline, or for one model by its own value. */
function extremes(models, ids) {
  const [baseline, candidate] = models;
  const all = ids
    .map((_, query) => ({ query, value: candidate ? candidate.means[query] - baseline.means[query] : baseline.means[query] }))
    .filter(({ value }) => !Number.isNaN(value));
  const by = (sign) => [...all].sort((a, b) => sign * (b.value - a.value));
  if (!candidate) return [["Worst queries", by(-1), "bad"], ["Best queries", by(1), "good"]];
  const moved = (sign) => by(sign).filter(({ value }) => sign * value > NO_CHANGE);
  return [["Biggest losses", moved(-1), "bad"], ["Biggest wins", moved(1), "good"]];
}

function startBrowser(root, data) {
  const byName = unpackModels(data);
  const choices = data.pairs.length ? data.pairs : data.models.map(([name]) => [name]);
  const menu = element("select", {}, choices.map((names) => element("option", {}, [...names].reverse().join(" against "))));
  const search = element("input", { type: "search", placeholder: "id" });
  const everyRow = element("input", { type: "checkbox" });
  const lists = element("div", { className: "columns" });
  const detail = element("div", { className: "query" });
  const models = () => choices[menu.selectedIndex].map((name) => byName.get(name));
  let current = 0;

  function show(query) {
    current = query;
    for (const button of lists.querySelectorAll("button")) button.ariaPressed = `${+button.value === query}`;
    const explained = models().some((model) => model.movers[query]);
    const anyExplained = models().some((model) => model.movers.some(Boolean));
    const notes = [
      "The first seed's rankings. = marks tied scores, listed in file order.",
      explained ? `Under a row are the features that moved it most. ${data.moversNote}` : null,
      !explained && anyExplained ? "Features' effects are kept only for the biggest wins and losses." : null,
    ];
    detail.replaceChildren(
      element("h3", {}, `Query ${data.ids[query]}`),
      sideBySide(models(), query, data.metric, everyRow.checked),
      ...notes.filter(Boolean).map((note) => element("p", { className: "quiet" }, note)));
  }

  function pick({ query, value }, tone) {
    return element("button", { type: "button", value: query, title: data.ids[query], onclick: () => show(query) },
      element("span", { className: "id" }, data.ids[query]),
      element("span", { className: tone }, data.pairs.length ? signed(value, 3) : value.toFixed(3)));
  }

  function list() {
    const found = data.ids.map((id) => id.toLowerCase().includes(search.value.trim().toLowerCase()));
    const groups = extremes(models(), data.ids)
      .map(([title, entries, tone]) => [title, entries.filter(({ query }) => found[query]).slice(0, PICKS), tone]);
    lists.replaceChildren(...groups.map(([title, entries, tone]) => element("div", {},
      element("h3", {}, title),
      element("div", { className: "picks" }, entries.length ? entries.map((entry) => pick(entry, tone)) : "None."))));
    const exact = data.ids.indexOf(search.value);
    const first = exact >= 0 ? exact : groups.flatMap(([, entries]) => entries)[0]?.query ?? found.indexOf(true);
    if (first >= 0) show(first);
    else detail.replaceChildren(element("p", {}, "This page holds no such query."));
  }

  menu.onchange = search.oninput = list;
  everyRow.onchange = () => show(current);
  root.append(
    element("label", {}, "Model", menu), element("label", {}, "Find a query", search),
    element("label", {}, everyRow, "Show every row"), lists, detail);
  list();
}

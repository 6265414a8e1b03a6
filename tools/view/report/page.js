// Builds the page from its data. Text goes in through textContent only, so a name is never markup.
"use strict";

const FIRST_ROWS = 25;
const data = JSON.parse(document.getElementById("data").textContent);
const search = document.getElementById("search");
const keyOf = (row) => JSON.stringify([row.name, row.file ?? null, row.line ?? null]);
const functions = new Map(data.functions.map((one) => [keyOf(one), one]));

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function scaled(value, units) {
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit + 1 < units.length; unit++) value /= 1000;
  const decimals = !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return `${value.toFixed(decimals)} ${units[unit]}`;
}

const formats = {
  count: (value) => value.toLocaleString("en-US"),
  duration: (value) => scaled(value, ["ns", "us", "ms", "s"]),
  bytes: (value) => scaled(value, ["B", "kB", "MB", "GB", "TB"]),
  bandwidth: (value) => `${formats.bytes(value)}/s`,
  share: (value) => `${(100 * value).toFixed(1)}%`,
  real: (value) => String(Number(value.toPrecision(4))),
};

function matches(text) {
  return text.toLowerCase().includes(search.value.toLowerCase());
}

function section(title) {
  const element = add(document.querySelector("main"), "section");
  element.id = title.replaceAll(" ", "-");
  add(element, "h2", title);
  return element;
}

// Each bar is [what it is, its height from 0 to 1].
function chart(parent, bars, ticks) {
  const plot = add(parent, "div", "", "bars");
  for (const [title, height] of bars) {
    const bar = add(plot, "div");
    bar.title = title;
    bar.style.setProperty("--height", `${height ? Math.max(2, 100 * height) : 0}%`);
  }
  const axis = add(parent, "div", "", "axis");
  for (const tick of ticks) add(axis, "span", tick);
}

function histogram(parent, { name, file, line, histogram: buckets }) {
  const most = Math.max(...buckets.map(([, calls]) => calls));
  const at = (share) => formats.duration(buckets[Math.round(share * (buckets.length - 1))][0]);
  add(parent, "div", file ? `${name} (${file}:${line})` : name);
  add(parent, "p", "Timed calls by duration. Both scales are logarithmic.");
  chart(
    parent,
    buckets.map(([ns, calls]) => [
      `${formats.count(calls)} from ${formats.duration(ns)}`,
      Math.log1p(calls) / Math.log1p(most),
    ]),
    [0, 0.25, 0.5, 0.75, 1].map(at),
  );
}

function cellText(row, { key, type }) {
  if (row[key] === null) return "-";
  if (type === "name") return functions.get(keyOf(row))?.label ?? row[key];
  const isEstimate = type === "duration" && (key === "self_ns" ? row.self_estimated : row.estimated);
  const overhead = { total_ns: row.total_overhead_ns, self_ns: row.self_overhead_ns }[key];
  let mark = !isEstimate || key === "gpu_ns" ? "" : key === "max_ns" ? ">" : "~";
  if (50 * overhead > row[key]) mark = overhead > row[key] ? "!" : "~";
  if (key === "calls" && row.patched_out) mark = ">";
  return mark + (formats[type] ?? String)(row[key]);
}

function addRow(body, row, columns) {
  const line = add(body, "tr");
  for (const column of columns) {
    const cell = add(line, "td", cellText(row, column), column.type);
    if (column.type === "name") cell.title = row[column.key] ?? "";
  }
  const known = functions.get(keyOf(row));
  if (!known?.histogram.length) return;
  let opened = null;
  line.tabIndex = 0;
  line.onkeydown = (event) => event.key === "Enter" && line.click();
  line.onclick = () => {
    opened?.remove();
    opened = opened ? null : add(body, "tr", "", "chart");
    if (!opened) return;
    line.after(opened);
    histogram(Object.assign(add(opened, "td"), { colSpan: columns.length }), known);
  };
}

// Returns the function that draws it again.
function sortableTable(parent, table) {
  const rows = table[table.name];
  const columns = table.columns.filter(({ key }) => rows.some((row) => (row[key] ?? null) !== null));
  const texts = columns.filter(({ type }) => type === "name" || type === "text");
  const element = add(parent, "table");
  const heads = add(add(element, "thead"), "tr");
  const body = add(element, "tbody");
  const more = add(parent, "button", "", "more");
  let order = table.order;
  let sign = -1;
  let limit = FIRST_ROWS;

  function draw() {
    const compare = (a, b) =>
      (a[order] === null) - (b[order] === null) || sign * ((a[order] > b[order]) - (a[order] < b[order]));
    const found = rows.filter((row) => !texts.length || texts.some(({ key }) => matches(row[key] ?? "")));
    if (order) found.sort(compare);
    body.replaceChildren();
    for (const row of found.slice(0, limit)) addRow(body, row, columns);
    more.textContent = `Show ${formats.count(found.length - limit)} more`;
    more.hidden = found.length <= limit;
    columns.forEach(({ key }, i) => {
      heads.children[i].ariaSort = key !== order ? null : sign < 0 ? "descending" : "ascending";
    });
  }

  for (const column of columns) {
    add(add(heads, "th", "", column.type), "button", column.head).onclick = () => {
      sign = order === column.key ? -sign : texts.includes(column) ? 1 : -1;
      order = column.key;
      draw();
    };
  }
  more.onclick = () => {
    limit = Infinity;
    draw();
  };
  return draw;
}

function tableSection(table) {
  const rows = table[table.name];
  const element = section(table.name);
  if (table.name === "functions") add(element, "p", "Click a row for the histogram of its calls.");
  if (rows.some((row) => row.estimated))
    add(element, "p", "~ is estimated from samples, and > is at least. TRACE_LEVEL=3 times every call.");
  if (rows.some((row) => row.total_overhead_ns))
    add(element, "p", "Total and self leave out what the hooks added, by estimate. ! is mostly overhead.");
  if (table.count > rows.length)
    add(element, "p", `The first ${formats.count(rows.length)} of ${formats.count(table.count)}.`);
  if (table.name === "steps") {
    const most = Math.max(...rows.map((row) => row.duration_ns));
    const title = (row) => `step ${row.step}: ${formats.duration(row.duration_ns)}`;
    const bars = rows.map((row) => [title(row), row.duration_ns / most]);
    chart(element, bars, [title(rows[0]), title(rows.at(-1))]);
  }
  return sortableTable(element, table);
}

const { program, command, host, started, processes, level } = data.run;
document.title = `${program} - fntrace`;
document.querySelector("h1").textContent = program;
document.getElementById("facts").textContent = [
  command,
  `${started} on ${host}`,
  processes === 1 ? "1 process" : `${processes} processes`,
  `level ${level}`,
].join(" \u00b7 ");
const tables = data.steps ? [data.steps, ...data.tables] : data.tables;
for (const note of new Set([...data.notes, ...tables.flatMap((table) => table.notes)]))
  add(document.getElementById("notes"), "li", note);

const drawings = [
  flameGraph(section("time by call path"), data.flame),
  ...(data.gpu_flame ? [flameGraph(section("GPU time by call path"), data.gpu_flame)] : []),
  ...tables.filter((table) => table[table.name].length).map(tableSection),
];
search.oninput = () => drawings.forEach((draw) => draw());
search.oninput();

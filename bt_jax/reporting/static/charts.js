"use strict";
// Drawing. Every label goes in as a text node, so no name in a log can become markup.

const SERIES = ["#3b63c4", "#e0822f", "#2a9d78", "#b3509e", "#7a6a58", "#d1495b", "#4aa8c9", "#8a9a2b", "#555"];
const PETAL_HUES = [47, 85, 140, 192, 222, 282, 355, 26];

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter((child) => child !== null && child !== false));
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const picture = (box, label, ...children) => svg("svg", { viewBox: box, role: "img", "aria-label": label }, children);
const tip = (text) => svg("title", {}, text);

const sum = (values) => values.reduce((a, b) => a + b, 0);
const largest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const range = (length) => Array.from({ length }, (_, i) => i);
const whole = (x) => x.toLocaleString("en", { maximumFractionDigits: 2 });
const fixed = (x, digits = 2) => (x == null ? "–" : x.toFixed(digits));
const percent = (x, digits = 0) => (x == null ? "–" : `${(100 * x).toFixed(digits)}%`);
const counted = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;
const wheelColour = (word) => `hsl(${PETAL_HUES[Math.floor(word / 3)]} 72% ${[45, 58, 73][word % 3]}%)`;

function table(heads, rows) {
  const row = (tag) => (cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  return html("div", { class: "scrolls" }, html("table", {}, row("th")(heads), rows.map(row("td"))));
}

function legend(series) {
  const entry = ({ name }, i) => html("span", {}, html("i", { style: `background:${SERIES[i]}` }), name);
  return html("div", { class: "legend" }, series.length > 1 ? series.map(entry) : []);
}

function roundStep(span, steps) {
  const rough = (span || 1) / steps, unit = 10 ** Math.floor(Math.log10(rough));
  return unit * [1, 2, 5, 10].find((multiple) => multiple * unit >= rough * 0.999);
}

// A plot's horizontal grid, from 0 to just past `top`. Narrower on a phone, to keep text readable.
function plot(top, format, { width = innerWidth < 600 ? 340 : 540, height = 240, below = 42, least = 0 } = {}) {
  const step = Math.max(roundStep(top, 4), least), steps = Math.ceil(top / step - 1e-9) || 1;
  const left = 46, floor = height - below, y = (value) => floor - ((floor - 10) * value) / (steps * step);
  const grid = range(steps + 1).map((i) => [
    svg("path", { class: "grid", d: `M${left} ${y(i * step)}H${width}` }),
    svg("text", { x: left - 6, y: y(i * step) + 4, "text-anchor": "end" }, format(i * step)),
  ]);
  const x = (share) => left + share * (width - left - 14);
  const under = (share, text, line = 1) => svg("text", { x: x(share), y: floor + 18 * line, "text-anchor": "middle" }, text);
  const bar = (from, to, value, colour, text) =>
    svg("rect", { x: x(from), width: x(to) - x(from), y: y(value), height: floor - y(value), rx: 1.5, fill: colour }, tip(text));
  const draw = (label, ...marks) => picture(`0 0 ${width} ${height}`, label, grid, marks);
  return { x, y, floor, under, bar, draw };
}

function histogram(series, label, unit, { counts = false } = {}) {
  const all = series.flatMap(({ values }) => values);
  if (!all.length) return html("p", {}, "There are too few trials for this.");
  const step = Math.max(roundStep(largest(all) - smallest(all), series.length > 2 ? 12 : 22), counts ? 1 : 0);
  const binOf = (value) => Math.floor(value / step + 1e-9);
  const spare = Math.max(0, Math.ceil((7 - binOf(largest(all)) + binOf(smallest(all))) / 2));
  const first = Math.max(binOf(smallest(all)) - spare, smallest(all) < 0 ? -Infinity : 0);
  const bins = binOf(largest(all)) + spare - first + 1;
  const heights = series.map(({ values }) => {
    const tally = new Array(bins).fill(0);
    for (const value of values) tally[binOf(value) - first]++;
    return tally;
  });
  const short = (n) => n.toLocaleString("en", { notation: "compact" });
  const { bar, under, draw } = plot(largest(heights.flat()), short, { least: 1 });
  const bars = heights.map((tally, s) => tally.map((n, bin) => {
    const edge = (k) => (bin + 0.06 + (0.88 * k) / series.length) / bins;
    return bar(edge(s), edge(s + 1), n, SERIES[s], `From ${whole((first + bin) * step)}: ${counted(n, unit)}`);
  }));
  const centred = counts && step === 1 ? 0.5 : 0, every = roundStep(bins, 7);
  const ticks = range(centred ? bins : bins + 1).filter((bin) => (first + bin) % Math.max(every, 1) === 0)
    .map((bin) => under((bin + centred) / bins, whole((first + bin) * step)));
  return html("div", {}, legend(series), draw(label, bars, ticks, under(0.5, `${label} (bars count ${unit}s)`, 2)));
}

function groupedBars(series, labels, colourOf) {
  const top = largest(series.flatMap(({ values }) => values));
  const { x, floor, bar, draw } = plot(top, (v) => percent(v, top < 0.04 ? 1 : 0), { width: 1160, height: 300, below: 88 });
  const bars = series.map(({ name, values }, s) => values.map((value, i) => {
    const edge = (k) => (i + 0.12 + (0.76 * k) / series.length) / labels.length;
    const colour = series.length > 1 ? SERIES[s] : colourOf(i);
    return bar(edge(s), edge(s + 1), value, colour, `${labels[i]}, ${name}: ${percent(value, 1)}`);
  }));
  const names = labels.map((label, i) => svg("text",
    { "text-anchor": "end", transform: `translate(${x((i + 0.5) / labels.length) + 4} ${floor + 12}) rotate(-45)` },
    label.length > 14 ? `${label.slice(0, 13)}…` : label));
  return html("div", {}, legend(series), draw("Frequency of words among the strongest", bars, names));
}

function curves(series, label) {
  const { x, y, under, draw } = plot(1, percent);
  const at = (i) => (i + 0.5) / series[0].values.length;
  const lines = series.map(({ name, values }, s) => {
    const points = values.map((value, i) => [x(at(i)), y(value), value]).filter((point) => point[2] !== null);
    return [
      svg("polyline", { points: points.map(([a, b]) => `${a},${b}`).join(" "), fill: "none", stroke: SERIES[s], "stroke-width": 2 }),
      points.map(([cx, cy, value]) => svg("circle", { cx, cy, r: 3.5, fill: SERIES[s] }, tip(`${name}: ${percent(value, 1)}`))),
    ];
  });
  const ticks = series[0].values.map((_, i) => under(at(i), `${i + 1}`));
  return html("div", {}, legend(series), draw(label, lines, ticks, under(0.5, "k", 2)));
}

const describeWord = (row) => `${row.name}: ${percent(row.degree, 1)} (${percent(row.low, 1)} to ${percent(row.high, 1)})`;

// `rows` are an image's words, strongest first; `names` are Plutchik's 24, petal by petal.
function wheel(rows, names) {
  const outer = 108, full = Math.max(0.35, rows[0].degree);
  const radius = (degree) => outer * Math.sqrt(Math.min(degree / full, 1));
  const turned = (word, ...marks) => svg("g", { transform: `rotate(${15 * word - 105})` }, marks);
  const wedge = (r, attributes) => {
    const [x, y] = [r * Math.cos(Math.PI / 24), r * Math.sin(Math.PI / 24)];
    return svg("path", { d: `M0 0L${x} ${-y}A${r} ${r} 0 0 1 ${x} ${y}Z`, stroke: "#fff", "stroke-width": 0.7, ...attributes });
  };
  const strongest = rows.slice(0, 3).filter((row) => row.degree > rows.at(-1).degree).map((row) => row.word);
  const backdrop = names.map((name, word) => {
    const flipped = word >= 13 || word < 1;
    return turned(word, wedge(outer, { fill: wheelColour(word), "fill-opacity": 0.11 }), svg("text", {
      class: strongest.includes(word) ? "word strong" : "word", x: flipped ? -outer - 5 : outer + 5, dy: "0.35em",
      "text-anchor": flipped ? "end" : "start", transform: flipped ? "rotate(180)" : "",
    }, name));
  });
  const marks = rows.map((row) => turned(row.word, tip(describeWord(row)),
    wedge(radius(row.degree), { fill: wheelColour(row.word) }),
    svg("path", { class: "whisker", "stroke-width": 0.8,
      d: `M${radius(row.low)} 0H${radius(row.high)}${row.high < full ? "m0 -2v4" : ""}` })));
  return picture("-186 -184 372 368", rows.slice(0, 3).map(describeWord).join("; "),
    backdrop, marks, svg("circle", { class: "even", r: radius(1 / 24) }));
}

function intervalBars(rows, colourOf) {
  const full = largest(rows.map((row) => row.high)), x = (value) => `${(99 * value) / full}%`;
  return html("div", { class: "bars" }, rows.map((row) => [
    html("span", { title: row.name }, row.name),
    svg("svg", { role: "img" }, tip(describeWord(row)),
      svg("rect", { y: 1, height: 12, rx: 2, width: x(row.degree), fill: colourOf(row.word) }),
      svg("line", { class: "whisker", x1: x(row.low), x2: x(row.high), y1: 7, y2: 7 }),
      [row.low, row.high].map((end) => svg("line", { class: "whisker", x1: x(end), x2: x(end), y1: 4, y2: 10 }))),
    html("span", { style: "text-align:right" }, percent(row.degree, full < 0.1 ? 1 : 0)),
  ]));
}

// The researcher's page. Its token follows the # of its link, so it reaches no server's log.

import { byId, html, put } from "./dom.js";
import { percent, wheel } from "./wheel.js";

const REFRESH_MS = 3000;
const TOP_WORDS = 4;
const MAX_BARS = 16;
let page = 0;
let latest = 0;
let shown;

const count = (number) => number.toLocaleString("en");
const range = (low, high) => (low === high ? count(low) : `${count(low)}–${count(high)}`);

function conditionRow({ name, mode, players, online, completed, trials, fewest, most }) {
  const cells = [...[players, online, completed, trials].map(count), range(fewest, most)];
  return html(
    "tr",
    {},
    html("th", { scope: "row" }, name, " ", html("span.tag", {}, mode)),
    cells.map((cell) => html("td", {}, cell)),
  );
}

function coverageBars(coverage) {
  const [low, high] = [coverage[0][0], coverage.at(-1)[0]];
  const width = Math.ceil((high - low + 1) / MAX_BARS);
  const bars = Array(Math.floor((high - low) / width) + 1).fill(0);
  for (const [trials, images] of coverage) bars[Math.floor((trials - low) / width)] += images;
  return bars.map((images, index) =>
    html(
      "li",
      { "--share": images / Math.max(...bars) },
      html("span", {}, count(images), html("span.unseen", {}, " images with trials: ")),
      html("i"),
      html("span.muted", {}, range(low + index * width, low + (index + 1) * width - 1)),
    ),
  );
}

function imageCard({ name, picture, trials, degrees }, petals) {
  const top = Object.entries(degrees).sort((a, b) => b[1] - a[1]);
  const sums = Object.entries(petals).map(([emotion, words]) => [
    emotion,
    words.reduce((sum, word) => sum + (degrees[word] ?? 0), 0),
  ]);
  const most = Math.max(...sums.map(([, sum]) => sum));
  const flower = sums.map(([emotion, sum]) => ({
    name: emotion,
    value: Math.sqrt(sum / most), // So that a petal's area shows its share.
    caption: percent(sum),
  }));
  return html(
    "li.card",
    {},
    html("img", { src: picture, alt: "", loading: "lazy" }),
    html("h3", { title: name }, html("bdi", {}, name), html("span.muted", {}, `${count(trials)} trial${trials === 1 ? "" : "s"}`)),
    html(
      "div.degrees",
      {},
      html(
        "ol",
        {},
        top.slice(0, TOP_WORDS).map(([word, degree]) =>
          html("li", { "--share": degree / top[0][1] }, word, " ", html("b", {}, percent(degree))),
        ),
      ),
      most > 0 && wheel(flower, { labelled: false }),
    ),
  );
}

function show(data) {
  document.querySelector("main").hidden = false;
  put(document.querySelector("h1"), `${data.title}: live`);
  const fitted = data.fitted_at && new Date(data.fitted_at).toLocaleTimeString();
  put(byId("fitted"), fitted ? `Degrees fitted at ${fitted}` : "No degrees yet");
  put(byId("conditions"), data.conditions.map(conditionRow));
  put(byId("coverage"), coverageBars(data.coverage));
  if (!byId("condition").length) {
    put(byId("condition"), data.conditions.map(({ name }) => html("option", { value: name }, name)));
  }
  page = data.page;
  put(byId("page"), `${page + 1} of ${data.pages}`);
  byId("previous").disabled = page === 0;
  byId("next").disabled = page + 1 === data.pages;
  if (shown !== (shown = JSON.stringify(data.images))) {
    put(byId("images"), data.images.map((image) => imageCard(image, data.petals)));
  }
}

async function refresh() {
  const request = ++latest;
  const [condition, search] = [byId("condition").value, byId("search").value];
  let problem = "";
  try {
    const response = await fetch(`live.json?${new URLSearchParams({ condition, search, page })}`, {
      headers: { "X-Token": location.hash.slice(1) },
    });
    if (response.status === 403) problem = "Open the whole link that bt_jax serve printed.";
    else await response.json().then((data) => request === latest && show(data));
  } catch {
    problem = "The server does not answer. Trying again…";
  }
  byId("notice").textContent = problem;
}

function turnTo(number) {
  page = number;
  refresh();
}

byId("condition").oninput = byId("search").oninput = () => turnTo(0);
byId("previous").onclick = () => turnTo(page - 1);
byId("next").onclick = () => turnTo(page + 1);
setInterval(() => document.hidden || refresh(), REFRESH_MS);
refresh();

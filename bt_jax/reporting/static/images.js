// The images. Only one page of them is ever drawn, so the size of a study costs little.

const data = JSON.parse(byId("data").textContent);
const study = data.views[0];
const pictures = new Map(data.pictures);
const colourOf = (word) => (data.isWheel && word < 24 ? wheelColour(word) : "#8fa9e6");
const CARDS = 6;
const MOSTLY = 0.5;
const SUFFIX = /\.[a-z][a-z0-9]{1,4}$/;
const Z = 1.96;

/** The score's interval, moved to the degree's log-odds. */
function degreeInterval(degree, stderr, words) {
  const factor = Math.exp(Math.min(30, (Z * stderr * words) / Math.max(words - 1, 1)));
  return [1 / factor, factor].map((by) => (degree * by) / (degree * by + 1 - degree));
}

const presenceInterval = (presence, stderr) => [Math.max(0, presence - Z * stderr), Math.min(1, presence + Z * stderr)];

/** An image's words, with everything that is known of them. */
function wordsOf(view, image) {
  const [name, words] = [view.image[image], view.word[image]];
  return words.map((word, i) => {
    const of = (column) => view[column][image][i];
    const withInterval = (measure, bounds) => {
      const [low, high] = bounds.map((bound) => (of(measure) == null ? null : Number(bound.toPrecision(3))));
      return { [measure]: of(measure), [`${measure}_low`]: low, [`${measure}_high`]: high };
    };
    return {
      image: name,
      word: data.words[word],
      ...(view.presence && withInterval("presence", presenceInterval(of("presence"), of("presence_stderr")))),
      ...withInterval("degree", degreeInterval(of("degree"), of("stderr"), words.length)),
      shown: of("shown"),
      chosen: of("chosen"),
      trials: view.trials[image],
      none_rate: view.none_rate[image],
    };
  });
}

/** Presence is on one scale for all images. Degrees are on each image's own. */
function emotionDrawing(view, image, measure) {
  const rows = wordsOf(view, image)
    .map((row, i) => ({ name: row.word, word: view.word[image][i], chosen: row.chosen,
      value: row[measure], low: row[`${measure}_low`], high: row[`${measure}_high`] }))
    .filter(({ value }) => value != null)
    .sort((a, b) => b.value - a.value);
  if (!rows.length) return null;
  const isPresence = measure === "presence";
  const scale = isPresence ? { full: 1, ring: 0.5 } : { full: Math.max(0.35, rows[0].value), ring: 1 / 24 };
  const top = data.isWheel ? wheel(rows, data.words.slice(0, 24), scale) : { height: 0 };
  const listed = rows.slice(0, data.isWheel ? 3 : study.image.length > 2 ? 10 : 25);
  const bars = intervalBars(listed, isPresence ? 1 : largest(listed.map((row) => row.high)), colourOf);
  const ring = data.isWheel ? ` Dashed ring: ${isPresence ? "50%" : "equal degrees"}.` : "";
  const height = top.height + bars.height + 16;
  const key = svg("text", { y: height - 4, "font-size": 11 }, `${isPresence ? "Presence" : "Degree"}, with 95% intervals.${ring}`);
  return drawing(CARD_WIDTH, height, listed.slice(0, 3).map(describeWord).join("; "), top.marks, shifted(0, top.height, bars.marks), key);
}

function wordTable(view, image, measure) {
  const rows = wordsOf(view, image).sort((a, b) => b[measure] - a[measure]);
  return table(view.image[image], {
    Word: (row) => row.word,
    [measure === "presence" ? "Presence" : "Degree"]: (row) => percent(row[measure], 1),
    "95% interval": (row) => `${percent(row[`${measure}_low`], 1)}–${percent(row[`${measure}_high`], 1)}`,
    Chosen: (row) => `${whole(row.chosen)}/${whole(row.shown)}`,
  }, rows, Infinity);
}

function linkTo(name, view = study) {
  const place = new URLSearchParams({ image: name, ...(view !== study && { condition: view.name }) });
  return html("a", { href: `#${place}` }, name);
}

function card(view, image, measure) {
  const [name, noneRate] = [view.image[image], view.none_rate[image]];
  const details = html("details", {}, html("summary", {}, `All ${counted(view.word[image].length, "word")}`));
  details.addEventListener("toggle", () => fill(details, {}, wordTable(view, image, measure)), { once: true });
  const drawn = noneRate < 1 && emotionDrawing(view, image, measure);
  const facts = [
    counted(view.trials[image], "trial"),
    view.presence && `none fitted in ${percent(noneRate)}`,
    `entropy ${fixed(view.entropy[image])}`,
  ];
  const badge = (text, kind = "") => html("span", { class: `badge ${kind}` }, text);
  return html("article", {},
    pictures.has(name) && html("img", { src: pictures.get(name), alt: "" }),
    view.more_trials[image] > 0 && badge("needs more trials"),
    noneRate >= MOSTLY && badge(noneRate === 1 ? "no word chosen" : "mostly no word chosen", "nothing"),
    html("h3", {}, linkTo(name, view)),
    html("p", {}, facts.filter(Boolean).join(" · ")),
    noneRate === 1 && html("p", {}, "No word was ever chosen for this image."),
    noneRate < 1 && !drawn && html("p", {}, "The fit did not converge, so there are no degrees."),
    drawn && chart(view === study ? name : `${name} (${view.name})`, drawn),
    details);
}

/** How well a name answers a search: 0 is the very name, and Infinity is no match. */
function distance(name, search) {
  const [own, wanted] = [name, search].map((text) => text.normalize().toLowerCase());
  const isSame = (text) => text === wanted || text.replace(SUFFIX, "") === wanted || text === wanted.replace(SUFFIX, "");
  const matches = [name === search, own === wanted, isSame(own), isSame(own.split("/").at(-1)), own.includes(wanted)];
  return matches.includes(true) ? matches.indexOf(true) : Infinity;
}

function showImages() {
  let view, measure, listed, start;
  const orders = [
    ["name", () => 0],
    ["most uncertain", (i) => view.typical_stderr[i] ?? Infinity],
    ["fewest trials", (i) => -view.trials[i]],
    ["most mixed emotion", (i) => (view.none_rate[i] < 1 ? view.entropy[i] : -1)],
    ["clearest emotion", (i) => -view.entropy[i]],
    ["most often none fitted", (i) => view.none_rate[i]],
    ...data.words.slice(0, Math.min(data.ownWords, 200)).map((name, word) =>
      [`most ${name}`, (i) => view[measure][i][view.word[i].indexOf(word)] ?? 0]),
  ];
  add("order", orders.map(([name]) => html("option", {}, name)));
  add("view", data.views.map(({ name }) => html("option", { value: name }, name)));
  byId("view-label").hidden = data.views.length < 2;
  byId("measure-label").hidden = byId("presence-help").hidden = !study.presence;
  byId("wheel-help").hidden = !data.isWheel;
  const allRows = () => range(view.image.length).flatMap((image) => wordsOf(view, image));
  add("all-images", csvButton("Images", allRows, "Save CSV of all images"));

  function turnTo(first) {
    start = first;
    const stop = Math.min(start + CARDS, listed.length);
    show("cards", listed.slice(start, stop).map((image) => card(view, image, measure)));
    byId("range").value = stop ? `${whole(start + 1)}–${whole(stop)} of ${whole(listed.length)}` : "No match";
    byId("previous").disabled = start === 0;
    byId("next").disabled = stop === listed.length;
  }
  function relist() {
    view = data.views[byId("view").selectedIndex];
    measure = view.presence ? byId("measure").value : "degree";
    const search = byId("search").value.trim();
    const keys = view.image.map((_, i) => orders[byId("order").selectedIndex][1](i));
    const distances = view.image.map((name) => (search ? distance(name, search) : 0));
    listed = range(keys.length).filter((i) => distances[i] < Infinity)
      .sort((a, b) => distances[a] - distances[b] || keys[b] - keys[a]);
    turnTo(0);
  }
  function followLink() {
    const place = new URLSearchParams(location.hash.slice(1));
    if (!place.has("image")) return;
    byId("search").value = place.get("image");
    byId("view").selectedIndex = Math.max(0, data.views.findIndex(({ name }) => name === place.get("condition")));
    relist();
    byId("images").scrollIntoView();
  }
  for (const id of ["search", "order", "view", "measure"]) byId(id).addEventListener("input", relist);
  byId("previous").addEventListener("click", () => turnTo(start - CARDS));
  byId("next").addEventListener("click", () => turnTo(start + CARDS));
  addEventListener("hashchange", followLink);
  // A link that is already in the address changes nothing there.
  addEventListener("click", ({ target }) => target.href === location.href && followLink());
  relist();
  addEventListener("load", followLink);
}

// The sections. Only one page of images is ever drawn, so the size of a study costs little.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const study = data.views[0];
const pictures = new Map(data.pictures);
const colourOf = data.isWheel ? wheelColour : () => "#8fa9e6";
const CARDS = 6, LISTED = 8, CHARTED_WORDS = 24;

// An image's words, strongest first. The interval is the score's, moved to the degree's log-odds.
function wordsOf(view, image) {
  const size = view.word[image].length;
  return view.word[image].map((word, i) => {
    const degree = view.degree[image][i], stderr = view.stderr[image][i];
    const factor = Math.exp(Math.min(30, (1.96 * stderr * size) / Math.max(size - 1, 1)));
    const moved = (by) => (degree * by) / (degree * by + 1 - degree);
    return { word, name: data.words[word], degree, stderr, low: moved(1 / factor), high: moved(factor),
      shown: view.shown[image][i], chosen: view.chosen[image][i] };
  });
}

function card(view, image) {
  const name = view.image[image], rows = wordsOf(view, image);
  const details = html("details", {}, html("summary", {}, `All ${counted(rows.length, "word")}`));
  details.addEventListener("toggle", () => details.append(table(["Word", "Degree", "95% interval", "Chosen"],
    rows.map((row) => [row.name, percent(row.degree, 1), `${percent(row.low, 1)}–${percent(row.high, 1)}`,
      `${whole(row.chosen)}/${whole(row.shown)}`]))), { once: true });
  return html("article", {},
    pictures.has(name) && html("img", { src: pictures.get(name), alt: "" }),
    view.more_trials[image] > 0 && html("span", { class: "badge" }, "needs more trials"),
    html("h3", {}, name),
    html("p", {}, `${counted(view.trials[image], "trial")} · none fitted in ${percent(view.none_rate[image])}` +
      ` · entropy ${fixed(view.entropy[image])}`),
    rows[0].degree === null ? html("p", {}, "The fit did not converge, so there are no degrees.") : [
      data.isWheel && wheel(rows, data.words),
      intervalBars(rows.slice(0, data.isWheel ? 3 : study.image.length > 2 ? 10 : 25), colourOf),
      details]);
}

function showImages() {
  const orders = [
    ["name", () => 0],
    ["most uncertain", (view, i) => view.typical_stderr[i] ?? Infinity],
    ["fewest trials", (view, i) => -view.trials[i]],
    ["most mixed emotion", (view, i) => view.entropy[i]],
    ["clearest emotion", (view, i) => -view.entropy[i]],
    ["most often none fitted", (view, i) => view.none_rate[i]],
    ...data.words.slice(0, 200).map((name, word) =>
      [`most ${name}`, (view, i) => view.degree[i][view.word[i].indexOf(word)] ?? 0]),
  ];
  byId("order").append(...orders.map(([name]) => html("option", {}, name)));
  byId("view").append(...data.views.map(({ name }) => html("option", {}, name)));
  byId("view-label").hidden = data.views.length < 2;
  byId("wheel-help").hidden = !data.isWheel;
  let view, listed, start;

  function turnTo(first) {
    start = first;
    const stop = Math.min(start + CARDS, listed.length);
    byId("cards").replaceChildren(...listed.slice(start, stop).map((image) => card(view, image)));
    byId("range").value = stop ? `${whole(start + 1)}–${whole(stop)} of ${whole(listed.length)}` : "No match";
    byId("previous").disabled = start === 0;
    byId("next").disabled = stop === listed.length;
  }
  function relist() {
    view = data.views[byId("view").selectedIndex];
    const wanted = byId("search").value.trim().toLowerCase();
    const keys = view.image.map((_, i) => orders[byId("order").selectedIndex][1](view, i));
    listed = range(keys.length).filter((i) => view.image[i].toLowerCase().includes(wanted))
      .sort((a, b) => keys[b] - keys[a]);
    turnTo(0);
  }
  for (const id of ["search", "order", "view"]) byId(id).addEventListener("input", relist);
  byId("previous").addEventListener("click", () => turnTo(start - CARDS));
  byId("next").addEventListener("click", () => turnTo(start + CARDS));
  relist();
}

function showCoverage() {
  const shown = study.shown.flat(), pairs = study.image.length * data.words.length;
  const seen = shown.filter((times) => times > 0).length;
  const complete = study.shown.filter((times) => times.filter(Boolean).length === data.words.length).length;
  byId("coverage-text").append(seen === pairs ? "Every word was shown with every image."
    : `All ${counted(data.words.length, "word")} were shown with ${whole(complete)} of ${counted(study.image.length, "image")}. ` +
      `Never shown: ${whole(pairs - seen)} of the ${whole(pairs)} pairs of an image and a word.`);
  const unseen = data.isWheel ? new Array(pairs - shown.length).fill(0) : [];
  const fits = data.hasConditions ? data.views.slice(1) : [study];
  byId("trial-counts").append(histogram(fits.map(({ name, trials }) => ({ name, values: trials })), "Trials", "image", { counts: true }));
  byId("shown-counts").append(histogram([{ values: shown.concat(unseen) }], "Times shown", "pair", { counts: true }));
}

function showReliability(needy) {
  const { correlations, mean, reliability } = data.reliability;
  byId("reliability-text").append(mean === null
    ? "Split-half reliability needs images with at least three words in each half of their trials."
    : `Each image's trials were split at random, and the halves fitted apart. Their scores correlate ${fixed(mean)} on ` +
      `average over ${counted(correlations.length, "image")}, so the reliability of all trials together is ` +
      `${fixed(reliability)} (Spearman–Brown).`);
  byId("halves").append(histogram([{ values: correlations }], "Correlation", "image"));
  const target = `a typical standard error of ${data.targetStderr}`;
  const worst = needy.sort((a, b) => study.typical_stderr[b] - study.typical_stderr[a]).slice(0, LISTED);
  fill(byId("needy"), {}, !needy.length ? [html("p", {}, `Every image is within ${target}.`)] : [
    table(["Image", "Trials", "Standard error", "More trials"], worst.map((i) =>
      [study.image[i], whole(study.trials[i]), fixed(study.typical_stderr[i]), `${whole(study.more_trials[i])}+`])),
    html("p", {}, `To bring ${counted(needy.length, "image")} to ${target} takes at least ` +
      `${counted(sum(study.more_trials), "more trial")}. Order the images by “most uncertain” to see them all.`)]);
}

function showDiversity() {
  const { systems, tests } = data.diversity;
  function drawTopWords() {
    const shares = systems.map(({ top, images }) => top[byId("top-k").value].map((n) => n / images));
    const order = range(data.words.length);
    if (!data.isWheel) order.sort((a, b) => shares[0][b] - shares[0][a]).splice(CHARTED_WORDS);
    const series = systems.map(({ name }, s) => ({ name, values: order.map((word) => shares[s][word]) }));
    byId("top-chart").replaceChildren(groupedBars(series, order.map((word) => data.words[word]), colourOf));
  }
  byId("top-k").addEventListener("input", drawTopWords);
  drawTopWords();
  byId("equal-help").hidden = !data.hasConditions;
  byId("entropy").append(histogram(systems.map(({ name, entropies }) => ({ name, values: entropies })), "Entropy", "image"));
  fill(byId("tests"), {}, [
    table(["Degrees of", "Images", "Mean entropy"], systems.map((s) => [s.name, whole(s.images), fixed(s.mean_entropy, 3)])),
    tests.length > 0 && table(["Comparison", "Difference", "t", "df", "p"], tests.map((test) => [
      `${test.first} − ${test.second}${test.paired ? "" : " (Welch)"}`, fixed(test.difference, 3), fixed(test.t),
      fixed(test.df, test.paired ? 0 : 1), test.p < 0.001 ? "< 0.001" : fixed(test.p, 3)])),
    html("p", {}, `Equal degrees for all ${counted(data.words.length, "word")} would give ${fixed(Math.log(data.words.length), 3)}. ` +
      (tests.length ? "Tests are two-sided, paired by image unless marked, and not corrected for their number."
        : "A t-test needs a condition column in the log, or a baseline."))]);
}

function showRatings() {
  byId("ratings").hidden = false;
  const unrated = sum(data.ratings.map((system) => system.unrated));
  byId("ratings-text").append(`Raters judged the strongest words of ${counted(largest(data.ratings.map((s) => s.images)), "image")}, ` +
    `blind to each word's rank and origin.${unrated ? ` Left out for want of a rating: ${counted(unrated, "word")}.` : ""}`);
  for (const kind of ["accurate", "inaccurate"]) {
    byId(kind).append(curves(data.ratings.map((system) => ({ name: system.name, values: system[kind] })), `Share rated ${kind}`));
  }
}

function showPlayers() {
  const { count, suspects, agreements, lowest } = data.players;
  byId("players").hidden = false;
  byId("players-text").append("Agreement is the share of a player's comparisons that the others order the same way; random " +
    `clicking gives 0.5. Marked as suspect: ${whole(suspects)} of ${counted(count, "player")}. Disagreement can be honest ` +
    "perception, so everyone is fitted unless you exclude them.");
  byId("agreement").append(histogram([{ values: agreements }], "Agreement", "player"));
  byId("lowest").append(table(["Player", "Trials", "Agreement", "Suspect"], lowest.slice(0, LISTED).map((row) =>
    [row.player, whole(row.trials), `${fixed(row.agreement)} ± ${fixed(row.stderr)}`, row.suspect ? "yes" : "no"])));
}

const needy = range(study.image.length).filter((i) => study.more_trials[i] > 0);
const trials = sum(study.trials);
document.title = byId("title").textContent = data.title;
byId("notes").append(...data.notes.map((note) => html("p", {}, note)));
byId("tiles").append(...[
  ["images", whole(study.image.length)],
  ["trials", whole(trials)],
  ...(data.players ? [["players", whole(data.players.count)]] : []),
  ["words chosen a trial", fixed(sum(study.chosen.map(sum)) / trials, 1)],
  ["split-half reliability", fixed(data.reliability.reliability)],
  ["images need more trials", whole(needy.length)],
].map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))));
showImages();
showCoverage();
showReliability(needy);
showDiversity();
if (data.ratings) showRatings();
if (data.players) showPlayers();
byId("contents").append(...[...document.querySelectorAll("section:not([hidden])")].map((section) =>
  html("a", { href: `#${section.id}` }, section.querySelector("h2").textContent)));
byId("footer").append(`Made by bt_jax ${data.version}.`);

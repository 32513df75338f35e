// The sections on the study as a whole.

const CHARTED_WORDS = 60;
const pairName = ({ first, second }) => `${first} − ${second}`;
const trialsUsed = ({ first_trials, second_trials }) => [first_trials, second_trials].filter((n) => n != null).map(whole).join(" and ");
const paragraph = (...sentences) => html("p", {}, sentences.filter(Boolean).join(" "));

function showCoverage() {
  const shown = study.shown.flat(), pairs = study.image.length * data.ownWords;
  const seen = shown.filter((times) => times > 0).length;
  const complete = study.shown.filter((times) => times.filter(Boolean).length === data.ownWords).length;
  add("coverage-text", seen === pairs ? "Every word was shown with every image."
    : `All ${counted(data.ownWords, "word")} were shown with ${whole(complete)} of ${counted(study.image.length, "image")}. ` +
      `Never shown: ${whole(pairs - seen)} of the ${whole(pairs)} pairs of an image and a word.`);
  const unseen = data.isWheel ? new Array(pairs - shown.length).fill(0) : [];
  const fits = data.views.length > 1 ? data.views.slice(1) : [{ trials: study.trials }];
  const trials = fits.map(({ name, trials: values }) => ({ name, values }));
  add("coverage-figures",
    chartFigure("Trials an image", histogram(trials, "Trials", "image", { counts: true })),
    chartFigure("Times each word was shown with an image", histogram([{ values: shown.concat(unseen) }], "Times shown", "pair", { counts: true })));
}

function showReliability(needy) {
  const { correlations, mean, reliability } = data.reliability;
  add("reliability-text", mean === null
    ? "Split-half reliability needs images with at least three words in each half of their trials."
    : `Each image's trials were split at random, and the halves fitted apart. Their scores correlate ${fixed(mean)} on ` +
      `average over ${counted(correlations.length, "image")}, so the reliability of all trials together is ` +
      `${fixed(reliability)} (Spearman–Brown).`);
  const rows = needy.map((i) => ({ image: study.image[i], trials: study.trials[i], stderr: study.typical_stderr[i], more_trials: study.more_trials[i] }));
  rows.sort((a, b) => b.more_trials - a.more_trials || b.stderr - a.stderr);
  const title = "Images that need more trials";
  const columns = {
    Image: (row) => linkTo(row.image),
    Trials: (row) => whole(row.trials),
    "Standard error": (row) => fixed(row.stderr),
    "More trials": (row) => whole(row.more_trials),
  };
  const need = rows.length
    ? `That is ${counted(sum(study.more_trials), "more trial")} for ${counted(rows.length, "image")}.`
    : "Every image has that many.";
  add("reliability-figures",
    chartFigure("Split-half correlation of each image", histogram([{ values: correlations }], "Correlation", "image")),
    figure(title, paragraph(data.plan.description, data.plan.trials_an_image != null && need), rows.length > 0 && table(title, columns, rows)));
}

function showContrasts() {
  const pairs = data.contrasts;
  byId("conditions").hidden = false;
  byId("pair-label").hidden = pairs.length < 2;
  add("pair", pairs.map((pair) => html("option", {}, pairName(pair))));
  const title = "Do the conditions differ at all?";
  const overall = pairs.map(({ words, ...pair }) => pair);
  const columns = { Comparison: pairName, Trials: trialsUsed, p: (pair) => pValue(pair.p), "Adjusted p": (pair) => pValue(pair.p_adjusted) };
  const notes = pairs.filter((pair) => pair.problem).map((pair) => paragraph(`${pairName(pair)}: ${pair.problem}.`));
  add("overall", figure(title, table(title, columns, overall, Infinity), notes));

  function showPair() {
    const pair = pairs[byId("pair").selectedIndex];
    const rows = pair.words.filter((row) => row.p != null).sort((a, b) => a.p - b.p);
    if (!rows.length) return show("pair-figures");
    const drawn = rows.slice(0, CHARTED_WORDS / 2).sort((a, b) => b.difference - a.difference)
      .map((row) => ({ ...row, name: row.word, isClear: row.p_adjusted < 0.05 }));
    const name = `${pairName(pair)}, word by word`;
    show("pair-figures",
      chartFigure(name, forest(drawn, `Difference in ${rows[0].measure}, with 95% intervals`)),
      figure("Clearest differences first", table(name, {
        Word: (row) => row.word,
        Difference: (row) => fixed(row.difference, 3),
        "95% interval": (row) => `${fixed(row.low, 3)} to ${fixed(row.high, 3)}`,
        p: (row) => pValue(row.p),
        "Adjusted p": (row) => pValue(row.p_adjusted),
      }, [...rows, ...pair.words.filter((row) => row.p == null)], 20)));
  }
  byId("pair").addEventListener("input", showPair);
  showPair();
}

/** Whichever system has a word most often decides whether it is drawn. */
function showTopWords(systems) {
  const k = byId("top-k").value;
  const shares = systems.map(({ top, images }) => top[k].map((n) => n / images));
  const peak = range(data.words.length).map((word) => largest(shares.map((each) => each[word])));
  const fixedWords = range(data.isWheel ? data.ownWords : 0);
  const others = range(peak.length).slice(fixedWords.length).filter((word) => peak[word] > 0).sort((a, b) => peak[b] - peak[a]);
  const order = [...fixedWords, ...others].slice(0, CHARTED_WORDS);
  const undrawn = fixedWords.length + others.length - order.length;
  const series = systems.map(({ name }, s) => ({ name, values: order.map((word) => shares[s][word]) }));
  const rows = () => systems.flatMap(({ name, top }, s) =>
    data.words.map((word, i) => ({ system: name, word, images: top[k][i], share: Number(shares[s][i].toFixed(4)) })));
  const drawn = groupedBars(series, order.map((word) => data.words[word]), (i) => colourOf(order[i]));
  show("top-chart", chart(`Share of images with each word in their top ${k}`, drawn, rows),
    undrawn > 0 && paragraph(`The CSV has ${counted(undrawn, "rarer word")} too.`));
}

function showDiversity() {
  const { systems, tests } = data.diversity;
  byId("top-k").addEventListener("input", () => showTopWords(systems));
  showTopWords(systems);
  const series = systems.map(({ name, entropies }) => ({ name: systems.length > 1 && name, values: entropies }));
  const means = systems.map(({ name, images, mean_entropy }) => ({ system: name, images, mean_entropy }));
  const columns = { "Degrees of": (row) => row.system, Images: (row) => whole(row.images), "Mean entropy": (row) => fixed(row.mean_entropy, 3) };
  add("entropy-figures",
    chartFigure("Entropy of each image's degrees, in nats", histogram(series, "Entropy", "image")),
    figure("Mean entropy", table("Mean entropy", columns, means, Infinity),
      paragraph(`Equal degrees for all ${counted(data.ownWords, "word")} would give ${fixed(Math.log(data.ownWords), 3)}.`,
        !tests.length && "A t-test needs a condition column in the log, or a baseline.")));
  if (!tests.length) return;
  add("diversity", figure("t-tests of entropy",
    table("t-tests of entropy", {
      Comparison: (test) => `${pairName(test)}${test.paired ? "" : " (Welch)"}`,
      Images: (test) => whole(test.images),
      "Trials used": trialsUsed,
      Difference: (test) => `${fixed(test.difference, 3)}${test.allowance ? ` (allowance ${fixed(test.allowance, 3)})` : ""}`,
      "t (df)": (test) => (test.t == null ? "–" : `${fixed(test.t)} (${fixed(test.df, test.paired ? 0 : 1)})`),
      p: (test) => pValue(test.p),
    }, tests, Infinity),
    paragraph("Tests are two-sided, paired by image unless marked, and not corrected for their number.",
      data.views.length > 1 && "Entropy depends on the number of trials, so two conditions are compared at the smaller " +
        "number that either has of each image. A test against the baseline uses all of a condition's trials.",
      tests.some((test) => test.allowance) && "The game picks an image's first words unlike its later ones, so unequal trials " +
        "alone can shift a difference by as much as its allowance. The t and the p count only what goes beyond that.")));
}

function showRatings() {
  byId("ratings").hidden = false;
  const unrated = sum(data.ratings.map((system) => system.unrated));
  add("ratings-text", `Raters judged the strongest words of ${counted(largest(data.ratings.map((s) => s.images)), "image")}, ` +
    `blind to each word's rank and origin.${unrated ? ` Left out for want of a rating: ${counted(unrated, "word")}.` : ""}`);
  add("ratings-figures", ["accurate", "inaccurate"].map((kind) => {
    const series = data.ratings.map((system) => ({ name: system.name, values: system[kind] }));
    const rows = () => series.flatMap(({ name, values }) => values.map((share, i) => ({ system: name, k: i + 1, [kind]: share })));
    return chartFigure(`Top k words rated ${kind}`, curves(series, `Share rated ${kind}`), rows);
  }));
}

function showPlayers() {
  const { count, suspects, agreements } = data.players;
  byId("players").hidden = false;
  add("players-text", "Agreement is the share of a player's comparisons that the others order the same way; random " +
    `clicking gives 0.5. Marked as suspect: ${whole(suspects)} of ${counted(count, "player")}. Disagreement can be honest ` +
    "perception, so everyone is fitted unless you exclude them.");
  const columns = {
    Player: (row) => row.player,
    Trials: (row) => whole(row.trials),
    Agreement: (row) => `${fixed(row.agreement)} ± ${fixed(row.stderr)}`,
    Suspect: (row) => (row.suspect ? "yes" : "no"),
  };
  add("players-figures",
    chartFigure("Agreement with the other players", histogram([{ values: agreements }], "Agreement", "player")),
    figure("Suspects first, then the least agreeing", table("Players", columns, data.playerTable)));
}

const needy = range(study.image.length).filter((i) => study.more_trials[i] > 0);
const trials = sum(study.trials);
const unmoving = study.none_rate.filter((rate) => rate >= MOSTLY).length;
document.title = byId("title").textContent = data.title;
add("notes", data.notes.map((note) => paragraph(note)));
add("tiles", [
  ["images", whole(study.image.length)],
  ["trials", whole(trials)],
  data.players && ["players", whole(data.players.count)],
  ["words chosen a trial", fixed(sum(study.chosen.map(sum)) / trials, 1)],
  ["split-half reliability", fixed(data.reliability.reliability)],
  ["images need more trials", data.plan.trials_an_image == null ? "–" : whole(needy.length)],
  unmoving > 0 && ["images where mostly no word was chosen", whole(unmoving)],
].filter(Boolean).map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))));
showImages();
showCoverage();
showReliability(needy);
if (data.contrasts.length) showContrasts();
showDiversity();
if (data.ratings) showRatings();
if (data.players) showPlayers();
add("contents", [...document.querySelectorAll("section:not([hidden])")].map((section) =>
  html("a", { href: `#${section.id}` }, section.querySelector("h2").textContent)));
add("footer", `Made by bt_jax ${data.version}.`);

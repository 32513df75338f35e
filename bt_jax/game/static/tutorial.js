// Four steps on a practice picture. Nothing of them is stored.

import { Board, mount } from "./board.js";
import { html, put } from "./dom.js";
import { button, heading, showScreen, speak, study, text } from "./page.js";
import { comparison, score } from "./turn.js";

const PRACTICE_WORDS = ["serenity", "joy", "fear", "amazement", "boredom", "pensiveness"];

function practiceWords() {
  const words = Object.keys(study.words);
  return PRACTICE_WORDS.every((word) => words.includes(word)) ? PRACTICE_WORDS : words.slice(0, 6);
}

function exampleResult(words) {
  const [first, second, ...rest] = words;
  const word_points = { [first]: 40, ...Object.fromEntries(rest.map((word) => [word, 10])) };
  return html(
    "div.result",
    {},
    score(40 + 10 * rest.length, "praise_high"),
    comparison([first, second], {}, { theirs: [first], word_points }),
  );
}

export function showTutorial(isPlain, onFinished, index = 0) {
  const words = practiceWords();
  const steps = [
    { name: "pick", isDone: (chosen) => chosen.length > 0 },
    { name: "order", isDone: (chosen) => chosen.length > 1 },
    { name: "undo", chosen: words.slice(0, 2), isDone: (now, before) => now.length < before.length },
    { name: isPlain ? "finish" : "score", chosen: words.slice(0, 2), isDone: () => false },
  ];
  const { name, chosen, isDone } = steps[index];
  const isLast = index === steps.length - 1;
  const go = (step) => () => showTutorial(isPlain, onFinished, index + step);
  const next = button(isLast ? "start" : "next", isLast ? onFinished : go(1), isLast ? ".primary" : "");
  const praise = html("span.good");
  const succeed = () => {
    next.classList.add("primary");
    put(praise, ` ${text("tutorial_good")}`);
  };
  const board = new Board(words, {
    chosen,
    onChange: (now, before) => isDone(now, before) && succeed(),
    onAnswer: () => {
      succeed();
      speak(text("tutorial_good"));
      next.focus();
    },
  });
  const explanation = isPlain && name === "order" ? "tutorial_order_plain" : `tutorial_${name}`;
  showScreen(
    "turn tutorial",
    html(
      "header",
      {},
      heading(
        html("small", {}, text("tutorial_step", { step: index + 1, steps: steps.length }), " "),
        text(`tutorial_${name}_title`),
      ),
      html("nav", {}, index > 0 && button("back", go(-1)), next),
      html("p.explanation", {}, text(explanation, study), praise),
    ),
    html("div.stage.ready", {}, html("img", { src: "static/practice.svg", alt: text("tutorial_picture") })),
    html("div.side", {}, html("div.panel", {}, name === "score" ? exampleResult(words) : mount(board))),
  );
}

// One picture: loading it, the clock, the answer, and its result.

import { Board, mount } from "./board.js";
import { html, put } from "./dom.js";
import { button, heading, ignoreTaps, keptInTab, label, roundName, showScreen, speak, study, text } from "./page.js";

const WARNING_SECONDS = 5;
const RETRY_MS = 2000;

const nameOf = (opponent) => opponent.name ?? text("bot");

/** Two answers side by side, with the points that each word earned. */
export function comparison(chosen, opponent, { theirs, word_points }) {
  const earned = (word) => (Object.hasOwn(word_points, word) ? word_points[word] : 0);
  const column = (title, words, isMine) =>
    html(
      "div",
      {},
      html("h3", { dir: "auto" }, title),
      words?.length
        ? html(
            "ol",
            {},
            words.map((word) =>
              html(
                earned(word) ? "li.match" : "li",
                {},
                html("span", {}, label(word)),
                isMine && earned(word) > 0 && html("b", {}, `+${earned(word)}`),
              ),
            ),
          )
        : html("p.muted", {}, text(words ? "none_fits" : "no_answer")),
    );
  const unchosen = Object.keys(word_points).filter((word) => !chosen.includes(word));
  const points = unchosen.reduce((sum, word) => sum + earned(word), 0);
  return [
    html("div.comparison", {}, column(text("you"), chosen, true), column(nameOf(opponent), theirs)),
    points > 0 && html("p.muted", {}, text("unchosen_points", { points })),
  ];
}

export function score(points, praise) {
  return html(
    "h2.score",
    { tabindex: -1 },
    html("strong", {}, `+${points}`),
    html("span.unseen", {}, ` ${text("points_unit")}. `),
    html("span", {}, text(praise)),
  );
}

export class TurnScreen {
  constructor(view, send) {
    Object.assign(this, { id: view.turn, send });
    this.opponent = html("p.opponent");
    this.total = html("p.total");
    this.seconds = html("p.seconds", { role: "timer" });
    this.bar = html("div.clock", { "aria-hidden": "true" });
    this.stage = html("div.stage", { "data-message": text("loading") });
    this.panel = html("div.panel");
    this.status = html("p.status.muted", { role: "status" });
    const title = heading(html("small", {}, roundName(view.round), " "), text("picture_of", view));
    showScreen(
      "turn",
      html("header", {}, title, this.opponent, this.total, this.seconds),
      this.bar,
      this.stage,
      html("div.side", {}, this.status, this.panel),
    );
    this.load(view);
  }

  load(view) {
    if (!view.picture) return void (this.isLoaded = true);
    const picture = html("img", { alt: view.description ?? text("picture"), draggable: "false" });
    picture.onload = () => {
      this.isLoaded = true;
      put(this.stage, picture);
      if (this.stage.isConnected) this.update(this.view);
    };
    picture.onerror = () => {
      this.stage.dataset.message = text("loading_failed");
      setTimeout(() => this.stage.isConnected && this.load(view), RETRY_MS);
    };
    picture.src = view.picture;
  }

  update(view) {
    const isFresh = view !== this.view;
    this.view = view;
    // The picture appears together with its words, which is when the server's clock starts.
    this.stage.classList.toggle("ready", view.phase !== "loading" && Boolean(this.isLoaded));
    if (view.instructed && !this.stage.firstChild) {
      const instruction = text("instruction", { word: label(view.instructed) });
      put(this.stage, html("p.instruction", {}, instruction));
      speak(instruction);
    }
    this.showHeader(view);
    // A round may start while its player is in another tab. Their clock waits for their return.
    const isInSight = this.isLoaded && !document.hidden;
    if (view.phase === "loading" && isInSight) this.send({ type: "loaded", turn: this.id });
    if (isFresh) this.runClock(view.seconds_left);
    const isSilent = view.phase === "result" && !view.result;
    if (isSilent) this.next();
    const phase = isSilent ? "waiting" : view.phase;
    if (phase !== this.phase) {
      this.phase = this.panel.dataset.phase = phase;
      ignoreTaps();
      if (phase === "result") this.showResult(view);
      else this.showBoard(view);
    }
    this.showStatus(view);
  }

  showHeader({ opponent, total, plain }) {
    put(
      this.opponent,
      opponent && html("bdi", {}, text("versus", { name: nameOf(opponent) })),
      opponent && html(`span.tag.${opponent.kind}`, {}, text(`kind_${opponent.kind}`)),
    );
    put(this.total, !plain && text("points", { points: total }));
  }

  showStatus(view) {
    const name = view.opponent && nameOf(view.opponent);
    let status = view.instructed ? "" : text(view.phase === "loading" ? "loading" : "question");
    if (view.phase === "result") status = "";
    if (view.was_left && view.opponent) status = text("opponent_left");
    if (view.opponent_answered) status = text("opponent_answered", { name });
    if (view.phase === "playing" && this.board.isLocked) status = text("sending");
    if (view.phase === "waiting") status = text("waiting_answer", { name });
    if (this.status.textContent !== status) this.status.textContent = status;
  }

  showBoard(view) {
    const [draft, sent] = [keptInTab.get("draft"), keptInTab.get("unacknowledged")];
    const own = [sent, draft].find((each) => each?.turn === this.id);
    this.board = new Board(view.shown ?? Array(view.slots).fill(null), {
      chosen: view.chosen ?? own?.chosen,
      onChange: (chosen) => keptInTab.set("draft", { turn: this.id, chosen }),
      onAnswer: (chosen) => {
        this.board.lock();
        this.send({ type: "answer", turn: this.id, chosen });
        this.showStatus(this.view);
      },
    });
    if (view.phase !== "playing" || sent?.turn === this.id) this.board.lock();
    put(this.panel, mount(this.board));
    if (view.phase === "playing" && !view.instructed && this.board.isRing) {
      const words = view.shown.map((word, index) => `${index + 1} ${label(word)}`);
      speak(`${text("question_hint")} ${words.join(", ")}`);
    }
  }

  showResult({ result, chosen, opponent, timed_out }) {
    const title = timed_out
      ? html("h2.score", { tabindex: -1 }, text("timed_out"))
      : score(result.points, result.praise);
    const next = button("next", () => this.next(), ".primary");
    put(
      this.panel,
      html(
        "div.result",
        {},
        title,
        timed_out && html("p.muted", {}, text("timed_out_hint")),
        comparison(timed_out ? null : chosen, opponent, result),
        next,
      ),
    );
    speak(title.textContent);
    next.focus({ preventScroll: true });
    if (result.moves_on_in) {
      next.style.setProperty("--wait", `${result.moves_on_in}s`);
      next.classList.add("counting");
      setTimeout(() => next.isConnected && this.next(), 1000 * result.moves_on_in);
    }
  }

  next() {
    this.send({ type: "next", turn: this.id });
  }

  runClock(secondsLeft) {
    clearInterval(this.ticking);
    const end = performance.now() + 1000 * secondsLeft;
    const tick = () => {
      if (!this.bar.isConnected) return clearInterval(this.ticking);
      const left = Math.max(0, end - performance.now()) / 1000;
      const seconds = secondsLeft == null ? "" : String(Math.ceil(left));
      this.bar.style.setProperty("--left", secondsLeft == null ? 0 : left / study.seconds);
      this.bar.classList.toggle("urgent", left <= WARNING_SECONDS);
      if (seconds === this.seconds.textContent) return;
      this.seconds.textContent = seconds;
      if (seconds === String(WARNING_SECONDS)) speak(text("seconds_left", { seconds }));
    };
    tick();
    if (secondsLeft != null) this.ticking = setInterval(tick, 100);
  }
}

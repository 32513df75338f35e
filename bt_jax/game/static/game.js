// Shows whichever screen the server says that the player is on.

import { connect } from "./connection.js";
import { notify, study, text } from "./page.js";
import * as screens from "./screens.js";
import { TurnScreen } from "./turn.js";
import { showTutorial } from "./tutorial.js";

let view, turn, isRereading;

function showLobby() {
  isRereading = false;
  screens.lobby(view, send, () => {
    isRereading = true;
    showTutorial(view.plain, showLobby);
  });
}

function show(next) {
  const before = view;
  view = next;
  if (view.screen === "turn") {
    if (turn?.id !== view.turn) turn = new TurnScreen(view, send);
    return turn.update(view);
  }
  turn = null;
  const layout = (each) => JSON.stringify({ ...each, live: null });
  if (layout(view) === layout(before)) return screens.updateLobby(view);
  if (view.screen !== "lobby") return screens[view.screen](view, send);
  if (!isRereading) showLobby();
}

addEventListener("visibilitychange", () => turn?.update(view));

async function loadTexts() {
  if (!study.title) study.texts = await (await fetch("static/texts.json")).json();
}

const send = connect({
  onMessage(message) {
    if (message.type === "setup") {
      Object.assign(study, message);
      document.title = study.title;
      document.documentElement.lang = study.language;
    } else if (message.type === "view") {
      notify("");
      show(message);
    } else if (message.type === "refused") {
      turn = null;
      show(view);
      notify(text(message.reason));
    }
  },
  async onLost() {
    await loadTexts().catch(() => {});
    notify(text("reconnecting"));
  },
  async onStopped(reason) {
    turn = null;
    await loadTexts();
    notify("");
    screens.stopped(reason);
  },
});

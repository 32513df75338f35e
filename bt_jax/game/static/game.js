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
  const [before, focused] = [view, document.activeElement.dataset.action];
  view = next;
  if (view.screen === "turn") {
    if (turn?.id !== view.turn) turn = new TurnScreen(view, send);
    return turn.update(view);
  }
  turn = null;
  if (JSON.stringify(view) === JSON.stringify(before)) return;
  if (view.screen !== "lobby") return screens[view.screen](view, send);
  if (isRereading) return;
  showLobby();
  // Others come and go. That must not move the focus of someone who is choosing.
  if (before?.screen === "lobby") document.querySelector(`[data-action="${focused}"]`)?.focus();
}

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
    await loadTexts();
    notify("");
    screens.stopped(reason);
  },
});

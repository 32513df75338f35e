// The line to the server. It reconnects by itself, and resends an answer until it is acknowledged.

import { inLink, kept, keptInTab } from "./page.js";

const FINAL = 4000;
const PING_MS = 4000;

function hello() {
  if (!kept.get("token")) {
    const bytes = crypto.getRandomValues(new Uint8Array(24));
    kept.set("token", Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(""));
  }
  return {
    type: "hello",
    token: kept.get("token"),
    language: inLink("lang"),
    prolific_pid: inLink("prolific_pid"),
    study_id: inLink("study_id"),
    session_id: inLink("session_id"),
  };
}

/** Connects, and returns the function that sends a message. */
export function connect({ onMessage, onLost, onStopped }) {
  let socket, pinging;
  let failures = 0;

  function send(message) {
    if (message.type === "answer") keptInTab.set("unacknowledged", message);
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
  }

  function closed({ code, reason }) {
    clearInterval(pinging);
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close();
    if (code === FINAL) return onStopped(reason);
    onLost();
    setTimeout(open, Math.min(250 * 2 ** failures++, 3000) * (0.5 + Math.random()));
  }

  function open() {
    let silences = 0;
    socket = new WebSocket(new URL("socket", location.href).href.replace(/^http/, "ws"));
    socket.onclose = closed;
    socket.onopen = () => {
      send(hello());
      if (keptInTab.get("unacknowledged")) send(keptInTab.get("unacknowledged"));
    };
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      const waiting = keptInTab.get("unacknowledged");
      const hasMovedOn = message.type === "view" && message.turn !== waiting?.turn;
      const isAnswered = message.type === "ack" && message.turn === waiting?.turn;
      if (hasMovedOn || isAnswered || message.type === "refused") {
        keptInTab.set("unacknowledged", null);
      }
      if (message.type === "ack" || (message.type === "view" && !waiting)) failures = 0;
      silences = 0;
      onMessage(message);
    };
    // A phone that changes networks leaves a socket that looks open and carries nothing.
    pinging = setInterval(() => (silences++ > 1 ? closed({}) : send({ type: "ping" })), PING_MS);
  }

  open();
  return send;
}

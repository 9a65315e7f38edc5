// Polls the status.

import { keepLookupCurrent } from "./lookup.js";
import { Refusal, explain, request } from "./request.js";
import { showState, showStatus } from "./status.js";

const PATIENCE = 5; // seconds
const INTERVAL = 2000; // ms

async function refresh() {
  try {
    const status = JSON.parse(await request("status", PATIENCE));
    showStatus(status);
    keepLookupCurrent(status);
    document.body.classList.remove("stale");
  } catch (error) {
    const isLocked = error instanceof Refusal && [401, 403].includes(error.status);
    const label = isLocked ? "Locked" : "No answer";
    showState(label, "bad", [[`${explain(error)} What is below is out of date.`, "bad"]]);
    document.body.classList.add("stale");
  }
  setTimeout(refresh, INTERVAL);
}

refresh();

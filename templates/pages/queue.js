// Keeps the queue's page current without reloading it, which would take the keyboard's focus.
"use strict";

const seconds = Number(document.currentScript.dataset.seconds);
const state = document.getElementById("state");

function inUse(section) {
  const selection = getSelection();
  const selected = !selection.isCollapsed && selection.containsNode(section, true);
  return selected || section.contains(document.activeElement);
}

async function refresh() {
  const response = await fetch("/queue", { signal: AbortSignal.timeout(20_000) });
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const section of document.querySelectorAll("section[data-live]")) {
    // Holding it still also keeps another job's button from moving under the cursor.
    const held = inUse(section);
    section.classList.toggle("held", held);
    if (!held) section.replaceWith(fresh.getElementById(section.id));
  }
}

async function tick() {
  if (!document.hidden) {
    const failed = await refresh().then(() => false, () => true);
    state.classList.toggle("stale", failed);
    state.textContent = failed ? state.dataset.stale : state.dataset.live;
  }
  setTimeout(tick, seconds * 1000);
}

state.textContent = state.dataset.live;
state.classList.add("live");
setTimeout(tick, seconds * 1000);

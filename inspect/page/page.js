// The server draws the page. This script fetches it again and changes only what
// differs, so that open stacks, the focus and the scroll positions stay as they are.
"use strict";

const interval = 2000; // between refreshes, in milliseconds
const typingDelay = 150;
const patience = 30000;

const filter = document.getElementById("filter");
const pause = document.getElementById("pause");
const problem = document.getElementById("problem");

let paused = false;
let fetching = false;
let shownFilter = filter.defaultValue;
let timer;

// The tasks whose stacks were open when a change of the filter hid them.
const hiddenOpen = new Set();

function schedule(delay) {
  clearTimeout(timer);
  timer = setTimeout(refresh, delay);
}

// A refresh would destroy text that the reader has selected in order to copy it.
function isHeld() {
  const selection = getSelection();
  const selecting = !selection.isCollapsed && document.querySelector("main").contains(selection.anchorNode);
  return paused || selecting || document.hidden;
}

async function refresh() {
  if (fetching) return;
  const wanted = filter.value;
  if (wanted !== shownFilter || !isHeld()) {
    fetching = true;
    try {
      const page = await load(wanted);
      if (wanted !== shownFilter || !isHeld()) show(page, wanted !== shownFilter);
      shownFilter = wanted;
      problem.hidden = true;
    } catch (error) {
      problem.textContent = `Cannot refresh (${error.message}). This is the last state that was seen.`;
      problem.hidden = false;
    }
    fetching = false;
  }
  schedule(filter.value === wanted ? interval : 0);
}

async function load(wanted) {
  const url = new URL(location.href);
  if (wanted) url.searchParams.set("q", wanted);
  else url.searchParams.delete("q");
  if (wanted !== shownFilter) history.replaceState(null, "", url);

  url.searchParams.set("recent", "1");
  const response = await fetch(url, { signal: AbortSignal.timeout(patience) });
  if (!response.ok) throw new Error(`status ${response.status}`);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!page.getElementById("totals")) throw new Error("the reply is another page");
  return page;
}

function copyContent(from, to) {
  if (to.innerHTML !== from.innerHTML) to.replaceChildren(...from.childNodes);
}

function show(page, filterChanged) {
  document.title = page.title;
  for (const part of page.querySelectorAll("[data-refreshed]")) copyContent(part, document.getElementById(part.id));

  const { current, unmatched } = matchRows([...page.querySelectorAll("details")]);
  for (const row of unmatched) {
    if (row.open && !filterChanged) {
      row.classList.add("gone"); // it stays until the reader closes it
      continue;
    }
    if (row.open) hiddenOpen.add(row.dataset.task);
    row.remove();
  }
  for (const id of ["overdue", "running"]) {
    const rows = [...page.querySelectorAll(`#${id} details`)].map((fresh) => updateRow(current.get(fresh), fresh));
    arrange(document.querySelector(`#${id} .rows`), rows);
  }
}

// matchRows finds the row on the screen for each fresh one: the row of the same
// group, or else that of the same task, which has moved on or become overdue.
function matchRows(freshRows) {
  const current = new Map();
  const unmatched = new Set(document.querySelectorAll("details"));
  for (const field of ["key", "task"]) {
    const rows = new Map([...unmatched].map((row) => [row.dataset[field], row]));
    for (const fresh of freshRows) {
      const row = rows.get(fresh.dataset[field]);
      if (!current.has(fresh) && unmatched.delete(row)) current.set(fresh, row);
    }
  }
  return { current, unmatched };
}

function updateRow(row, fresh) {
  if (!row) {
    fresh.open = hiddenOpen.delete(fresh.dataset.task);
    return fresh;
  }
  row.className = fresh.className;
  Object.assign(row.dataset, fresh.dataset);
  [...fresh.children].forEach((part, i) => copyContent(part, row.children[i]));
  return row;
}

// arrange puts rows into list in order, around any others. It moves a row
// only if it must, because a move resets the focus and the scroll position.
function arrange(list, rows) {
  const wanted = new Set(rows);
  let next = list.firstElementChild;
  for (const row of rows) {
    while (next && !wanted.has(next)) next = next.nextElementSibling;
    if (row === next) next = next.nextElementSibling;
    else list.insertBefore(row, next);
  }
}

filter.addEventListener("input", () => schedule(typingDelay));
filter.form.addEventListener("submit", (event) => {
  event.preventDefault();
  schedule(0);
});
pause.addEventListener("click", () => {
  paused = !paused;
  pause.textContent = paused ? "Resume" : "Pause";
  schedule(0);
});
document.addEventListener("visibilitychange", () => schedule(0));
pause.hidden = false;
schedule(interval);

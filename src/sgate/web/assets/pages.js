// The pages work without this. It keeps them fresh by asking the server for the same HTML again.

const MOST_LINES = 5000;
const ENOUGH_MATCHES = 200;
const PAST_ANY_LOG = 1e14; // a line from which to ask for a log's heading alone
const PATIENCE_S = 12; // the server itself may wait 10 s for a cluster
const GIVE_UP_S = 40;
const PROBE_S = 10;
const NO_ANSWER = "The server does not answer.";
const log = document.getElementById("log");
const lost = document.getElementById("lost");
let answeredAt = new Date();

const lineNumber = (row) => Number(row.id.slice(1));
const stateOf = (page) => page.getElementById("log").dataset;

/** Waits, but only until the network comes or goes, or the tab is shown again. A hidden tab waits on. */
async function pause(seconds) {
  do {
    const waiting = new AbortController();
    await new Promise((resolve) => {
      setTimeout(resolve, seconds * 1000);
      for (const event of ["online", "offline", "visibilitychange"]) addEventListener(event, resolve, { signal: waiting.signal });
    });
    waiting.abort();
  } while (document.hidden);
}

/** Shows why the page is not up to date, or with no reason, that it is again. */
function sayLost(reason) {
  if (!reason) answeredAt = new Date();
  const text = reason ? `${reason} This page may be out of date, and has been trying since ${answeredAt.toLocaleTimeString()}.` : "";
  if (lost.textContent !== text) lost.textContent = text;
  lost.hidden = !reason;
}

function whyUnusable(status, page) {
  if (status === 401 || status === 403) return "The server no longer lets this browser in. Reload to sign in.";
  const ownWords = page.querySelector("main .empty strong")?.textContent;
  return ownWords ?? (status < 400 ? "Something else answers in the server's place." : `The server answers with status ${status}.`);
}

/** The page at this address if it passes the check. Else null, and the reader is told why. */
async function load(address, isUsable) {
  const request = new AbortController();
  const timers = [setTimeout(sayLost, PATIENCE_S * 1000, NO_ANSWER), setTimeout(() => request.abort(), GIVE_UP_S * 1000)];
  try {
    const answer = await fetch(address, { signal: request.signal });
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    sayLost(isUsable(page) ? null : whyUnusable(answer.status, page));
    return isUsable(page) ? page : null;
  } catch {
    sayLost(NO_ANSWER);
    return null;
  } finally {
    timers.forEach((each) => clearTimeout(each));
  }
}

const loadLog = (address) => load(address, (page) => page.getElementById("log"));

/** For a page that no longer changes: only asks whether the server is there. */
async function probe() {
  for (;;) {
    await pause(PROBE_S);
    await load(lost.dataset.probe, (page) => page.body.textContent.trim() === "ok");
  }
}

/** Takes an element from a newer page, and keeps the reader's place in it. */
function swap(id, page) {
  const [old, fresh] = [document, page].map((each) => each.getElementById(id));
  const places = (root, selector) => [...root.querySelectorAll(selector)];
  const scrolled = places(old, ".scroll").map((each) => each.scrollLeft);
  const opened = places(old, "details").map((each) => each.open);
  const focused = places(old, "a, summary").indexOf(document.activeElement);
  const address = document.activeElement.href;
  old.replaceWith(fresh);
  places(fresh, ".scroll").forEach((each, index) => (each.scrollLeft = scrolled[index] ?? 0));
  places(fresh, "details").forEach((each, index) => (each.open = opened[index] ?? each.open));
  if (focused >= 0) {
    const stops = places(fresh, "a, summary");
    const same = stops[focused]?.href === address ? stops[focused] : stops.find((each) => each.href === address);
    same?.focus({ preventScroll: true });
  }
}

/** Keeps an element fresh for as long as the server gives it a `data-refresh`. */
async function refresh(id, address) {
  let seconds;
  while ((seconds = Number(document.getElementById(id)?.dataset.refresh))) {
    await pause(seconds);
    const page = await load(address ?? location.href, (page) => page.getElementById(id));
    if (page && getSelection().isCollapsed) {
      swap(id, page);
      document.title = page.title;
    }
  }
}

function append(page) {
  const rows = [...page.getElementById("log").children];
  rows.forEach((row) => row.firstChild.removeAttribute("autofocus"));
  log.append(...rows);
}

function isInView(row) {
  const box = row?.getBoundingClientRect();
  return box && box.bottom > 0 && box.top < innerHeight;
}

/** Whether the reader watches the log's end, and neither a linked line nor a selection. */
function watchesEnd() {
  const linked = [log.querySelector(":target"), document.getElementById(`L${log.dataset.linked}`)];
  const atEnd = innerHeight + scrollY > document.documentElement.scrollHeight - 200;
  return atEnd && !linked.some(isInView) && getSelection().isCollapsed;
}

async function follow() {
  for (let live = true; live; ) {
    await pause(1);
    const next = log.lastElementChild ? lineNumber(log.lastElementChild) + 1 : Number(log.dataset.linked) || 1;
    const isFull = !watchesEnd() && log.children.length > MOST_LINES;
    let page = await loadLog(`?from=${isFull ? PAST_ANY_LOG : next}`);
    if (isFull) {
      if (page) swap("about", page);
      continue;
    }
    const isBehind = page?.querySelector("#later [rel=next]");
    const skips = isBehind && watchesEnd() && stateOf(page).total - next > 1000;
    if (skips) page = await loadLog("?end=1");
    if (!page) continue;
    const stays = watchesEnd();
    if (skips && page.querySelector(".line")) log.replaceChildren();
    append(page);
    while (stays && log.children.length > MOST_LINES) log.firstElementChild.remove();
    linkEarlier();
    swap("about", page);
    live = "follow" in stateOf(page) || Boolean(isBehind && !skips);
    if (!isBehind || skips) swap("later", page);
    if (stays) scrollTo(0, document.documentElement.scrollHeight);
  }
}

/** For a log or a line that is not there yet, or whose cluster is silent. */
async function awaitLog() {
  for (let live = true; live; ) {
    await pause(1);
    const page = await loadLog(location.href);
    if (!page) continue;
    if (!("absent" in stateOf(page))) {
      history.scrollRestoration = "manual"; // for `showAwaitedLine`
      return location.reload();
    }
    swap("about", page);
    swap("later", page);
    live = "follow" in stateOf(page);
  }
}

/** A reload keeps the reader's place at the top, and does not reliably go to the fragment instead. */
function showAwaitedLine() {
  if (history.scrollRestoration !== "manual") return;
  (log.querySelector("[autofocus]") ?? log.firstElementChild)?.scrollIntoView({ block: "center" });
  addEventListener("pagehide", () => "absent" in log.dataset || (history.scrollRestoration = "auto"));
}

function linkEarlier() {
  const first = log.firstElementChild ? lineNumber(log.firstElementChild) : 1;
  const earlier = document.getElementById("earlier");
  earlier.hidden = first === 1;
  earlier.firstElementChild.href = `?line=${first - 1}#L${first - 1}`;
}

/** The server searches a long log a part at a time. */
async function searchOn() {
  const nextPart = () => document.querySelector("#later [rel=next]")?.href;
  for (let next = nextPart(); next && log.children.length < ENOUGH_MATCHES; ) {
    const page = await loadLog(next);
    if (page) {
      append(page);
      swap("later", page);
    }
    if (!page || "follow" in stateOf(page)) await pause(2);
    else next = nextPart();
  }
  const status = document.querySelector("#later [role=status]");
  if (status && !log.children.length) status.textContent = status.textContent.replace("No more lines hold", "No line holds");
}

/** The server cannot know of a line that only the fragment names. */
function reachLine() {
  const line = /^#L([1-9]\d{0,14})$/.exec(location.hash)?.[1];
  if (line && !document.getElementById(`L${line}`) && new URLSearchParams(location.search).get("line") !== line) {
    location.replace(`?line=${line}#L${line}`);
  }
}

function linkWithoutLoading(event) {
  const link = event.target.closest(".line > a");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    history.replaceState(null, "", link.search);
    location.replace(link.hash);
    link.focus();
  }
}

function onKey(event) {
  if (event.target.closest("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/" && document.querySelector("input[type=search]")) {
    event.preventDefault();
    document.querySelector("input[type=search]").focus();
  } else if (log && (event.key === "j" || event.key === "k")) {
    const row = event.target.closest(".line");
    const beside = event.key === "j" ? row?.nextElementSibling : row?.previousElementSibling;
    (row ? beside : (log.querySelector(":target") ?? log.firstElementChild))?.firstChild.focus();
  }
}

async function keepLogFresh() {
  if ("absent" in log.dataset) {
    if ("follow" in log.dataset) await awaitLog();
  } else if ("search" in log.dataset) await searchOn();
  else if ("follow" in log.dataset) await follow();
  await refresh("about", `?from=${PAST_ANY_LOG}`);
}

addEventListener("keydown", onKey);
if (log) {
  addEventListener("hashchange", reachLine);
  reachLine();
  showAwaitedLine();
  if (!("search" in log.dataset)) log.addEventListener("click", linkWithoutLoading);
}
(log ? keepLogFresh() : refresh("live")).then(probe);

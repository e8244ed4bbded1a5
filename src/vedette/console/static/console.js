// Keys, changes and staying current. Only pages that the server escaped are ever parsed as HTML.
const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const { root } = document.body.dataset;
const POLL_MS = 2000, TOAST_MS = 10000;
localStorage.setItem("root", root);

// Talking to the server

async function request(url, method = "GET", body = undefined) {
  const headers = body ? { "Content-Type": "application/json" } : {};
  const response = await fetch(url, { method, headers, body: body && JSON.stringify(body) }).catch(() => {
    throw new Error("The console does not answer. Is `vedette serve` still running?");
  });
  if (response.ok) return response;
  if (response.status === 401) throw new Error("The console was started anew. Open the link that it printed.");
  const text = await response.text();
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const reason = isJson ? JSON.parse(text).detail : one("main [role=alert]", parsed(text))?.textContent;
  throw new Error(reason ? reason[0].toUpperCase() + reason.slice(1) : `The console failed (${response.status}).`);
}

const parsed = (html) => new DOMParser().parseFromString(html, "text/html");

let toastTimer;
function tell(words, undo) {
  const toast = one("#toast"), button = one("#undo");
  toast.firstElementChild.textContent = words;
  toast.hidden = false;
  button.hidden = !undo;
  button.onclick = () => {
    button.hidden = true;
    change(undo);
  };
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.hidden = true), TOAST_MS);
}

// Changes go out one at a time, so that quick keys keep their order.
let changes = Promise.resolve(), waiting = 0;
function change(work) {
  waiting += 1;
  changes = changes.then(work).finally(() => (waiting -= 1)).then(() => waiting || refresh())
    .catch((error) => tell(error.message));
}

// Staying current. Fields lie outside the live regions, so nothing that is typed is replaced.

const served = new Map(all("[data-live]").map((region) => [region.id, region.outerHTML]));
let revision = document.body.dataset.revision, refreshes = 0;

async function refresh() {
  const turn = ++refreshes;
  const page = parsed(await (await request(location.href)).text());
  if (turn !== refreshes || waiting) return;
  const focused = document.activeElement.id, chosen = selected()?.id, marked = getSelection();
  let isWhole = true;
  for (const region of all("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (!fresh || fresh.outerHTML === served.get(region.id)) continue;
    if (!marked.isCollapsed && region.contains(marked.anchorNode) && region.id === "story") {
      isWhole = false; // text is being copied from it
      continue;
    }
    served.set(region.id, fresh.outerHTML);
    for (const old of all("details[id]", region)) page.getElementById(old.id)?.toggleAttribute("open", old.open);
    region.replaceWith(fresh);
    watch(fresh);
  }
  if (isWhole) revision = page.body.dataset.revision;
  document.getElementById(chosen)?.classList.add("selected");
  if (document.activeElement === document.body) document.getElementById(focused)?.focus({ preventScroll: true });
  rememberQueue();
}

async function poll() {
  const link = one("#link");
  try {
    if (!document.hidden && (await (await request(`${root}api/revision`)).json()).revision !== revision) {
      if (served.size) await refresh();
      else one("#stale")?.removeAttribute("hidden");
    }
    Object.assign(link, { className: "key good", textContent: "Live", title: "" });
  } catch (error) {
    Object.assign(link, { className: "key high", textContent: "Not updating", title: error.message });
  }
  setTimeout(poll, POLL_MS);
}

// A proof is fetched as it comes near the screen.
const nearing = new IntersectionObserver(async (entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    nearing.unobserve(target);
    try {
      target.replaceChildren(...parsed(await (await request(target.dataset.load)).text()).body.childNodes);
    } catch (error) {
      target.textContent = error.message;
    }
    target.classList.remove("awaited");
  }
}, { rootMargin: "600px" });
const watch = (within) => all("[data-load]", within).forEach((each) => nearing.observe(each));

// The queue

const rows = () => all(".queue > li");
const selected = () => one(".queue > .selected");

function select(row) {
  selected()?.classList.remove("selected");
  row?.classList.add("selected");
  row?.querySelector("a").focus({ preventScroll: true });
  row?.scrollIntoView({ block: "nearest" });
}

function move(step) {
  const at = rows().indexOf(selected()), row = rows()[at < 0 ? 0 : at + step];
  if (row) select(row);
  else one(`a[rel=${step > 0 ? "next" : "prev"}]`)?.click();
}

function rememberQueue() {
  if (!one("#queue")) return;
  sessionStorage.setItem("queue", JSON.stringify({ query: location.search, ids: rows().map((row) => row.dataset.id) }));
}

function placeInQueue() {
  const { query, ids } = JSON.parse(sessionStorage.getItem("queue") ?? '{"ids": []}');
  const at = ids.indexOf(one("#heading").dataset.id);
  if (at < 0) return;
  sessionStorage.setItem("left", ids.slice(at).join(" "));
  one("#back").href = root + query;
  one("#place").textContent = `${at + 1} of ${ids.length} on its page`;
  for (const [link, id] of [[one("#previous"), ids[at - 1]], [one("#next"), ids[at + 1]]]) {
    if (id) Object.assign(link, { hidden: false, href: `${root}incidents/${encodeURIComponent(id)}` });
  }
}

function mark(holder, asked) {
  const { api, title, severity, seen, verdict: before } = holder.dataset;
  const shown = { seen: seen.split(" "), seen_severity: severity };
  const verdict = asked === before ? null : asked;
  const give = async (verdict) => (await request(`${api}/verdict`, "PUT", { verdict, ...shown })).json();
  if (holder === selected()) select(holder.nextElementSibling);
  change(async () => {
    await give(verdict);
    tell(`${verdict ? `Marked ${verdict}` : "Open again"}: ${title}`, async () => {
      await give(before || null);
      tell(`Undone: ${title}`);
    });
  });
}

// Forms and buttons

function submit(form) {
  const { posts, done, undoneAt } = form.dataset, alert = one(":scope > [role=alert]", form);
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const body = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  change(async () => {
    try {
      const older = undoneAt ? (await (await request(undoneAt)).json()).map(({ id }) => id) : [];
      const made = await (await request(posts, "POST", body)).json();
      for (const field of all("[name]", form)) {
        if (field.value !== body[field.name]) continue; // typing went on meanwhile
        field.value = "";
        field.dispatchEvent(new Event("input"));
        field.blur();
      }
      form.closest("dialog")?.close();
      alert?.setAttribute("hidden", "");
      tell(done, undoneAt && (async () => {
        for (const { id } of made) if (!older.includes(id)) await request(`${undoneAt}/${id}`, "DELETE");
        tell("Undone.");
      }));
    } catch (error) {
      if (!alert) throw error;
      Object.assign(alert, { hidden: false, textContent: error.message });
    } finally {
      form.ariaBusy = null;
    }
  });
}

async function download(link) {
  tell("Preparing the download…");
  const response = await request(link.href);
  const name = response.headers.get("Content-Disposition").split('"')[1];
  const file = URL.createObjectURL(new Blob([await response.blob()], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href: file, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(file), 60000);
  tell([`Downloaded ${name}.`, ...JSON.parse(response.headers.get("Vedette-Notes") ?? "[]")].join(" "));
}

document.addEventListener("submit", (event) => {
  if (!event.target.dataset.posts) return;
  event.preventDefault();
  submit(event.target);
});

document.addEventListener("change", ({ target }) => "submits" in target.dataset && target.form.requestSubmit());

document.addEventListener("click", (event) => {
  const control = event.target.closest("button, a"), data = control?.dataset ?? {};
  if (data.mark && event.detail > 1) return; // by then the next incident lies under the pointer
  if (data.mark) mark(control.closest("[data-api]"), data.mark);
  else if (data.opens) document.getElementById(data.opens).showModal();
  else if ("closes" in data) control.closest("dialog").close();
  else if (data.removes) confirm(data.asks) && change(() => request(data.removes, "DELETE"));
  else if ("downloads" in data) {
    event.preventDefault();
    download(control).catch((error) => tell(error.message));
  } else if (!control && event.target.closest(".queue > li") && getSelection().isCollapsed) {
    select(event.target.closest("li"));
  }
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event, isHeld = event.ctrlKey || event.metaKey;
  if (target.matches("input, textarea, select")) {
    if (key === "Enter" && isHeld) target.form.requestSubmit();
    if (key === "Escape" && !target.closest("dialog")) target.blur();
    return;
  }
  if (isHeld || event.altKey || one("dialog[open]")) return;
  const subject = one("#heading") ?? selected(), verdict = { r: "real", f: "false" }[key];
  const control = all("[data-key]").find((each) => each.dataset.key === key && !each.hidden);
  if (verdict && subject) event.repeat || mark(subject, verdict);
  else if (control) control.matches("input, textarea") ? control.focus() : control.click();
  else if ((key === "j" || key === "k") && rows().length) move(key === "j" ? 1 : -1);
  else if (key === "/") location.assign(`${root}search`);
  else if (key === "q") location.assign(root);
  else return;
  event.preventDefault();
});

// A note that is half written outlasts a reload, or a look at another page.
for (const field of all("[data-draft]")) {
  const name = `draft ${field.dataset.draft}`;
  field.value = sessionStorage.getItem(name) ?? "";
  field.addEventListener("input", () => sessionStorage.setItem(name, field.value));
}

watch(document);
if (one("#heading")) placeInQueue();
if (one("#queue")) {
  const left = sessionStorage.getItem("left")?.split(" ") ?? [];
  sessionStorage.removeItem("left");
  select(left.map((id) => document.getElementById(`row-${id}`)).find(Boolean));
  rememberQueue();
}
if (revision) setTimeout(poll, POLL_MS);

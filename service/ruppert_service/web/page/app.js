// The page's four views. Whatever a user wrote enters the document only as text.

import { Refusal, download, json, objectUrl, request, session } from "./service.js";

const ENDED = ["done", "failed", "cancelled"];
const POLL_MS = 700, REPORT_MS = 5000, MOST_JOBS = 200;
const main = document.querySelector("main");

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const copyOf = (template) => document.getElementById(template).content.cloneNode(true);

// A view's root leaves the document when the user moves on, which stops its polling.
function open(template) {
  const root = element("div", {}, copyOf(template));
  main.replaceChildren(root);
  root.find = (name) => root.querySelector(`[data-part="${name}"]`);
  return root;
}

function say(node, text) {
  node.textContent = text ?? "";
  node.hidden = !text;
}

const announce = (text) => say(document.getElementById("alert"), text);

function complain(error) {
  if (error.status === 401) {
    session.end();
    signInView();
  }
  announce(error instanceof Refusal ? error.message : "The service does not answer.");
}

// An event handler that runs once at a time, and reports what goes wrong.
const action = (work) => async (event) => {
  event.preventDefault();
  const button = event.submitter ?? event.currentTarget;
  button.disabled = true;
  announce();
  await work(event).catch(complain);
  button.disabled = false;
};

// Calls `refresh` until it gives true. It rides out a restart of the service.
async function poll(root, refresh) {
  for (let failed = false; root.isConnected; await new Promise((go) => setTimeout(go, POLL_MS))) {
    try {
      const isOver = !document.hidden && (await refresh());
      if (failed) announce();
      failed = false;
      if (isOver) return;
    } catch (error) {
      failed = true;
      if (root.isConnected) complain(error);
      if (error.status === 404) return;
    }
  }
}

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function duration(seconds) {
  const units = [[86400, "day"], [3600, "hour"], [60, "minute"]];
  const [length, unit] = units.find(([length]) => seconds >= 2 * length) ?? [1, "second"];
  return counted(Math.round(seconds / length), unit);
}

function showStatus(node, job) {
  if (!node.children.length) node.append(copyOf("status"));
  const [name, state, bar, about] = node.children;
  name.href = `#/jobs/${job.id}`;
  if (name.textContent !== job.name) name.textContent = job.name;
  state.textContent = state.dataset.state = job.state;
  bar.value = job.progress;
  about.textContent = [
    `${Math.floor(100 * job.progress)}%`,
    job.message ?? (job.seconds_left === null ? "" : `${duration(job.seconds_left)} left`),
    counted(job.replications, "replication"),
    new Date(job.created).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
    job.id,
  ].filter(Boolean).join(" · ");
}

function signInView() {
  document.querySelector("nav").hidden = true;
  open("sign-in").querySelector("form").onsubmit = action(async ({ target }) => {
    const token = target.token.value.trim();
    await request("workers", { token });
    session.begin(token);
    route();
  });
}

function jobsView() {
  const root = open("jobs"), list = root.querySelector(".jobs"), items = new Map();
  poll(root, async () => {
    const [jobs, workers] = await Promise.all([json("jobs"), json("workers")]);
    const rows = jobs.slice(0, MOST_JOBS).map((job) => {
      if (!items.has(job.id)) items.set(job.id, element("li", { className: "status" }));
      showStatus(items.get(job.id), job);
      return items.get(job.id);
    });
    // Moving a row would swallow a click on it.
    if (rows.length !== list.children.length || rows.some((row, k) => row !== list.children[k])) {
      list.replaceChildren(...rows);
    }
    root.find("empty").hidden = jobs.length > 0;
    const older = jobs.length - rows.length;
    say(root.find("more"), older ? `And ${counted(older, "older job")}.` : "");
    const lines = workers.map(({ address, threads, busy, refusal }) =>
      `${address.startsWith("inproc") ? "Inside the service" : address}: ` +
      (refusal ?? `${busy} of ${counted(threads, "thread")} busy`));
    if (!lines.length) lines.push("None is attached, so jobs wait.");
    root.find("workers").replaceChildren(...lines.map((line) => element("li", {}, line)));
  });
}

function tableOf({ caption, headers, rows, is_text: isText, omitted }) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell, k) =>
    element(tag, { className: isText[k] ? "words" : "" }, cell)));
  const table = element("table", {},
    element("thead", {}, row("th", headers)),
    element("tbody", {}, ...rows.map((cells) => row("td", cells))));
  return element("div", {},
    element("h2", {}, caption),
    element("div", { className: "scrolls", tabIndex: 0 }, table),
    element("p", { className: "muted" }, omitted ? `And ${counted(omitted, "more row")}.` : ""));
}

async function addFigure(home, path, name) {
  const address = (suffix) => `${path}/figures/${encodeURIComponent(name)}.${suffix}`;
  const buttons = ["pdf", "svg", "png"].map((suffix) => element("button", {
    className: "quiet",
    onclick: action(() => download(address(suffix), `${name}.${suffix}`)),
  }, suffix.toUpperCase()));
  const image = element("img", { alt: name });
  home.append(element("figure", {}, image, element("figcaption", { className: "row" }, name, ...buttons)));
  image.src = await objectUrl(address("png"));
  await image.decode();
  image.width = image.naturalWidth * 0.65;
}

function jobView(id) {
  const root = open("job"), path = `jobs/${id}`, downloads = root.querySelectorAll("[data-download]");
  for (const button of downloads) {
    const file = button.dataset.download;
    const name = `ruppert-${id}-${file === "theory" ? "theory.json" : file.split("/").pop()}`;
    button.onclick = action(() => download(`${path}/${file}`, name));
  }
  root.find("cancel").onclick = action(() => request(`${path}/cancel`, { method: "POST" }));
  root.find("delete").onclick = action(async () => {
    if (!confirm("Delete this job and its result?")) return;
    await request(path, { method: "DELETE" });
    location.hash = "#/";
  });
  root.querySelector("form").onsubmit = action(async ({ target }) => {
    const replications = target.replications.value.trim() || undefined;
    const horizons = target.horizons.value.match(/[^\s,]+(,\d{3}\b)*/g) ?? undefined;
    const body = JSON.stringify({ replications, horizons });
    const headers = { "Content-Type": "application/json" };
    location.hash = `#/jobs/${(await json(`${path}/extend`, { method: "POST", body, headers })).id}`;
  });

  let reported = -Infinity;
  poll(root, async () => {
    const job = await json(path), isDone = job.state === "done", isOver = ENDED.includes(job.state);
    root.querySelector("h1").textContent = job.name;
    showStatus(root.find("status"), job);
    say(root.find("error"), job.error);
    root.find("cancel").hidden = isOver;
    for (const button of downloads) button.hidden &&= !isDone;
    root.find("spec").textContent ||= await (await request(`${path}/spec`)).text();
    if (!isOver && performance.now() - reported < REPORT_MS) return false;
    const report = await json(`${path}/report`);
    reported = performance.now();
    const remarks = report.remarks.map((line) => element("p", { className: "remark" }, line));
    root.find("report").replaceChildren(...remarks, ...report.tables.map(tableOf));
    if (isDone) {
      const show = (name) => addFigure(root.find("figures"), path, name);
      for (const name of report.figures) show(name).catch(complain);
      root.find("other-figures").append(...report.other_figures.map((name) => element("button", {
        className: "quiet",
        onclick: action(({ target }) => show(name).then(() => target.remove())),
      }, `Draw ${name}`)));
    }
    return isOver;
  });
}

async function newView() {
  const root = open("new"), form = root.querySelector("form"), gutter = root.querySelector("ol");
  const examples = await json("examples");

  function number(faulty) {
    const lines = form.spec.value.split("\n");
    form.spec.rows = lines.length + 1;
    gutter.replaceChildren(...lines.map((_, k) =>
      element("li", { className: k + 1 === faulty ? "faulty" : "" }, k + 1)));
    sessionStorage.setItem("ruppert-draft", form.spec.value);
    return lines;
  }

  const draft = sessionStorage.getItem("ruppert-draft");
  if (draft) form.example.append(element("option", { value: "" }, "your draft"));
  form.example.append(...Object.keys(examples).map((name) => element("option", {}, name)));
  form.spec.oninput = () => number();
  form.example.onchange = () => {
    form.spec.value = examples[form.example.value] ?? draft;
    say(root.find("fault"));
    number();
  };
  form.example.onchange();

  form.onsubmit = action(async ({ submitter }) => {
    for (const part of ["fault", "explanation"]) say(root.find(part));
    number();
    try {
      const answer = await json(submitter.value, { method: "POST", body: form.spec.value });
      if (answer.id) location.hash = `#/jobs/${answer.id}`;
      else say(root.find("explanation"),
        `Roughly ${duration(answer.cost.core_seconds)} of one core.\n\n${answer.recursion}`);
    } catch (error) {
      if (error.status !== 422) throw error;
      say(root.find("fault"), (error.line ? `Line ${error.line}. ` : "") + error.message);
      const lines = number(error.line);
      if (error.line) {
        const start = lines.slice(0, error.line - 1).reduce((sum, line) => sum + line.length + 1, 0);
        form.spec.focus({ preventScroll: true });
        form.spec.setSelectionRange(start, start + (lines[error.line - 1] ?? "").length);
      }
      root.find("fault").scrollIntoView({ block: "nearest" });
    }
  });
}

async function route() {
  announce();
  const [, code] = location.hash.match(/^#code=([\w-]+)/) ?? [];
  if (code) {
    history.replaceState(null, "", "#/");
    try {
      session.begin((await json("sign-in", { method: "POST", token: code })).token);
    } catch (error) {
      if (!session.token) complain(error);
    }
  }
  if (!session.token) return signInView();
  document.querySelector("nav").hidden = false;
  const [, id] = location.hash.match(/^#\/jobs\/(\w+)$/) ?? [];
  if (id) jobView(id);
  else if (location.hash === "#/new") newView().catch(complain);
  else jobsView();
}

document.getElementById("sign-out").onclick = () => {
  session.end();
  route();
};
addEventListener("hashchange", route);
route();

// Polls minion/v1/status and draws it. All that comes from the cluster goes in as text nodes.
"use strict";

const REFRESH_MS = 3000;
const PAGE_SIZE = 50;
const SVG = "http://www.w3.org/2000/svg";

const from = {agents: 0, pods: 0, pending: 0};
const drawn = new Map();
let token = "";  // Never stored, so it is gone when the page closes.
let latestRequest = 0;
let timer;

const byId = id => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function link(url, text) {
  return /^https?:\/\//.test(url) ? Object.assign(element("a", "", text), {href: url}) : "";
}

// Redrawing what has not changed would take away the reader's selection and focus.
function fill(parent, data, draw) {
  const key = JSON.stringify(data);
  if (drawn.get(parent) === key) return;
  drawn.set(parent, key);
  parent.replaceChildren(...draw());
}

const count = number => number.toLocaleString("en");
const rounded = number => number.toLocaleString("en", {maximumSignificantDigits: 3});
const cores = millicpu => (millicpu / 1000).toLocaleString("en", {maximumFractionDigits: 2});

function memory(bytes) {
  const power = Math.min(4, Math.max(2, Math.floor(Math.log2(bytes || 1) / 10)));
  return `${rounded(bytes / 1024 ** power)} ${["MiB", "GiB", "TiB"][power - 2]}`;
}

function age(seconds) {
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

function bar({used, allocated, offered}, format) {
  const part = (className, amount) => {
    const made = element("span", className);
    made.style.width = `${100 * amount / (offered || 1)}%`;
    return made;
  };
  const whole = element("span", "bar free", part("ours", used), part("others", allocated - used));
  whole.title = `Other frameworks use ${format(allocated - used)}`;
  return element("span", "", whole, `${format(used)} of ${format(offered)}`);
}

const podName = pod => element("span", "", element("span", "faint", `${pod.namespace}/`), pod.name);
const withReason = (text, reason, className) =>
    element("span", reason ? className : "", text, element("div", "faint", reason));

const held = (amounts, format) => withReason(
    format(amounts.held), amounts.wanted ? `waits for ${format(amounts.wanted)} more` : "", "warning");
const memoryCells = ({memoryBytes: bytes}) =>
    [memory(bytes.requested), "used" in bytes ? memory(bytes.used) : "", held(bytes, memory)];
const row = cells => element("tr", "", ...cells.map(cell => element("td", "", cell)));

function upgradeCell({executor, outdated, upgrade}) {
  if (!outdated) return element("span", "faint", executor ? "current" : "none");
  if (upgrade?.failure) return withReason("upgrade failed", upgrade.failure, "bad");
  if (upgrade?.progress) return withReason("upgrading", upgrade.progress, "warning");
  return element("span", "", element("strong", "warning", "outdated"),
                 element("div", "faint", upgrade ? `to be upgraded ${upgrade.method}` : ""));
}

const CELLS = {
  pending: pod => [podName(pod), age(pod.waitingSeconds), pod.reason],
  agents: agent => [
    agent.hostname,
    withReason(agent.state, agent.reason, agent.state === "excluded" ? "faint" : "bad"),
    count(agent.pods), bar(agent.millicpu, cores), bar(agent.memoryBytes, memory),
    withReason(agent.version, agent.revision, ""), upgradeCell(agent)],
  pods: pod => [
    podName(pod), withReason(pod.phase, pod.ready ? "" : pod.reason, "warning"), pod.node,
    held(pod.resources.millicpu, cores), ...memoryCells(pod.resources),
    element("span", "id", pod.task), link(pod.sandbox, "sandbox")],
};

function drawList(name, {matching, from: first, items}) {
  if (items.length === 0 && first > 0) return turnPage(name, 0);
  const button = (text, to, enabled) => Object.assign(
      element("button", "", text), {disabled: !enabled, onclick: () => turnPage(name, to)});
  const last = first + items.length;
  fill(byId(name).querySelector("nav"), [first, last, matching], () => matching <= PAGE_SIZE
      ? [matching ? count(matching) : "none"]
      : [`${count(first + 1)} to ${count(last)} of ${count(matching)}`,
         button("Previous", Math.max(0, first - PAGE_SIZE), first > 0),
         button("Next", last, last < matching)]);
  fill(byId(name).querySelector("tbody"), items, () => items.map(CELLS[name]).map(row));
}

function drawAboveRequests(pods) {
  byId("above").hidden = pods.length === 0;
  fill(byId("above").querySelector("tbody"), pods,
       () => pods.map(pod => row([podName(pod), pod.node, ...memoryCells(pod.resources)])));
}

// `series` maps a class to one value for each step. Later ones are drawn in front.
function drawPlot(svg, minutes, series) {
  const [left, right, top, bottom] = [44, 596, 10, 110];
  const highest = Math.max(...Object.values(series).flat()) || 1;
  const unit = 10 ** Math.floor(Math.log10(highest));
  const ceiling = unit * [1, 2, 5, 10].find(factor => unit * factor >= highest);
  const y = value => bottom - (bottom - top) * value / ceiling;
  const label = (x, at, anchor, text) => shape("text", {x, y: at, "text-anchor": anchor}, text);
  fill(svg, series, () => [
    ...[0, ceiling / 2, ceiling].flatMap(value => [
      shape("line", {x1: left, x2: right, y1: y(value), y2: y(value)}),
      label(left - 6, y(value) + 4, "end", rounded(value))]),
    label(left, 126, "start", `${minutes} min ago`), label(right, 126, "end", "now"),
    ...Object.entries(series).flatMap(([className, values]) => values.flatMap((value, step) => {
      const width = (right - left) / values.length;
      const box = {x: left + step * width, width, y: y(value), height: bottom - y(value)};
      return value ? [shape("rect", {class: className, ...box}, shape("title", {}, rounded(value)))]
                   : [];
    }))]);
}

function drawHistory({stepSeconds, steps}) {
  const minutes = stepSeconds * steps.length / 60;
  drawPlot(byId("rate"), minutes, {ours: steps.map(step => step.bound / stepSeconds)});
  drawPlot(byId("latency"), minutes, {others: steps.map(step => step.longestSeconds ?? 0),
                                      ours: steps.map(step => step.meanSeconds ?? 0)});
}

function tiles(totals) {
  const tile = (name, value, note, className = "") => element(
      "div", "", element("span", "faint", name), element("strong", className, value),
      element("span", "faint", note));
  const share = (name, {allocated, offered}, format) => tile(
      name, `${Math.round(100 * allocated / (offered || 1))}%`,
      `${format(allocated)} of ${format(offered)}`);
  return [
    tile("Agents", count(totals.agents),
         `${count(totals.agentsByState.open)} open, ${count(totals.unreachable)} unreachable`),
    tile("Outdated", count(totals.outdated),
         `${count(totals.upgrades.upgrading)} upgrading, ${count(totals.upgrades.failed)} failed`,
         totals.outdated ? "warning" : ""),
    tile("Tasks", count(totals.tasks), "one for each pod"),
    tile("Extensions", memory(totals.extensions.memoryBytes),
         `in ${count(totals.extensions.tasks)} tasks, ${count(totals.extensions.waiting)} waiting`,
         totals.extensions.waiting ? "warning" : ""),
    tile("Pending", count(totals.pending), "pods without a task", totals.pending ? "warning" : ""),
    share("CPU allocated", totals.millicpu, cores),
    share("Memory allocated", totals.memoryBytes, memory)];
}

function facts(status) {
  const leader = status.leading ? `${status.leader} (this replica)`
      : status.leader ? link(`${location.protocol}//${status.leader}/`, status.leader) : "none";
  return [
    ["Leader", leader], ["Mesos master", status.master && link(status.master, status.master)],
    ["Framework", status.framework], ["Executor", status.executor], ["Version", status.version],
  ].filter(([, value]) => value).map(
      ([name, value]) => element("div", "", element("dt", "", name), element("dd", "", value)));
}

function drawProblems(problems) {
  fill(byId("problems"), problems, () => problems.map(problem => element("li", "", problem)));
}

function draw(status) {
  byId("name").textContent = status.schedulerName;
  byId("login").hidden = status.access === "full" || !status.leading;
  byId("plots").hidden = !status.history;
  byId("lists").hidden = !status.agents;
  drawProblems(status.problems);
  fill(byId("facts"), [status.leading, status.leader, status.master, status.framework,
                       status.executor], () => facts(status));
  fill(byId("tiles"), status.totals ?? null, () => status.totals ? tiles(status.totals) : []);
  if (status.history) drawHistory(status.history);
  if (status.agents) drawAboveRequests(status.aboveRequests);
  if (status.agents) for (const name of Object.keys(from)) drawList(name, status[name]);
}

async function fetchStatus() {
  const query = new URLSearchParams({
    filter: byId("filter").value, limit: PAGE_SIZE,
    agentsFrom: from.agents, podsFrom: from.pods, pendingFrom: from.pending});
  try {
    const reply = await fetch(`minion/v1/status?${query}`, {
      headers: token ? {Authorization: `Bearer ${token}`} : {}, signal: AbortSignal.timeout(15000)});
    return reply.ok ? {status: await reply.json()} : {code: reply.status, error: await reply.text()};
  } catch (error) {
    return {error: `The scheduler does not answer: ${error.message}`};
  }
}

async function refresh() {
  clearTimeout(timer);
  const request = ++latestRequest;
  const {status, code, error} = await fetchStatus();
  if (request !== latestRequest) return;
  const refused = code === 401 || code === 403;
  if (!document.hidden) timer = setTimeout(refresh, REFRESH_MS);
  document.body.classList.toggle("stale", !status);
  byId("logout").hidden = !token;
  if (status) {
    byId("freshness").textContent = `as of ${new Date(status.time).toLocaleTimeString()}`;
    return draw(status);
  }
  drawProblems(code === 401 && !token ? [] : [error]);
  if (refused) byId("lists").hidden = true;
  if (refused) byId("login").hidden = false;
}

function turnPage(name, first) {
  from[name] = first;
  refresh();
}

function setToken(value) {
  token = value.trim();
  byId("token").value = "";
  refresh();
}

const secure = location.protocol === "https:";
byId("login-form").hidden = !secure;
byId("login-insecure").hidden = secure;
byId("secure-link").href = location.href.replace(/^http:/, "https:");
byId("login-form").onsubmit = event => {
  event.preventDefault();
  setToken(byId("token").value);
};
byId("logout").onclick = () => setToken("");
byId("filter").oninput = () => {
  for (const name of Object.keys(from)) from[name] = 0;
  clearTimeout(timer);
  timer = setTimeout(refresh, 150);
};
document.addEventListener("visibilitychange", refresh);
refresh();

// Evaluations, audits and the history of the profiles.

import { get, link, path, post, replay, result, within } from "./api.js";
import { action, card, count, empty, fill, h, select, show, table, words } from "./dom.js";

const RUNS = { sparse: "Keyword", dense: "Meaning", fused: "Fused", reranked: "Reranked" };
const SHOWN = 30;
// The latest results, so that they are still there after a visit to the playground.
const latest = new Map();

export async function quality(collection) {
  const [{ sets }, { profiles }] = await Promise.all([get(within(collection, "labels")), get(path("profiles"))]);
  return [evaluation(collection, sets, profiles), audit(collection), profiles.map(profileHistory)];
}

/** A card whose button starts a job, and whose body is that job's result. */
function jobCard(title, collection, tools, label, start, render, hint) {
  const slot = `${collection} ${title}`;
  const body = h("div.stack", latest.get(slot) ?? hint);
  const run = () => {
    const progress = h("progress", { "aria-label": title, value: 0 });
    fill(body, progress);
    return show(body, async () => {
      const finished = await start().then((job) => result(job, progress));
      return latest.set(slot, render(finished)).get(slot);
    });
  };
  return card(title, [tools, label && action("button.primary", label, run)], body);
}

function evaluation(collection, sets, profiles) {
  const names = Object.keys(sets);
  const set = select(names.map((name) => [name, `${name} (${sets[name]})`]), "default", { "aria-label": "Labelled set" });
  const profile = select([["", "The collection's profile"], ...profiles.map((each) => each.name)], "", { "aria-label": "Profile" });
  let questions;
  const start = async () => {
    ({ questions } = await get(within(collection, "labels", set.value)));
    return post(within(collection, "evaluations"), { questions, profile: profile.value || null });
  };
  const render = (report) => [
    verdicts(report.verdicts),
    h("ul.advice", report.advice.map((line) => h("li", line))),
    h("div.plots", Object.keys(report.runs.fused).map((metric) => plot(report, metric))),
    misses(collection, report, new Map(questions.map((each) => [each.id, each]))),
  ];
  const hint = names.length
    ? empty("Measure each stage", "Run a labelled set to see what each retriever adds, and where the misses were lost.")
    : empty("Nothing to measure with yet", "Mark right answers in the playground, or import a set under Labels.");
  return jobCard("Evaluation", collection, names.length > 0 && [set, profile], names.length > 0 && "Run evaluation", start, render, hint);
}

function verdicts({ served, wrong, auroc }) {
  const figures = [
    ["Served", served, "Questions with an answer that got a right article."],
    ["Wrong", wrong, "Answerable replies with no right article."],
    ["AUROC", auroc, "How well confidence tells right replies from the rest."],
  ];
  const figure = ([name, estimate, meaning]) =>
    h(
      "div",
      h("h3", `${name} ${estimate?.value.toFixed(3) ?? "–"} `, estimate && h("span.soft", `(${estimate.interval.map((end) => end.toFixed(2)).join(" to ")})`)),
      h("p.soft", meaning),
    );
  return h("div.plots.verdicts", figures.map(figure));
}

function plot(report, metric) {
  const x = (value) => 72 + value * 178;
  const bar = ([run, name], n) => {
    const [value, [low, high], y] = [report.runs[run][metric], report.intervals[run][metric], n * 26];
    return [
      h("text", { y: y + 15 }, name),
      h(`rect.${run}`, { x: x(0), y: y + 3, width: x(value) - x(0), height: 16, rx: 3 }),
      h("line", { x1: x(low), x2: x(high), y1: y + 11, y2: y + 11 }),
      h("text", { x: 300, y: y + 15, "text-anchor": "end" }, value.toFixed(3)),
    ];
  };
  return h("figure", h("figcaption", metric), h("svg", { viewBox: "0 0 300 104", role: "group", "aria-label": metric }, Object.entries(RUNS).map(bar)));
}

function misses(collection, report, asked) {
  const missed = report.questions.filter((each) => each.ndcg !== null && each.outcome !== "found");
  const row = ({ id, query, ranks, broken_label }) => [
    [h("a", { href: replay(collection, asked.get(id), Object.keys(asked.get(id).relevant)[0]) }, query), broken_label && h("div.soft", broken_label)],
    ...Object.keys(RUNS).map((run) => ranks[run] ?? "–"),
  ];
  const groups = Map.groupBy(missed, (each) => each.outcome);
  if (!groups.size) return h("p.note", "Every answer was in the top five.");
  return [...groups].map(([outcome, members]) => table([`${members.length} ${words(outcome)}`, ...Object.values(RUNS)], members.slice(0, SHOWN).map(row)));
}

function audit(collection) {
  const excerpt = ({ document_id: id, title, text }) =>
    h("div", id && h("a", { href: link("content", collection, { id }) }, title || id), h("blockquote", text));
  const finding = ({ kind, summary, evidence }) => h("article.hit", h("p", h("span.badge", words(kind)), " ", summary), h("div.halves", evidence.map(excerpt)));
  const render = ({ findings, documents }) =>
    findings.length
      ? [h("p.soft", `${count(findings.length, "finding")} in ${count(documents, "document")}, worst first.`), findings.slice(0, SHOWN).map(finding)]
      : empty("Nothing was found", `No duplicates, contradictions or badly shaped articles among ${count(documents, "document")}.`);
  const hint = empty("Check the content", "Find duplicates, contradictions, walls of text and unanswered topics.");
  return jobCard("Audit", collection, null, "Run audit", () => post(within(collection, "audits"), {}), render, hint);
}

function profileHistory({ name, version, owner, changes }) {
  const changed = (change) => Object.entries(change.changed).map(([setting, value]) => h("div", h("code", `${setting} = ${JSON.stringify(value)}`)));
  const rows = changes.map((change, n) => [n + 1, change.date, change.author, [change.reason, h("div.soft", change.evaluation)], n ? changed(change) : "Every setting"]);
  const history = rows.length ? table(["Version", "Date", "Author", "Reason", "Changed"], rows.reverse()) : h("p.soft", "The built-in defaults.");
  return card(`Profile ${name}`, h("span.soft", `Version ${version}, owned by ${owner}`), history);
}

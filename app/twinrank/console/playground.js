// Ask a question, and see how each stage ranked the passages.

import { get, link, path, post, root, within } from "./api.js";
import { action, card, commaSeparated, empty, field, fill, h, marked, outsideLink, select, show, words } from "./dom.js";
import { flow } from "./flow.js";

const STAGES = { sparse: "keyword", dense: "meaning", rerank: "rerank", total: "total" };
const REASONS = { small_talk: "Small talk", wants_human: "Wants a person", unknown_code: "Unknown code", not_covered: "Escalate" };
const verdictOf = ({ answerable, reason }) => (answerable ? "Answerable" : (REASONS[reason] ?? "Escalate"));
const list = (text) => (text?.trim() ? commaSeparated(text) : undefined);

export async function playground(collection, params) {
  const [{ profiles }, { sets }] = await Promise.all([get(path("profiles")), get(within(collection, "labels")).catch(() => ({ sets: {} }))]);
  const examples = sets.examples ? (await get(within(collection, "labels", "examples"))).questions : [];
  const names = profiles.map((profile) => profile.name);
  const input = (name, placeholder, more) => h("input", { name, placeholder, value: params[name], spellcheck: "false", ...more });
  const output = h("div.stack", { "aria-live": "polite" });
  const run = (why) => {
    const fields = Object.fromEntries(new FormData(form));
    history.replaceState(null, "", link("playground", collection, fields));
    show(output, () => outcome(collection, fields, why));
  };
  const onsubmit = (event) => {
    event.preventDefault();
    run();
  };
  const example = ({ query, tags = [] }) => {
    const onclick = () => {
      form.elements.q.value = query;
      run();
    };
    return h("button.chip", { type: "button", onclick }, query, tags[0] && h("small", tags[0]));
  };
  const form = h(
    "form.card",
    { onsubmit, role: "search" },
    h("div.ask", input("q", "Ask as a customer would", { "aria-label": "Query", required: true, "data-first": true, autocomplete: "off" }), h("button.primary", "Search")),
    h(
      "div.fields",
      field("Search as", input("as", "user:7, group:support")),
      field("Filter", input("filter", '{"product_line": "store"}')),
      field("Locales", input("locales", "en-GB, en")),
      field("Profile", select([["", "The collection's"], ...names], params.profile, { name: "profile" })),
      field("Compare with", select([["", "Nothing"], ...names], params.versus, { name: "versus" })),
    ),
    examples.length > 0 && h("div.row", examples.map(example)),
  );
  if (params.q) run(params.why);
  else fill(output, empty("See the two retrievers disagree", "Search to follow each passage from keyword and meaning, through fusion, to the final order."));
  return [form, output];
}

function audienceOf(fields) {
  try {
    const filter = fields.filter.trim() ? JSON.parse(fields.filter) : undefined;
    return { query: fields.q, filter, principals: list(fields.as), locales: list(fields.locales) };
  } catch {
    throw new Error('The filter is not valid JSON. Write it like {"product_line": "store"}.');
  }
}

async function outcome(collection, fields, why) {
  const question = audienceOf(fields);
  const request = { ...question, profile: fields.profile || undefined };
  const search = (more) => post(within(collection, "search"), { ...request, ...more });
  const reply = await search();
  const stage = (more) => search({ limit: 8, highlight: false, ...more }).then(({ results }) => results);
  const [rival, ...columns] = await Promise.all([
    fields.versus && search({ profile: fields.versus }),
    ...[{ mode: "sparse", rerank: false }, { mode: "dense", rerank: false }, { rerank: false }, {}].map(stage),
  ]);
  const copy = action("button", "Copy as curl", () => navigator.clipboard.writeText(curl(collection, request)).then(() => "Copied"));
  const answers = [reply, rival].filter(Boolean).map((each) => answer(collection, question, each, Boolean(rival)));
  return [
    reply.results.length > 0 && card("How each stage ranked", copy, flow(columns, reply.results)),
    h("div.halves", answers),
    whyNot(collection, request, why),
  ];
}

function curl(collection, request) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const headers = `-H "Authorization: Bearer $TWINRANK_API_KEY" -H 'Content-Type: application/json'`;
  return `curl -s ${quoted(new URL(within(collection, "search"), root).href)} ${headers} -d ${quoted(JSON.stringify(request))}`;
}

function answer(collection, question, reply, named) {
  const verdict = h(reply.answerable ? "span.badge.good" : "span.badge.warn", `${verdictOf(reply)} · ${reply.confidence.toFixed(2)}`);
  const timings = Object.entries(STAGES).map(([name, label]) => h("span.soft", `${label} ${reply.took_ms[name].toFixed(1)} ms`));
  const notes = [
    ...(reply.answers ?? []).map((part) => `“${part.query}”: ${verdictOf(part)} · ${part.confidence.toFixed(2)}`),
    ...Object.entries(reply.corrections).map(([typed, read]) => `Read “${typed}” as “${read}”.`),
    ...reply.unmatched_identifiers.map((code) => `No result contains ${code}.`),
    ...reply.degraded.map((stage) => `The ${stage} stage was skipped.`),
    ...reply.warnings,
  ];
  const label = async (relevant, quoted) => {
    // A question without an id replaces no other label.
    await post(within(collection, "labels", "default"), { questions: [{ ...question, relevant, answer: quoted }] });
    return "Added to the set";
  };
  return card(
    [named ? `Profile ${reply.profile.name}, version ${reply.profile.version}` : "Answer", verdict],
    timings,
    notes.map((note) => h("p.note", note)),
    reply.results.map((hit) => passage(collection, hit, label)),
    reply.results.length === 0 && !["small_talk", "wants_human"].includes(reply.reason) && empty("No passage is in scope", "The collection may be empty, or the filter and principals hide all of it."),
    h("div.row", action("button.quiet", "Nothing should answer this", () => label([]))),
  );
}

function passage(collection, hit, label) {
  const { terms, sentence } = hit.highlights;
  const highlighted = (from, to) => marked(hit.text, terms, (term) => h("mark", term), from, to);
  const [start, end] = sentence ?? [0, 0];
  const text = h("p.text", { tabindex: 0 }, highlighted(0, start), h("span.best", highlighted(start, end)), highlighted(end));
  const quote = () => {
    const selection = getSelection();
    const chosen = text.contains(selection.anchorNode) && text.contains(selection.focusNode) && selection.toString().trim();
    return chosen || [...hit.text].slice(start, end).join("") || hit.text.split("\n").sort((a, b) => b.length - a.length)[0];
  };
  const heading = [...new Set([hit.title || hit.document_id, ...hit.section])].join(" › ");
  return h(
    "article.hit",
    h("header", h("h3", h("a", { href: link("content", collection, { id: hit.document_id }) }, heading), hit.page && `, page ${hit.page}`), h("span.score", { title: "Score" }, hit.score.toFixed(2))),
    text,
    h("footer", h("span.soft", outsideLink(hit.url) ?? hit.document_id), action("button.quiet", "This is the answer", () => label([hit.document_id], quote()))),
  );
}

function whyNot(collection, request, first) {
  const input = h("input", { "aria-label": "Document id", placeholder: "A document's id", required: true, value: first });
  const output = h("div");
  const ask = () =>
    show(output, async () => {
      const { cause, detail } = await post(within(collection, "why"), { ...request, document_id: input.value });
      return h("p", h("span.badge", words(cause)), " ", detail);
    });
  const onsubmit = (event) => {
    event.preventDefault();
    ask();
  };
  if (first) ask();
  return card("Why not this document?", null, h("form.ask", { onsubmit }, input, h("button", "Explain")), output);
}

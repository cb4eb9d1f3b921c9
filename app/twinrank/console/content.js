// Collections, their documents, uploads and running jobs.

import { call, get, link, path, post, result, within } from "./api.js";
import { action, card, commaSeparated, count, empty, field, fill, h, outsideLink, problem, show, table, words } from "./dom.js";

const PAGE = 25;
const POLL_MILLISECONDS = 2000;
const VERBS = { replaced: "Replaced", removed: "Removed", withheld: "Left out", inherited: "Restricted", hidden: "Hid", opened: "Opened" };

export async function content(collection, params) {
  if (params.id) return oneDocument(collection, params.id);
  const [listing, overview] = [h("div"), h("div")];
  const refresh = () => {
    show(overview, async () => collectionTable((await get(path("collections"))).collections));
    return show(listing, () => documents(collection, params.cursor));
  };
  await refresh();
  return [card("Collections", null, overview, newCollection()), uploads(collection, refresh), runningJobs(collection), listing];
}

const collectionTable = (collections) =>
  table(
    ["Name", "Documents", "Passages", "Language", "Model"],
    collections.map((each) => [h("a", { href: link("content", each.name) }, each.name), each.documents, each.passages, each.language, each.embedding_model]),
  );

export function newCollection(first) {
  const name = h("input", { "aria-label": "New collection's name", placeholder: "A new collection's name", required: true });
  const failure = h("div");
  const onsubmit = (event) => {
    event.preventDefault();
    show(failure, () => call("PUT", within(name.value), {}).then(() => void (location.hash = link("content", name.value))));
  };
  const form = [h("form.ask.short", { onsubmit }, name, h("button", "Create")), failure];
  return first ? card("No collections yet", null, h("p.soft", "Create one and drop files into it, or run twinrank ingest."), form) : form;
}

function rule(access) {
  const parts = Object.entries(access).filter(([kind, principals]) => kind === "allow" || principals.length);
  if (!parts.length) return h("span.badge.good", "open");
  return parts.map(([kind, principals]) => h("span.badge.warn", `${kind} ${principals.join(", ") || "nobody"}`));
}

async function documents(collection, cursor) {
  const page = await get(within(collection, "documents"), { limit: PAGE, cursor: cursor ?? "" });
  const row = ({ id, title, access }) => [h("a", { href: link("content", collection, { id }) }, title || id), h("span.soft", id), h("div.row", rule(access))];
  const tools = [cursor && h("a", { href: link("content", collection) }, "First page"), page.next_cursor && h("a", { href: link("content", collection, { cursor: page.next_cursor }) }, "Next page")];
  const none = empty("No documents yet", "Drop files above, or run twinrank ingest.");
  return card(`Documents in ${collection}`, tools, page.documents.length ? table(["Title", "Id", "Access"], page.documents.map(row)) : none);
}

function uploads(collection, refresh) {
  const log = h("div.stack", { "aria-live": "polite" });
  const allow = h("input", { placeholder: "group:support (blank keeps the rules that a file already has)" });
  const send = async (files) => {
    const principals = commaSeparated(allow.value);
    const lines = [...files].map((file) => [file, h("progress", { "aria-label": file.name }), h("span")]);
    log.prepend(...lines.map(([file, progress, status]) => h("div.row", h("strong", file.name), fill(status, progress))));
    for (const [file, progress, status] of lines) {
      const form = new FormData();
      form.append("file", file);
      if (principals.length) form.append("access", JSON.stringify({ allow: principals }));
      await show(status, async () => {
        const { files: [outcome], restricted } = await result(await post(`${within(collection, "files")}?wait=false`, form), progress);
        const verdict = outcome.error ? problem(new Error(outcome.error)) : h("span.badge.good", `${count(outcome.documents.length, "document")}, ${restricted} restricted`);
        const notes = outcome.notes.map(({ kind, document, detail }) => `${VERBS[kind]} ${document}: ${detail}.`);
        return [verdict, [...notes, ...outcome.omitted.map((kind) => `Left out its ${kind}.`)].map((note) => h("p.note", note))];
      });
    }
    picker.value = "";
    refresh();
  };
  const picker = h("input", { type: "file", multiple: true, hidden: true, onchange: () => send(picker.files) });
  const ondrop = (event) => {
    event.preventDefault();
    send(event.dataTransfer.files);
  };
  const zone = h("button.drop", { onclick: () => picker.click(), ondragover: (event) => event.preventDefault(), ondrop }, h("strong", "Drop files here, or choose them"), h("span.soft", "Markdown, HTML, PDF, Word, sheets and JSON"));
  return card(`Add to ${collection}`, null, field("Only for", allow), zone, picker, log);
}

function runningJobs(collection) {
  const holder = h("div.stack");
  const row = (job) => [words(job.kind), job.paused ? "paused" : job.status, h("progress", { value: job.progress }), h("div.row.end", action("button.quiet", "Cancel", () => call("DELETE", path("jobs", job.id))))];
  const poll = async () => {
    const { jobs } = await get(path("jobs"), { collection }).catch(() => ({ jobs: [] }));
    if (!holder.contains(document.activeElement)) fill(holder, jobs.length > 0 && card("Running jobs", null, table(["Kind", "Status", "Progress", ""], jobs.map(row))));
    setTimeout(() => holder.isConnected && poll(), POLL_MILLISECONDS);
  };
  poll();
  return holder;
}

async function oneDocument(collection, id) {
  const [stored, { passages }] = await Promise.all([get(within(collection, "documents", id)), get(within(collection, "passages"), { document_id: id })]);
  const facts = {
    Id: id,
    Access: h("div.row", rule(stored.access)),
    URL: outsideLink(stored.url),
    "Translation of": stored.translation_of,
    "Valid from": stored.valid_from,
    "Valid until": stored.valid_until,
  };
  const metadata = Object.entries(stored.metadata).map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]);
  const pairs = [...Object.entries(facts).filter(([, value]) => value), ...metadata];
  const points = [...stored.text];
  const piece = ({ span, section }, n) => h("article.piece", h("div.soft", [`Passage ${n + 1}`, ...section].join(" › ")), h("p.text.whole", points.slice(...span).join("")));
  return [
    card(stored.title || id, h("a", { href: link("content", collection) }, "All documents"), h("dl", pairs.map(([name, value]) => [h("dt", name), h("dd", value)]))),
    card(count(passages.length, "passage"), null, passages.map(piece)),
  ];
}

// The labelled sets, and the feedback that waits for a reviewer.

import { call, get, link, post, replay, within } from "./api.js";
import { action, card, count, empty, h, select, show, table } from "./dom.js";

export async function labels(collection, params) {
  const page = h("div.stack");
  const name = params.set ?? "default";
  const refresh = () =>
    show(page, async () => {
      const [{ sets }, { feedback }] = await Promise.all([get(within(collection, "labels")), get(within(collection, "feedback"))]);
      const questions = sets[name] ? (await get(within(collection, "labels", name))).questions : [];
      return [offers(collection, name, feedback, refresh), labelledSet(collection, name, sets, questions, refresh)];
    });
  await refresh();
  return page;
}

function offers(collection, name, feedback, refresh) {
  const row = ({ id, offer, document_id, text, actor }) => {
    const route = (...more) => within(collection, "feedback", id, ...more);
    return [
      [h("a", { href: replay(collection, offer) }, offer.query), h("div.soft", actor)],
      [h(offer.helpful ? "span.badge.good" : "span.badge.warn", offer.helpful ? "helpful" : "not helpful"), " ", document_id ?? "The passage is gone.", h("div.soft.excerpt", text)],
      h("div.row.end", offer.helpful && text && action("button", "Accept", () => post(route("accept"), { set: name }).then(refresh)), action("button.quiet", "Dismiss", () => call("DELETE", route()).then(refresh))),
    ];
  };
  const none = empty("No feedback is waiting", "Bots offer labels through the feedback route, and they appear here for review.");
  return card("Feedback from bots", null, feedback.length ? table(["Question", "Passage", ""], feedback.map(row)) : none);
}

function labelledSet(collection, name, sets, questions, refresh) {
  const failure = h("div");
  const onchange = ({ target }) =>
    show(failure, async () => {
      const lines = (await target.files[0].text()).split("\n").filter((line) => line.trim());
      await post(within(collection, "labels", name), { questions: lines.map(parsed) });
      await refresh();
    });
  const picker = h("input", { type: "file", accept: ".jsonl", hidden: true, onchange });
  const download = () => {
    const href = URL.createObjectURL(new Blob(questions.map((each) => `${JSON.stringify(each)}\n`)));
    h("a", { href, download: `${collection}-${name}.jsonl` }).click();
  };
  const choose = (event) => (location.hash = link("labels", collection, { set: event.target.value }));
  const tools = [
    select([...new Set([name, ...Object.keys(sets)])], name, { "aria-label": "Labelled set", onchange: choose }),
    picker,
    h("button", { onclick: () => picker.click() }, "Import"),
    h("button", { onclick: download, disabled: !questions.length }, "Export"),
  ];
  const row = (question) => [
    h("a", { href: replay(collection, question) }, question.query),
    [Object.keys(question.relevant).join(", ") || h("span.soft", "Nothing should answer"), question.answer && h("div.soft", `“${question.answer}”`)],
    h("div.row.end", action("button.quiet", "Remove", () => call("DELETE", within(collection, "labels", name, question.id)).then(refresh))),
  ];
  const none = empty("No labelled questions yet", "Mark the right passage in the playground, or import JSON Lines.");
  return card(count(questions.length, "labelled question"), tools, failure, questions.length ? table(["Question", "Answer", ""], questions.map(row)) : none);
}

function parsed(line, index) {
  try {
    return JSON.parse(line);
  } catch {
    throw new Error(`Line ${index + 1} is not JSON. For a sheet, use twinrank labels import.`);
  }
}

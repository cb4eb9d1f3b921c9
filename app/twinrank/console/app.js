// The shell: signing in, the navigation, and which view an address shows.

import { get, key, link, path, root } from "./api.js";
import { content, newCollection } from "./content.js";
import { field, fill, h, problem, select, show } from "./dom.js";
import { labels } from "./labels.js";
import { playground } from "./playground.js";
import { quality } from "./quality.js";

const VIEWS = { playground, labels, quality, content };
const brand = () => h("span.brand", h("img", { src: new URL("console/icon.svg", root), alt: "" }), "twinrank");

function signIn(error) {
  const input = h("input", { type: "password", required: true, autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    key.set(input.value.trim());
    render();
  };
  const hint = "A reviewer's or an admin's key, such as the one in data/admin.key. Only this tab keeps it.";
  const form = h("form.card.sign-in", { onsubmit }, brand(), field("API key", input), h("p.soft", hint), error && problem(error), h("button.primary", "Sign in"));
  fill(document.body, h("main", form));
  input.focus();
}

function navigation(view, names, collection) {
  const tabs = Object.keys(VIEWS).map((name) =>
    h("a", { href: link(name, collection), "aria-current": name === view && "page" }, name[0].toUpperCase() + name.slice(1)),
  );
  const onchange = (event) => (location.hash = link(view, event.target.value));
  const signOut = () => {
    key.forget();
    signIn();
  };
  return h(
    "header.top",
    brand(),
    h("nav", tabs),
    h("div.row", names.length > 0 && select(names, collection, { "aria-label": "Collection", onchange }), h("button.quiet", { onclick: signOut }, "Sign out")),
  );
}

let latest;

async function render() {
  const [, name, query] = location.hash.match(/^#?\/?(\w*)(?:\?|(?==)|$)(.*)/s) ?? [];
  if (name === "key") {
    key.set(decodeURIComponent(query.slice(1)));
    history.replaceState(null, "", location.pathname);
  }
  if (!key.get()) return signIn();
  const turn = (latest = Symbol());
  const params = Object.fromEntries(new URLSearchParams(name === "key" ? "" : query));
  const view = Object.hasOwn(VIEWS, name) ? name : "playground";
  const { collections, error } = await get(path("collections")).catch((error) => ({ error }));
  if (turn !== latest) return;
  if (error) return signIn(error);
  const collection = collections.find((each) => each.name === params.c) ?? collections[0];
  const main = h("main");
  document.title = `${view} · twinrank`;
  fill(document.body, navigation(view, collections.map((each) => each.name), collection?.name), main);
  await show(main, async () => (collection ? VIEWS[view](collection.name, params) : newCollection(true)));
  main.querySelector("[data-first]")?.focus();
}

addEventListener("hashchange", render);
addEventListener("keydown", (event) => {
  const first = document.querySelector("[data-first]");
  if (event.key === "/" && first && !event.target.matches("input, select, textarea")) {
    event.preventDefault();
    first.select();
  }
});
render();

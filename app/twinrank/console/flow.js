// Four ranked lists, with a line that follows each passage across them.

import { h } from "./dom.js";

const COLUMNS = [["Keyword", "sparse"], ["Meaning", "dense"], ["Fused", "fused"], ["Reranked", "reranked"]];
// These two are the row pitch and the gutter's width in style.css.
const ROW = 40;
const GUTTER = 44;

export function flow(lists, returned) {
  const colours = new Map(returned.map((hit, place) => [hit.passage_id, `.p${place}`]));
  const colour = (hit) => colours.get(hit.passage_id) ?? "";
  const height = ROW * Math.max(...lists.map((hits) => hits.length));

  const column = (hits, [title, stage]) => {
    const item = (hit, place) => {
      const name = [...new Set([hit.title || hit.document_id, ...hit.section.slice(-1)])].join(" › ");
      return h(`li${colour(hit)}`, { "data-passage": hit.passage_id, tabindex: 0, title: name }, h("b", place + 1), h("span", name));
    };
    return h("div", h(`h3.${stage}`, title), h("ol", hits.map(item)), hits.length === 0 && h("p.soft", "No word matched."));
  };

  const gutter = (left, right) => {
    const ids = (hits) => hits.map((hit) => hit.passage_id);
    // A passage that one side lacks leaves by the bottom edge.
    const y = (hits, hit) => (ids(hits).includes(hit.passage_id) ? ids(hits).indexOf(hit.passage_id) * ROW + 17 : height + 20);
    const curve = (hit) => {
      const [from, to, middle] = [y(left, hit), y(right, hit), GUTTER / 2];
      return h(`path${colour(hit)}`, { "data-passage": hit.passage_id, d: `M0 ${from}C${middle} ${from} ${middle} ${to} ${GUTTER} ${to}` });
    };
    const drawn = [...left.filter((hit) => colour(hit) || y(right, hit) < height), ...right.filter((hit) => colour(hit) && y(left, hit) > height)];
    return h("svg", { width: GUTTER, height, "aria-hidden": "true" }, drawn.reverse().map(curve));
  };

  const follow = ({ target, type }) => {
    const id = ["pointerover", "focusin"].includes(type) && target.closest("[data-passage]")?.dataset.passage;
    board.classList.toggle("following", Boolean(id));
    for (const each of board.querySelectorAll("[data-passage]")) each.classList.toggle("followed", each.dataset.passage === id);
  };
  const board = h(
    "div.flow",
    { onpointerover: follow, onpointerleave: follow, onfocusin: follow, onfocusout: follow },
    lists.map((hits, n) => [n > 0 && gutter(lists[n - 1], hits), column(hits, COLUMNS[n])]),
  );
  return h("div.scroll", board);
}

"""A support bot that searches, cites, and escalates. Run it with a question as its argument."""

import os
import sys

from twinrank.client import Client, SearchRequest


def without_an_answer(reason: str | None, history: list[str]) -> str:
    match reason:
        case "small_talk":
            return "Thank you! Anything else?" if history else "Hello! How can I help?"
        case "wants_human":
            return "Of course. I am passing you to a colleague."
        case "unknown_code":
            return "I cannot find that code. Could you check it and send it again?"
        case _:  # `not_covered`, or a reason that a later server adds
            return "I am not sure about that, so I am passing you to a colleague."


def reply_to(client: Client, question: str, customer: str, history: list[str]) -> str:
    request = SearchRequest(
        query=question,
        history=history,
        principals=[f"user:{customer}"],
        locales=["en"],
        max_tokens=400,
    )
    reply = client.search("demo", request)
    # A message that asks two things has a verdict on each.
    open_parts = [
        f'About "{part.query}": {without_an_answer(part.reason, history)}'
        for part in reply.answers or ()
        if not part.answerable and part.reason != "small_talk"
    ]
    if not reply.answerable or reply.context is None:
        return "\n".join(open_parts) or without_an_answer(reply.reason, history)
    # A real bot hands `reply.context.text` to its language model here.
    urls = {result.passage_id: result.url for result in reply.results}
    sources = {f"[{each.label}] {urls[each.passage_id]}": None for each in reply.context.citations}
    return "\n".join([reply.context.text, "", "Sources:", *sources, *open_parts])


if __name__ == "__main__":
    with Client(os.environ["TWINRANK_URL"], os.environ["TWINRANK_API_KEY"]) as twinrank:
        print(reply_to(twinrank, sys.argv[-1], customer="7", history=sys.argv[1:-1]))

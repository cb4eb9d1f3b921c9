"""A support bot that searches, cites, and escalates. Run it with a question as its argument."""

import os
import sys

from twinrank.client import Client, SearchRequest


def reply_to(client: Client, question: str, customer: str, history: list[str]) -> str:
    request = SearchRequest(
        query=question,
        history=history,
        principals=[f"user:{customer}"],
        locales=["en"],
        max_tokens=400,
    )
    reply = client.search("demo", request)
    if not reply.answerable or reply.context is None:
        return "I am not sure about that, so I am passing you to a colleague."
    # A real bot hands `reply.context.text` to its language model here.
    urls = {result.passage_id: result.url for result in reply.results}
    sources = {f"[{each.label}] {urls[each.passage_id]}": None for each in reply.context.citations}
    return "\n".join([reply.context.text, "", "Sources:", *sources])


if __name__ == "__main__":
    with Client(os.environ["TWINRANK_URL"], os.environ["TWINRANK_API_KEY"]) as twinrank:
        print(reply_to(twinrank, sys.argv[-1], customer="7", history=sys.argv[1:-1]))

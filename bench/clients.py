"""Runs the official Ollama client against a veilrag server that has the samples."""

import os
import sys

import ollama


def main() -> None:
    key = os.environ["VEILRAG_API_KEY"]
    client = ollama.Client(host=sys.argv[1], headers={"Authorization": f"Bearer {key}"})
    model = client.list().models[0].model or ""
    question = [{"role": "user", "content": "/mix Which nurse checks Edda Lindqvarn's warfarin?"}]
    whole = client.chat(model, question).message.content or ""
    streamed = "".join(
        part.message.content or "" for part in client.chat(model, question, stream=True)
    )
    checks = {
        "list": model == "lightrag:latest",
        "ps": client.ps().models[0].model == model,
        "show": client.show(model).capabilities == ["completion"],
        "chat": "Pim Halloway" in whole,
        "streamed chat": "Pim Halloway" in streamed,
        "generate": "no LLM" in (client.generate(model, "Hello").response or ""),
    }
    print(checks)
    sys.exit(not all(checks.values()))


if __name__ == "__main__":
    main()

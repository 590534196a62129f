#!/usr/bin/env python3
"""Time LightRAG's retrieval on a bundle, with its default storages and settings.

The bundle supplies every vector, so no model runs. Standard output is JSON Lines: what was
retrieved for each query and mode, with the milliseconds that it took, and last the cost of loading.
"""

import argparse
import asyncio
import contextlib
import importlib
import json
import logging
import os
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tiktoken
from numpy.typing import NDArray

MODES = ["naive", "local", "global", "hybrid", "mix"]
# LightRAG keeps a list in one string field, with this between the items.
LIST_SEPARATOR = "<SEP>"

Record = dict[str, Any]
Matrix = NDArray[np.float32]


class Bundle:
    """A folder of JSON Lines tables, and matrices with a vector for each of their rows."""

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder).resolve()

    def table(self, name: str) -> list[Record]:
        with open(self.folder / f"{name}.jsonl", "rb") as file:
            return [json.loads(line) for line in file if not line.isspace()]

    def matrix(self, name: str, height: int) -> Matrix:
        matrix: Matrix = np.load(self.folder / f"{name}.npy")
        if matrix.shape[:-1] != (height,) or matrix.dtype != np.float32:
            raise SystemExit(f"{name}.npy must be a float32 matrix with {height} rows")
        return matrix


class Peer:
    """LightRAG, with an embedder that repeats the bundle's vectors."""

    def __init__(self, dimension: int) -> None:
        # LightRAG reads its settings on import, which must wait for `default_settings`.
        self.lightrag = importlib.import_module("lightrag")
        self.utils = importlib.import_module("lightrag.utils")
        self.table_vectors: Matrix | None = None
        self.query_vectors: dict[str, Matrix] = {}

        async def embed(texts: list[str], **_options: object) -> Matrix:
            if self.table_vectors is not None:
                return self.table_vectors
            return np.array([self.query_vectors[text] for text in texts])

        async def find_no_keywords(*_prompt: object, **_options: object) -> str:
            return json.dumps({"low_level_keywords": [], "high_level_keywords": []})

        self.rag = self.lightrag.LightRAG(
            working_dir=os.getcwd(),
            embedding_func=self.utils.EmbeddingFunc(dimension, embed),
            # A whole table in one call is matched by position, so equal texts may differ in vector.
            embedding_batch_num=sys.maxsize,
            llm_model_func=find_no_keywords,
            enable_llm_cache=False,
        )

    async def load(self, bundle: Bundle) -> None:
        files = await self.load_chunks(bundle)
        await self.embed_table(
            bundle, "entities", self.rag.entities_vdb, await self.add_nodes(bundle, files)
        )
        await self.embed_table(
            bundle, "relations", self.rag.relationships_vdb, await self.add_edges(bundle, files)
        )

    async def ask(self, query: Record, vectors: dict[str, Matrix], mode: str) -> Record:
        """Retrieve for one query, given its vectors under the names `q`, `ll` and `hl`."""
        # Retrieval only embeds the keywords. Each level gets a tagged copy of the question in
        # their place, since two levels with the same words may still have different vectors.
        question = query["query"].strip()
        texts = {"q": question, "ll": f"ll {question}", "hl": f"hl {question}"}
        self.query_vectors = {texts[name]: vector for name, vector in vectors.items()}
        keywords = {
            f"{level}_keywords": [texts[level]]
            for level in ("ll", "hl")
            if query[f"{level}_keywords"]
        }
        settings = self.lightrag.QueryParam(mode=mode, **keywords)

        began = time.perf_counter_ns()
        reply = await self.rag.aquery_data(question, settings)
        nanoseconds = time.perf_counter_ns() - began

        def column(table: str, field: str) -> list[str]:
            return [item[field] for item in reply.get("data", {}).get(table, [])]

        ends = zip(
            column("relationships", "src_id"), column("relationships", "tgt_id"), strict=True
        )
        return {
            "id": query["id"],
            "mode": mode,
            "entities": column("entities", "entity_name"),
            "relations": list(ends),
            "chunks": column("chunks", "chunk_id"),
            "ms": nanoseconds / 1e6,
        }

    async def load_chunks(self, bundle: Bundle) -> dict[str, str]:
        """Store and index the chunks, and return each one's file."""
        items = [
            (
                row["id"],
                dict(content=row["text"], full_doc_id=row["doc_id"], file_path=row["file_path"]),
            )
            for row in bundle.table("chunks")
        ]
        await self.embed_table(bundle, "chunks", self.rag.chunks_vdb, items)
        await self.rag.text_chunks.upsert(dict(items))
        return {key: chunk["file_path"] for key, chunk in items}

    async def add_nodes(self, bundle: Bundle, files: dict[str, str]) -> list[tuple[str, Record]]:
        """Put the entities in the graph, and return their items for the vector index."""
        nodes, items = [], []
        for row in bundle.table("entities"):
            name, sources = row["name"], provenance(row, files)
            facts = dict(entity_id=name, entity_type=row["type"], description=row["description"])
            nodes.append((name, facts | sources))
            item = dict(sources, entity_name=name, content=name + "\n" + row["description"])
            items.append((self.utils.compute_mdhash_id(name, "ent-"), item))
        await self.rag.chunk_entity_relation_graph.upsert_nodes_batch(nodes)
        return items

    async def add_edges(self, bundle: Bundle, files: dict[str, str]) -> list[tuple[str, Record]]:
        """The same for relations. Their order is kept, since it breaks LightRAG's ties."""
        edges, items = [], []
        for row in bundle.table("relations"):
            ends, sources = (row["source"], row["target"]), provenance(row, files)
            keywords = row["keywords"]
            if isinstance(keywords, list):
                keywords = ",".join(keywords)
            facts = dict(
                keywords=keywords, description=row["description"], weight=float(row["weight"])
            )
            edges.append((*ends, facts | sources))
            content = "\n".join([keywords + "\t" + min(ends), max(ends), row["description"]])
            item = dict(sources, src_id=min(ends), tgt_id=max(ends), content=content)
            items.append((self.utils.make_relation_vdb_ids(*ends)[0], item))
        await self.rag.chunk_entity_relation_graph.upsert_edges_batch(edges)
        return items

    async def embed_table(
        self, bundle: Bundle, name: str, storage: Any, items: list[tuple[str, Record]]
    ) -> None:
        # A repeated key keeps its first place and takes its last row, as it does in LightRAG.
        last_rows = {key: row for row, (key, _) in enumerate(items)}
        self.table_vectors = bundle.matrix(name, len(items))[list(last_rows.values())]
        await storage.upsert(dict(items))
        await storage.index_done_callback()
        self.table_vectors = None


def provenance(row: Record, files: dict[str, str]) -> Record:
    """The chunks and files that an entity or relation came from."""
    chunks = row["source_ids"]
    distinct_files = {files[chunk]: None for chunk in chunks if chunk in files}
    return {
        "source_id": LIST_SEPARATOR.join(chunks),
        "file_path": LIST_SEPARATOR.join(distinct_files or ["unknown_source"]),
    }


@contextlib.contextmanager
def default_settings() -> Iterator[None]:
    """Enter an empty folder with an empty environment: LightRAG takes settings from both."""
    # Fetching the vocabulary may need a proxy or a cache folder, so it comes first.
    tiktoken.get_encoding("o200k_base")
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ.clear()
        yield


def peak_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


async def benchmark(bundle: Bundle, modes: list[str], limit: int | None) -> None:
    queries = bundle.table("queries")
    matrices = {name: bundle.matrix(f"queries.{name}", len(queries)) for name in ("q", "ll", "hl")}
    peer = Peer(dimension=matrices["q"].shape[1])
    await peer.rag.initialize_storages()
    try:
        began = time.perf_counter()
        await peer.load(bundle)
        load_seconds = time.perf_counter() - began
        for row, query in enumerate(queries[:limit]):
            vectors = {name: matrix[row] for name, matrix in matrices.items()}
            for mode in modes:
                print(json.dumps(await peer.ask(query, vectors, mode)), flush=True)
        print(json.dumps({"load_seconds": load_seconds, "peak_bytes": peak_bytes()}))
    finally:
        await peer.rag.finalize_storages()


def mode_list(text: str) -> list[str]:
    modes = text.split(",")
    for mode in modes:
        if mode not in MODES:
            raise argparse.ArgumentTypeError(f"{mode!r} is not one of {', '.join(MODES)}")
    return modes


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a count")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Bundle, metavar="BUNDLE", help="the bundle's folder")
    parser.add_argument("--modes", type=mode_list, default=MODES, help="such as local,mix")
    parser.add_argument("--limit", type=count, metavar="N", help="stop after N queries")
    options = parser.parse_args()
    try:
        with default_settings():
            asyncio.run(benchmark(options.bundle, options.modes, options.limit))
    except OSError as error:
        raise SystemExit(f"{parser.prog}: {error}") from error


if __name__ == "__main__":
    main()

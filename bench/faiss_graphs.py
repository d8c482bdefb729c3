"""faiss's HNSW indexes of a set. Their graph takes long to build, so it is kept between runs."""

from typing import Any

import faiss
import numpy as np

from vector_sets import VectorSet

LINKS, BUILD_WIDTH = 32, 100


def graphs(data: VectorSet) -> dict[str, Any]:
    """Both share the graph that the float vectors give, which is the better one."""
    path, vectors = data.folder / "graph.faiss", np.asarray(data.live("vec"))
    if not path.exists():
        built = faiss.IndexHNSWFlat(data.dim, LINKS, faiss.METRIC_INNER_PRODUCT)
        built.hnsw.efConstruction = BUILD_WIDTH
        built.add(vectors)
        faiss.write_index(built, str(path.with_suffix(".part")), faiss.IO_FLAG_SKIP_STORAGE)
        path.with_suffix(".part").rename(path)
        del built
    found = {}
    for name, storage in {"HNSW": "Flat", "HNSW-SQ8": "SQ8"}.items():
        stored = faiss.index_factory(data.dim, storage, faiss.METRIC_INNER_PRODUCT)
        stored.train(vectors[:100_000])
        stored.add(vectors)
        index = found[name] = faiss.read_index(str(path), faiss.IO_FLAG_SKIP_STORAGE)
        index.storage, index.own_fields, index.referenced_objects = stored, False, [stored]
    return found

"""faiss's indexes of a set, and the ways to search them."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import faiss
import numpy as np

from contest import Candidate
from vector_sets import TOP_K, VectorSet

LINKS, BUILD_WIDTH = 32, 100
PRODUCT = faiss.METRIC_INNER_PRODUCT
POINTS_PER_LIST = 40


def graph_file(data: VectorSet) -> str:
    """The graph takes long to build, so it is kept between runs."""
    path = data.folder / "graph.faiss"
    if not path.exists():
        built = faiss.IndexHNSWFlat(data.dim, LINKS, PRODUCT)
        built.hnsw.efConstruction = BUILD_WIDTH
        built.add(data.live("vec"))
        faiss.write_index(built, str(path.with_suffix(".part")), faiss.IO_FLAG_SKIP_STORAGE)
        path.with_suffix(".part").rename(path)
    return str(path)


def fast_scan_recipes(data: VectorSet) -> list[str]:
    """PCA keeps nearly all of the variance if half of the dimensions can; else it is optional."""
    sample = np.asarray(data.live("vec")[:10_000])
    shares = np.cumsum(np.linalg.eigvalsh(np.cov(sample.T))[::-1]) / sample.var(0).sum()
    rank = 32 * (int(np.searchsorted(shares, 0.97)) // 32 + 1)
    few = 2 ** round(np.log2(data.rows) / 2)
    if rank <= data.dim // 2:
        return [f"PCAR{rank},IVF{lists},PQ{rank}x4fs" for lists in (few, few // 2, 2 * few)]
    half = data.dim // 2
    halved = [f"PCAR{half},IVF{lists},PQ{half // 2}x4fs" for lists in (2 * few, 4 * few)]
    return [*halved, f"IVF{2 * few},PQ{half}x4fs"]


def build_fast_scan(vectors: Any, recipe: str) -> tuple[float, Any]:
    """The vectors have unit length, so L2 ranks them as the product does, and survives PCA."""
    start = time.perf_counter()
    index = faiss.index_factory(vectors.shape[1], recipe, faiss.METRIC_L2)
    index.train(vectors[: POINTS_PER_LIST * faiss.extract_index_ivf(index).nlist])
    index.add(vectors)
    return time.perf_counter() - start, index


def refined(base: Any, storage: Any) -> Any:
    """The base only proposes rows, so its metric may differ from the one that ranks them."""
    index = faiss.IndexRefine(base, base)
    index.refine_index, index.metric_type = storage, PRODUCT
    return index


def graph_parameters(selector: Any, effort: int) -> Any:
    return faiss.SearchParametersHNSW(efSearch=effort, sel=selector)


def fast_scan_parameters(selector: Any, factor: float, effort: int) -> Any:
    inner = faiss.SearchParametersIVF(nprobe=effort, sel=selector)
    return faiss.IndexRefineSearchParameters(k_factor=factor, base_index_params=inner)


class Indexes:
    def __init__(self, data: VectorSet) -> None:
        self.keys, vectors, path = np.array(data.live("id")), data.live("vec"), graph_file(data)
        self.storages, self.graphs = {}, {}
        for storage, family in {"Flat": "HNSW", "SQ8": "HNSW-SQ8"}.items():
            stored = self.storages[storage] = faiss.index_factory(data.dim, storage, PRODUCT)
            stored.train(vectors[:100_000])
            stored.add(vectors)
            # Both share the graph that the float vectors give, which is the better one.
            graph = self.graphs[family] = faiss.read_index(path, faiss.IO_FLAG_SKIP_STORAGE)
            graph.storage, graph.own_fields = stored, False
        flat = self.storages["Flat"]
        self.vectors = faiss.rev_swig_ptr(flat.get_xb(), vectors.size).reshape(vectors.shape)
        self.fast_scans = {r: build_fast_scan(self.vectors, r) for r in fast_scan_recipes(data)}

    def timed(
        self, index: Any, parameters: Callable[[int], Any], calls: Any, effort: int
    ) -> tuple[float, Any]:
        chosen, start = parameters(effort), time.perf_counter()
        rows = np.vstack([index.search(queries, TOP_K, params=chosen)[1] for queries in calls])
        return time.perf_counter() - start, np.where(rows < 0, -1, self.keys[rows]).ravel()

    def candidates(self, calls: Any, mask: Any = None) -> Iterator[Candidate]:
        """The selectors are made beforehand, and the likely winners come first."""
        bitmap = None
        if mask is not None:
            bitmap = faiss.IDSelectorBitmap(np.packbits(mask, bitorder="little"))
        if mask is not None and mask.mean() < 0.1:
            listed = faiss.SearchParameters(sel=faiss.IDSelectorArray(np.flatnonzero(mask)))
            search = partial(self.timed, self.storages["Flat"], lambda _: listed, calls)
            yield Candidate("Flat", "Flat", search, 1, 1)
        for recipe, (_, base) in self.fast_scans.items():
            for storage, stored in self.storages.items():
                for factor in (4, 3, 2, 8, 32):
                    parameters = partial(fast_scan_parameters, bitmap, factor)
                    search = partial(self.timed, refined(base, stored), parameters, calls)
                    name, lists = f"{recipe}, {storage} x {factor}", faiss.extract_index_ivf(base)
                    yield Candidate("IVF-PQ fast-scan", name, search, 4, lists.nlist)
        for family, graph in self.graphs.items():
            search = partial(self.timed, graph, partial(graph_parameters, bitmap), calls)
            yield Candidate(family, family, search, TOP_K, 1 << 16)

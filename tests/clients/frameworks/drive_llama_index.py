"""Retrieves through LlamaIndex's Milvus store, made as an application would make it."""

from lines import serve
from llama_index.core import VectorStoreIndex
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.node_parser.interface import NodeParser
from llama_index.core.vector_stores import MetadataFilter, MetadataFilters
from llama_index.vector_stores.milvus import MilvusVectorStore
from llama_index.vector_stores.milvus.utils import BM25BuiltInFunction


class KnownEmbedding(BaseEmbedding):
    vectors: dict[str, list[float]]

    def _get_query_embedding(self, query):
        return self.vectors[query]

    async def _aget_query_embedding(self, query):
        return self.vectors[query]

    def _get_text_embedding(self, text):
        return self.vectors[text]


class Unsplit(NodeParser):
    """The default parser would load a tokenizer, which may mean a download."""

    def _parse_nodes(self, nodes, **_):
        return nodes


def shown(node):
    return {"id": node.node_id, "text": node.text, "metadata": node.metadata}


def scored(found):
    return [shown(hit.node) | {"score": hit.score} for hit in found]


class Driver:
    def open(self, address, collection, embeddings):
        self.store = MilvusVectorStore(
            uri=f"http://{address}",
            collection_name=collection,
            enable_sparse=True,
            sparse_embedding_function=BM25BuiltInFunction(),
        )
        self.index = VectorStoreIndex.from_vector_store(
            self.store, KnownEmbedding(vectors=embeddings), transformations=[Unsplit()]
        )

    def retriever(self, k, mode="default", filters=()):
        conditions = [MetadataFilter(key=key, operator=op, value=v) for key, op, v in filters]
        return self.index.as_retriever(
            similarity_top_k=k,
            vector_store_query_mode=mode,
            filters=MetadataFilters(filters=conditions) if conditions else None,
        )

    def retrieve(self, text, **options):
        return scored(self.retriever(**options).retrieve(text))

    async def retrieve_async(self, text, **options):
        return scored(await self.retriever(**options).aretrieve(text))

    def get(self, ids):
        return list(map(shown, self.store.get_nodes(ids)))

    def delete(self, ids):
        self.store.delete_nodes(ids)


serve(Driver())

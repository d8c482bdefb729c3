"""Retrieves through LangChain's Milvus store, made as an application would make it."""

from langchain_core.embeddings import Embeddings
from langchain_milvus import BM25BuiltInFunction, Milvus
from lines import serve


class KnownEmbeddings(Embeddings):
    def __init__(self, vectors):
        self.vectors = vectors

    def embed_query(self, text):
        return self.vectors[text]

    def embed_documents(self, texts):
        return [self.vectors[text] for text in texts]


def shown(document):
    return {"text": document.page_content, "metadata": document.metadata}


class Driver:
    def open(self, address, collection, embeddings, dynamic, hybrid=False):
        both = {"builtin_function": BM25BuiltInFunction(), "vector_field": ["vector", "sparse"]}
        self.store = Milvus(
            KnownEmbeddings(embeddings),
            collection_name=collection,
            connection_args={"uri": f"http://{address}"},
            enable_dynamic_field=dynamic,
            **(both if hybrid else {}),
        )

    def search(self, text, **options):
        found = self.store.similarity_search_with_score(text, **options)
        return [shown(document) | {"score": score} for document, score in found]

    def retrieve(self, text, search_type, **options):
        retriever = self.store.as_retriever(search_type=search_type, search_kwargs=options)
        return list(map(shown, retriever.invoke(text)))

    async def retrieve_async(self, text, **options):
        return list(map(shown, await self.store.as_retriever(search_kwargs=options).ainvoke(text)))

    def keys(self, expr):
        return self.store.get_pks(expr)

    def add(self, text):
        self.store.add_texts([text], [{"year": 2000}], ids=["new"])


serve(Driver())

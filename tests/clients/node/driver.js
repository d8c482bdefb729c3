// Makes each call on standard input with the Node.js SDK, and prints what came of it.
// tests/clients/drivers.py describes the lines.
const readline = require("node:readline");
const { setTimeout: sleep } = require("node:timers/promises");
const sdk = require("@zilliz/milvus2-sdk-node");

let client;

// The SDK returns most failures instead of throwing them.
function checked(reply) {
  const status = reply.status ?? reply;
  if (status.error_code !== "Success") throw new Error(status.reason);
  return reply;
}

const asHit = ({ score, ...row }) => ({ score, row });

const reading = (request) => ({
  collection_name: request.collection,
  filter: request.filter,
  exprValues: request.values,
  output_fields: request.fields,
  partition_names: request.partitions,
  limit: request.limit,
  offset: request.offset,
});

async function pagesOf(iterator, afterPage) {
  const pages = [];
  for await (const page of await iterator) {
    pages.push(page);
    await afterPage?.();
  }
  return pages;
}

const calls = {
  async connect({ address, token }) {
    await client?.closeConnection();
    client = new sdk.MilvusClient({
      address,
      token,
      logLevel: "error",
      telemetry: { enabled: false },
    });
    await client.connectPromise;
  },

  async create({ collection, source, spec, schema }) {
    checked(
      await client.createCollection({
        collection_name: collection,
        external_source: source,
        external_spec: spec,
        fields: schema,
      }),
    );
  },

  async refresh({ collection, source, spec }) {
    const { job_id } = checked(
      await client.refreshExternalCollection({
        collection_name: collection,
        external_source: source,
        external_spec: spec,
      }),
    );
    for (;;) {
      const { job_info } = checked(
        await client.getRefreshExternalCollectionProgress({ job_id }),
      );
      if (job_info.state === "RefreshCompleted") return;
      if (job_info.state === "RefreshFailed") throw new Error(job_info.reason);
      await sleep(5);
    }
  },

  async jobs({ collection }) {
    const { jobs } = checked(
      await client.listRefreshExternalCollectionJobs({
        collection_name: collection,
      }),
    );
    return jobs.map((job) => [job.state, job.external_source]);
  },

  async load({ collection, field }) {
    const collection_name = collection;
    checked(
      await client.createIndex({
        collection_name,
        field_name: field,
        index_type: "AUTOINDEX",
        metric_type: "L2",
      }),
    );
    checked(await client.loadCollection({ collection_name }));
  },

  async index({ collection, name }) {
    const request = { collection_name: collection, index_name: name };
    const { state } = checked(await client.getIndexState(request));
    const progress = checked(await client.getIndexBuildProgress(request));
    return [state, progress.indexed_rows, progress.total_rows];
  },

  async describe({ collection }) {
    const { schema } = checked(
      await client.describeCollection({ collection_name: collection }),
    );
    return schema.fields.map((f) => [f.name, f.data_type, f.is_primary_key]);
  },

  async list() {
    return checked(await client.listCollections()).data.map((c) => c.name);
  },

  async drop({ collection }) {
    checked(await client.releaseCollection({ collection_name: collection }));
    checked(await client.dropCollection({ collection_name: collection }));
  },

  async delete({ collection, filter }) {
    checked(await client.delete({ collection_name: collection, filter }));
  },

  async search(request) {
    const data = request.vectors ?? request.texts;
    const { results } = checked(
      await client.search({
        ...reading(request),
        data,
        anns_field: request.field,
        group_by_field: request.group,
        params: request.params,
      }),
    );
    // The SDK unwraps the hits of a lone query, and gives no lists if there are no hits at all.
    const lists = data.length === 1 ? [results] : results;
    return data.map((_, i) => (lists[i] ?? []).map(asHit));
  },

  async hybrid(request) {
    const { results } = checked(
      await client.hybridSearch({
        ...reading(request),
        data: request.vectors.map((data) => ({
          data,
          anns_field: request.field,
        })),
        rerank: sdk.RRFRanker(60),
      }),
    );
    return [results.map(asHit)];
  },

  async query(request) {
    const { data } = checked(await client.query(reading(request)));
    return data.map(({ $meta, ...row }) => ({ ...row, ...$meta }));
  },

  async get(request) {
    const { ids } = request;
    return checked(await client.get({ ...reading(request), ids })).data;
  },

  async count({ collection, filter }) {
    const request = { collection_name: collection, expr: filter };
    return checked(await client.count(request)).data;
  },

  query_pages(request) {
    const batchSize = request.batch;
    return pagesOf(client.queryIterator({ ...reading(request), batchSize }));
  },

  async search_pages(request) {
    const iterator = client.searchIterator({
      ...reading(request),
      data: request.vectors[0],
      anns_field: request.field,
      batchSize: request.batch,
    });
    const { refresh } = request;
    const pages = await pagesOf(
      iterator,
      refresh && (() => calls.refresh(refresh)),
    );
    return pages.map((page) => page.map(asHit));
  },
};

async function main() {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const request = JSON.parse(line);
    const reply = await calls[request.call](request).then(
      (result) => ({ result: result ?? null }),
      (error) => ({ error: error.message }),
    );
    console.log(JSON.stringify(reply));
  }
  await client?.closeConnection();
}

main();

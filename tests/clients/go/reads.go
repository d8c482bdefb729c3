package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/milvus-io/milvus/client/v2/column"
	"github.com/milvus-io/milvus/client/v2/entity"
	"github.com/milvus-io/milvus/client/v2/index"
	milvus "github.com/milvus-io/milvus/client/v2/milvusclient"
)

func search(ctx context.Context, r request) (any, error) {
	var queries []entity.Vector
	for _, vector := range r.Vectors {
		queries = append(queries, vector)
	}
	for _, text := range r.Texts {
		queries = append(queries, entity.Text(text))
	}
	option := milvus.NewSearchOption(r.Collection, r.Limit, queries).
		WithANNSField(r.Field).WithFilter(r.Filter).WithOffset(r.Offset).
		WithGroupByField(r.Group).WithPartitions(r.Partitions...).WithOutputFields(r.Fields...)
	for name, value := range r.Values {
		option.WithTemplateParam(name, value)
	}
	if r.Params != nil {
		params := index.NewCustomAnnParam()
		for name, value := range r.Params {
			params.WithExtraParam(name, value)
		}
		option.WithAnnParam(params)
	}
	sets, err := client.Search(ctx, option)
	return each(sets, err, hitsOf)
}

func hybrid(ctx context.Context, r request) (any, error) {
	var searches []*milvus.AnnRequest
	for _, vector := range r.Vectors {
		searches = append(searches, milvus.NewAnnRequest(r.Field, r.Limit, vector))
	}
	sets, err := client.HybridSearch(ctx,
		milvus.NewHybridSearchOption(r.Collection, r.Limit, searches...).
			WithReranker(milvus.NewRRFReranker()).WithOffset(r.Offset).WithOutputFields(r.Fields...))
	return each(sets, err, hitsOf)
}

func query(ctx context.Context, r request) (any, error) {
	option := milvus.NewQueryOption(r.Collection).
		WithFilter(r.Filter).WithPartitions(r.Partitions...).WithOutputFields(r.Fields...)
	if r.Limit > 0 {
		option.WithLimit(r.Limit).WithOffset(r.Offset)
	}
	for name, value := range r.Values {
		option.WithTemplateParam(name, value)
	}
	set, err := client.Query(ctx, option)
	if err != nil {
		return nil, err
	}
	return rowsOf(set)
}

func get(ctx context.Context, r request) (any, error) {
	var numbers []int64
	var texts []string
	var ids column.Column
	if json.Unmarshal(r.IDs, &numbers) == nil {
		ids = column.NewColumnInt64(r.Key, numbers)
	} else if err := json.Unmarshal(r.IDs, &texts); err == nil {
		ids = column.NewColumnVarChar(r.Key, texts)
	} else {
		return nil, err
	}
	set, err := client.Get(ctx,
		milvus.NewQueryOption(r.Collection).WithIDs(ids).WithOutputFields(r.Fields...))
	if err != nil {
		return nil, err
	}
	return rowsOf(set)
}

func count(ctx context.Context, r request) (any, error) {
	set, err := client.Query(ctx,
		milvus.NewQueryOption(r.Collection).WithFilter(r.Filter).WithOutputFields("count(*)"))
	if err != nil {
		return nil, err
	}
	return set.GetColumn("count(*)").GetAsInt64(0)
}

func queryPages(ctx context.Context, r request) (any, error) {
	iterator, err := client.QueryIterator(ctx, milvus.NewQueryIteratorOption(r.Collection).
		WithBatchSize(r.Batch).WithFilter(r.Filter).WithOutputFields(r.Fields...))
	if err != nil {
		return nil, err
	}
	sets, err := pagesOf(ctx, iterator)
	return each(sets, err, rowsOf)
}

func searchPages(ctx context.Context, r request) (any, error) {
	iterator, err := client.SearchIterator(ctx,
		milvus.NewSearchIteratorOption(r.Collection, r.Vectors[0]).WithANNSField(r.Field).
			WithBatchSize(r.Batch).WithFilter(r.Filter).WithOutputFields(r.Fields...))
	if err != nil {
		return nil, err
	}
	sets, err := pagesOf(ctx, iterator)
	return each(sets, err, hitsOf)
}

func pagesOf(ctx context.Context, iterator milvus.QueryIterator) ([]milvus.ResultSet, error) {
	var pages []milvus.ResultSet
	for {
		page, err := iterator.Next(ctx)
		if errors.Is(err, io.EOF) {
			return pages, nil
		}
		if err != nil {
			return nil, err
		}
		pages = append(pages, page)
	}
}

// Makes each call on standard input with the Go client, and prints what came of it.
// tests/clients/drivers.py describes the lines.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/milvus-io/milvus/client/v2/entity"
	"github.com/milvus-io/milvus/client/v2/index"
	milvus "github.com/milvus-io/milvus/client/v2/milvusclient"
)

type request struct {
	Call, Address, Token                  string
	Collection, Field, Filter, Group, Key string
	Fields, Partitions, Texts             []string
	Vectors                               []entity.FloatVector
	Values, Params                        map[string]any
	IDs                                   json.RawMessage
	Limit, Offset, Batch                  int
}

var client *milvus.Client

var calls = map[string]func(context.Context, request) (any, error){
	"connect":      connect,
	"load":         load,
	"describe":     describe,
	"list":         list,
	"drop":         drop,
	"delete":       deleteRows,
	"search":       search,
	"hybrid":       hybrid,
	"query":        query,
	"get":          get,
	"count":        count,
	"query_pages":  queryPages,
	"search_pages": searchPages,
}

func connect(ctx context.Context, r request) (_ any, err error) {
	if client != nil {
		client.Close(ctx)
	}
	client, err = milvus.New(ctx, &milvus.ClientConfig{Address: r.Address, APIKey: r.Token})
	return nil, err
}

func load(ctx context.Context, r request) (any, error) {
	option := milvus.NewCreateIndexOption(r.Collection, r.Field, index.NewAutoIndex(entity.L2))
	indexing, err := client.CreateIndex(ctx, option)
	if err != nil {
		return nil, err
	}
	if err := indexing.Await(ctx); err != nil {
		return nil, err
	}
	loading, err := client.LoadCollection(ctx, milvus.NewLoadCollectionOption(r.Collection))
	if err != nil {
		return nil, err
	}
	return nil, loading.Await(ctx)
}

func describe(ctx context.Context, r request) (any, error) {
	found, err := client.DescribeCollection(ctx, milvus.NewDescribeCollectionOption(r.Collection))
	if err != nil {
		return nil, err
	}
	var fields [][]any
	for _, field := range found.Schema.Fields {
		kind := fmt.Sprint(field.ProtoMessage().DataType)
		fields = append(fields, []any{field.Name, kind, field.PrimaryKey})
	}
	return fields, nil
}

func list(ctx context.Context, _ request) (any, error) {
	names, err := client.ListCollections(ctx, milvus.NewListCollectionOption())
	return append([]string{}, names...), err
}

func drop(ctx context.Context, r request) (any, error) {
	err := client.ReleaseCollection(ctx, milvus.NewReleaseCollectionOption(r.Collection))
	if err != nil {
		return nil, err
	}
	return nil, client.DropCollection(ctx, milvus.NewDropCollectionOption(r.Collection))
}

func deleteRows(ctx context.Context, r request) (any, error) {
	return client.Delete(ctx, milvus.NewDeleteOption(r.Collection).WithExpr(r.Filter))
}

func answer(r request) map[string]any {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	result, err := calls[r.Call](ctx, r)
	if err != nil {
		return map[string]any{"error": err.Error()}
	}
	return map[string]any{"result": result}
}

func main() {
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for in.More() {
		var r request
		if err := in.Decode(&r); err != nil {
			log.Fatal(err)
		}
		if err := out.Encode(answer(r)); err != nil {
			log.Fatal(err)
		}
	}
}

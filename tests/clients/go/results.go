package main

import (
	"encoding/json"
	"reflect"

	"github.com/milvus-io/milvus/client/v2/column"
	"github.com/milvus-io/milvus/client/v2/entity"
	milvus "github.com/milvus-io/milvus/client/v2/milvusclient"
)

type object = map[string]any

// each converts the result sets of a call, unless it failed.
func each(
	sets []milvus.ResultSet, err error, convert func(milvus.ResultSet) ([]object, error),
) (any, error) {
	converted := make([][]object, len(sets))
	for i := 0; i < len(sets) && err == nil; i++ {
		converted[i], err = convert(sets[i])
	}
	return converted, err
}

func hitsOf(set milvus.ResultSet) ([]object, error) {
	rows, err := rowsOf(set)
	for i, row := range rows {
		rows[i] = object{"score": set.Scores[i], "row": row}
	}
	return rows, err
}

func rowsOf(set milvus.ResultSet) ([]object, error) {
	if set.Err != nil {
		return nil, set.Err
	}
	columns := set.Fields
	if set.IDs != nil {
		columns = append(columns, set.IDs)
	}
	rows := make([]object, set.ResultCount)
	for i := range rows {
		rows[i] = object{}
		for _, from := range columns {
			value, err := valueAt(from, i)
			if err != nil {
				return nil, err
			}
			rows[i][from.Name()] = value
		}
	}
	return rows, nil
}

// valueAt gives a value in a form that encoding/json writes plainly.
func valueAt(from column.Column, row int) (any, error) {
	if null, err := from.IsNull(row); null || err != nil {
		return nil, err
	}
	value, err := from.Get(row)
	if err != nil {
		return nil, err
	}
	if _, dynamic := from.(*column.ColumnDynamic); dynamic {
		return json.RawMessage(value.(string)), nil
	}
	switch typed := value.(type) {
	case []byte:
		return json.RawMessage(typed), nil
	case entity.Float16Vector:
		return typed.ToFloat32Vector(), nil
	case entity.BFloat16Vector:
		return typed.ToFloat32Vector(), nil
	case entity.BinaryVector:
		numbers := make([]int, len(typed))
		for i, bits := range typed {
			numbers[i] = int(bits)
		}
		return numbers, nil
	case entity.SparseEmbedding:
		entries := map[uint32]float32{}
		for i := range typed.Len() {
			position, weight, _ := typed.Get(i)
			entries[position] = weight
		}
		return entries, nil
	}
	if list := reflect.ValueOf(value); list.Kind() == reflect.Slice && list.IsNil() {
		return []any{}, nil
	}
	return value, nil
}

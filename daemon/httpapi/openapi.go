package httpapi

import (
	"fmt"
	"path"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"pillard/daemon/gate"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

const documentPath = ops.APIPath + "openapi.json"

const introduction = `Each operation is a POST of one JSON object, in which every field is optional. A write takes dry_run.
Durations are in nanoseconds. A result never holds a secret.`

// describe makes the OpenAPI document from the operations' declarations.
func describe(g *gate.Gate) *huma.OpenAPI {
	// Types of different packages may have one name.
	schemas := huma.NewMapRegistry("#/components/schemas/", func(t reflect.Type, hint string) string {
		for t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		return strings.TrimPrefix(path.Base(t.PkgPath())+"."+huma.DefaultSchemaNamer(t, hint), "ops.")
	})
	schemas.RegisterTypeAlias(reflect.TypeFor[ops.Value](), reflect.TypeFor[any]())
	schemas.RegisterTypeAlias(reflect.TypeFor[ops.Input](), reflect.TypeFor[string]())
	content := func(t reflect.Type, hint string) map[string]*huma.MediaType {
		return map[string]*huma.MediaType{jsonType: {Schema: schemas.Schema(t, true, hint)}}
	}
	doc := &huma.OpenAPI{
		OpenAPI:  "3.1.0",
		Info:     &huma.Info{Title: "pillard", Version: "1", Description: introduction},
		Security: []map[string][]string{{"token": {}}},
		Components: &huma.Components{
			Schemas: schemas, SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}},
		},
	}
	failure := &huma.Response{Description: "An error, whose code is as on the socket.", Content: content(reflect.TypeFor[errs.Error](), "")}
	for _, op := range g.Operations() {
		if !op.ForTokens() {
			continue
		}
		doc.AddOperation(&huma.Operation{
			OperationID: op.Name, Method: "POST", Path: ops.Route(op.Name), Tags: []string{string(op.Kind)},
			Description: fmt.Sprintf("For %s.", op.Rule.Who),
			RequestBody: &huma.RequestBody{Content: content(op.Request, op.Name+"Request")},
			Responses: map[string]*huma.Response{
				"200": {Description: "The result.", Content: content(op.Result, op.Name+"Result")}, "default": failure,
			},
		})
	}
	for _, schema := range schemas.Map() {
		schema.Required = nil
		for _, field := range schema.Properties {
			// Go encodes a nil map as null.
			field.Nullable = field.Nullable || field.Type == huma.TypeObject
		}
	}
	return doc
}

package api

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// The tests in cmd/apx hold the responses against the same file.
func TestOpenAPIHasExactlyTheRoutes(t *testing.T) {
	text, err := os.ReadFile("../../../docs/openapi.yaml")
	var document struct{ Paths map[string]map[string]any }
	if err != nil || yaml.Unmarshal(text, &document) != nil {
		t.Fatal("openapi.yaml cannot be read", err)
	}
	var described []string
	for path, operations := range document.Paths {
		for method := range operations {
			if method != "parameters" {
				described = append(described, strings.ToUpper(method)+" "+path)
			}
		}
	}
	slices.Sort(described)
	if served := slices.Sorted(maps.Keys(routes())); !slices.Equal(described, served) {
		t.Errorf("described:\n%s\nserved:\n%s", strings.Join(described, "\n"), strings.Join(served, "\n"))
	}
}

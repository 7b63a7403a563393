package api

import (
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"go.yaml.in/yaml/v3"

	"github.com/apx-runtimes/apx/host/internal/request"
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

// keysOf lists the JSON keys of a struct, with those of the groups that it embeds.
func keysOf[Body any](except ...string) (keys []string) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Body]()) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && !slices.Contains(except, key) {
			keys = append(keys, key)
		}
	}
	return slices.Sorted(slices.Values(keys))
}

func TestOpenAPIAndTheWebFormHaveExactlyTheArguments(t *testing.T) {
	document, err := openapi3.NewLoader().LoadFromFile("../../../docs/openapi.yaml")
	if err != nil {
		t.Fatal(err)
	}
	described := func(path string) []string {
		body := document.Paths.Value(path).Post.RequestBody.Value.Content["application/json"]
		return slices.Sorted(maps.Keys(body.Schema.Value.Properties))
	}
	form, err := os.ReadFile("../web/page/options.js")
	if err != nil {
		t.Fatal(err)
	}
	var fields []string
	for _, match := range regexp.MustCompile(`(?m)^  \{ name: "(\w+)"`).FindAllSubmatch(form, -1) {
		fields = append(fields, string(match[1]))
	}
	type options struct {
		request.ModelChoice
		request.Options
		request.Naming
	}
	type everything struct {
		request.Args
		request.Naming
	}
	for name, c := range map[string]struct{ got, want []string }{
		"openapi.yaml, for a run":    {described("/api/projects/{pid}/runtime"), keysOf[runBody]()},
		"openapi.yaml, for a retry":  {described("/api/runtime-sessions/{id}/retry"), keysOf[attemptBody]("copy", "base")},
		"openapi.yaml, for landing":  {described("/api/projects/{pid}/batches/{name}/land"), keysOf[landBody]()},
		"openapi.yaml, for applying": {described("/api/projects/{pid}/batches/{name}/apply"), keysOf[checkBody]()},
		"openapi.yaml, for deciding": {described("/api/projects/{pid}/batches/{name}/accept"), keysOf[decisionBody]()},
		"the form in options.js":     {slices.Sorted(slices.Values(fields)), keysOf[options]()},
		// A client may not name any folder, or pass on arguments that could lift the permission.
		"the body of a run": {keysOf[runBody]("prompt", "background", "timeoutMs", "uuid", "project_check", "queue", "interrupt", "title", "task_ref"), keysOf[everything]("cwd", "runtime_arg")},
	} {
		if !slices.Equal(c.got, c.want) {
			t.Errorf("%s has\n%v\nand should have\n%v", name, c.got, c.want)
		}
	}
}

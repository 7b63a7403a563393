package plan

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
)

func TestWhichRuntimeOfAListStarts(t *testing.T) {
	// Choosing starts no plugin, so empty files do.
	plugins := t.TempDir()
	t.Setenv("APX_PLUGIN_PATH", plugins)
	for _, name := range []string{"a", "b", "c"} {
		if err := os.WriteFile(filepath.Join(plugins, "apx-runtime-"+name), nil, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	type spent = map[string]time.Duration
	allSpent := spent{"a": 3 * time.Hour, "b": time.Hour, "c": 2 * time.Hour}
	for name, c := range map[string]struct {
		spent
		patience       time.Duration
		unfit, refuses []string
		want           string
	}{
		"the first":                      {want: "a, waits false, 0 passed over, spares [b c], refused false"},
		"the first that is not spent":    {spent: spent{"a": time.Hour}, want: "b, waits false, 1 passed over, spares [c], refused false"},
		"the last, if all are":           {spent: allSpent, want: "c, waits false, 2 passed over, spares [], refused false"},
		"the first that is back in time": {spent: allSpent, patience: 4 * time.Hour, want: "b, waits true, 0 passed over, spares [], refused false"},
		"the last, if none is":           {spent: allSpent, patience: time.Minute, want: "c, waits false, 2 passed over, spares [], refused false"},
		"the first that has the options": {spent: spent{"b": time.Hour}, unfit: []string{"a"}, want: "c, waits false, 2 passed over, spares [], refused false"},
		"none, if none has them":         {unfit: []string{"a", "b", "c"}, want: "c, waits false, 2 passed over, spares [], refused true"},
		"none, after any other refusal":  {refuses: []string{"a"}, want: "a, waits false, 0 passed over, spares [b c], refused true"},
	} {
		planner := Planner{Store: session.Store{Home: home.Home(t.TempDir())}, Log: hclog.NewNullLogger()}
		chooser := planner.Chooser(run.Spec{Runtime: "a,b,c", WaitForQuota: c.patience})
		for runtime, length := range c.spent {
			chooser.QuotaOf(runtime).Spend(time.Now().Add(length))
		}
		tried, err := chooser.Next(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		passedOver, err := chooser.FirstFit(t.Context(), tried, func(next Choice) error {
			switch tried = next; {
			case slices.Contains(c.unfit, next.Runtime.Name):
				return unsupported{errors.New("no such option")}
			case slices.Contains(c.refuses, next.Runtime.Name):
				return errors.New("no such prompt")
			}
			return nil
		})
		got := fmt.Sprintf("%s, waits %t, %d passed over, spares %v, refused %t", tried.Runtime.Name, tried.Wait != nil, len(passedOver), chooser.Spares, err != nil)
		if got != c.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

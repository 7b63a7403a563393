//go:build real

package real

import (
	"fmt"
	"math"
	"testing"

	"github.com/apx-runtimes/apx/internal/modelserver"
	"github.com/apx-runtimes/apx/sdk"
)

// requestCost is what one of the scripted model's answers costs at the prices of setPrice.
const requestCost = ((modelserver.InputTokens-modelserver.CachedTokens)*1000 + modelserver.CachedTokens*100 + modelserver.OutputTokens*10_000) / 1e6

func (w *world) setPrice(model string) {
	w.write("~/.apx/runtimes.toml", fmt.Sprintf("[price.%q]\ninput = 1000\ncached_input = 100\noutput = 10000\n", model))
}

func (w *world) wantCostOf(r record, requests int) {
	w.t.Helper()
	if r.CostUSD == nil || math.Abs(*r.CostUSD-float64(requests)*requestCost) > 1e-6 {
		w.t.Errorf("%d requests cost %v, and the record is %s", requests, float64(requests)*requestCost, r.stdout)
	}
}

func TestAPriceGivesACostAndKeepsALimit(t *testing.T) {
	eachOf(t, []cli{codex, geminiCLI, qwenCode}, func(t *testing.T, w *world, c cli) {
		model := w.run(c, "Hello.").Model
		asked := len(w.model.Requests())
		refused := w.exec("", "apx", "run", "--runtime", c.id, "--max-cost", "5", "Hello.")
		wantAll(t, "the refusal", refused.stderr, fmt.Sprintf("[price.%q]", model))
		if refused.exit != 2 || len(w.model.Requests()) > asked {
			t.Errorf("it exited with %d, after %d requests", refused.exit, len(w.model.Requests())-asked)
		}

		w.setPrice(model)
		first := w.run(c, "<<write {project}/one.txt 1>>", "--max-cost", "5")
		w.wantCompleted(first)
		w.wantCostOf(first, 2)
		w.wantCostOf(w.send(first, "Again."), 1)

		// If apx did not stop it, it would wait for ever.
		stopped := w.run(c, "<<write {project}/two.txt 2>><<hang>>", "--max-cost", "0.1", "--timeout", "120", "--sandbox")
		w.wantFailureOfKind(stopped, string(sdk.KindBudget), "--max-cost is $0.1")
		w.wantCostOf(stopped, 1)
	})
}

func TestASubAgentsTokensAreCounted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.setPrice(w.run(geminiCLI, "Hello.").Model)
	asked := len(w.model.Requests())

	r := w.run(geminiCLI, `<<tool invoke_agent {"agent_name":"generalist","prompt":"Look."}>><<hang>>`, "--max-cost", fmt.Sprint(1.5*requestCost), "--timeout", "120")

	w.wantFailureOfKind(r, string(sdk.KindBudget), "")
	if answered := len(w.model.Requests()) - asked - 1; r.InputTokens < answered*modelserver.InputTokens {
		t.Errorf("%d tokens for %d answers", r.InputTokens, answered)
	}
}

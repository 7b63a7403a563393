package claudecode

import (
	"fmt"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestAStoppedRunKeepsWhatItUsed(t *testing.T) {
	said := func(id string, output int) string {
		return fmt.Sprintf(`{"type":"assistant","message":{"id":%q,"usage":{"input_tokens":70,"cache_read_input_tokens":30,"output_tokens":%d}}}`+"\n", id, output)
	}
	exited := func(input, output int, cost float64) string {
		return fmt.Sprintf(`{"type":"cost-state","totalCostUSD":%g,"modelUsage":{"m":{"inputTokens":%d,"outputTokens":%d}}}`+"\n", cost, input, output)
	}
	const firstResult = `{"type":"result","model_usage_since_last_result":{"m":{"inputTokens":100,"outputTokens":20,"costUSD":1}}}` + "\n"
	twoMessages := said("a", 1) + said("a", 1) + said("b", 1)
	earlier := said("old", 20) + exited(100, 20, 1)
	recorded := earlier + said("a", 20) + said("a", 20) + said("b", 20)

	for name, test := range map[string]struct{ stdout, transcript, want string }{
		"no transcript":          {twoMessages, "", "200/2/?"},
		"killed":                 {twoMessages, recorded, "200/40/?"},
		"with a side request":    {twoMessages, recorded + exited(350, 65, 3.5), "250/45/2.5"},
		"cut off in a message":   {twoMessages, earlier + said("a", 20) + exited(200, 40, 2), "200/21/1"},
		"continued since":        {twoMessages, recorded + exited(300, 60, 3) + said("later", 20) + exited(400, 80, 4), "200/40/2"},
		"after a result":         {said("a", 1) + firstResult + said("b", 1), recorded + exited(300, 60, 3), "200/40/2"},
		"killed after a result":  {said("a", 1) + firstResult + said("b", 1), recorded, "200/40/?"},
		"before the first reply": {"", earlier, "?/?/?"},
	} {
		t.Run(name, func(t *testing.T) {
			c := sdktest.Context(t)
			sdktest.WriteFile(t, c.Env["HOME"], ".claude/projects/-p/id.jsonl", test.transcript)
			result := sdktest.Parse(t, Runtime{}, c, sdktest.Output{Stdout: started + test.stdout, Exit: -1, End: sdk.EndCancel})
			sdktest.Equal(t, sdktest.Usage(result), test.want)
			sdktest.Equal(t, string(result.State), unknownCost)
		})
	}
}

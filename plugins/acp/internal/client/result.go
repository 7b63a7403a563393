package client

import (
	"cmp"
	"context"
	"slices"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/report"
)

type usage struct{ InputTokens, OutputTokens, TotalTokens, CachedReadTokens, CachedWriteTokens int64 }

func (cl Client) ParseResult(_ context.Context, c sdk.Context, o sdk.Outcome) (sdk.Result, error) {
	saved := readState(c)
	talk := newConversation(cl, saved.Plan)
	talk.links = cl.newLinks(c, saved.Plan.Policy.Level, true)
	err := o.Lines(func(line sdk.Line) {
		for _, q := range talk.Output(line).Questions {
			talk.Answer(q.ID, slices.Contains(o.Allowed, q.ID))
		}
	})
	if err != nil {
		return sdk.Result{}, err
	}
	talk.endHistory()
	var log SessionLog
	if cl.ReadLog != nil && talk.turn.begun {
		log = cl.ReadLog(c, talk.session.SessionID)
	}
	talk.takeBackDoubts(log)
	talk.judgeTurn()
	talk.countTokens()
	if cost := talk.turn.sessionCost; cost != nil {
		talk.report.AddCost(report.Increase(saved.Before.CostUSD, *cost))
		saved.Totals.CostUSD = *cost
	}
	talk.addLog(log, &saved)
	result := talk.report.Result(o.End, cmp.Or(cl.Login, "log in with the agent's own command, or set its API key"))
	if talk.step == stepInitialize && o.End == sdk.EndTimeout {
		result.Failure = &sdk.Failure{Kind: sdk.KindInvalidRequest, Message: "it never answered ACP's first request", Hint: checkCommand}
	}
	if end := talk.turn.end; end != nil && end.Usage != nil && result.InputTokens != nil {
		result.Usage = []sdk.Usage{{InputTokens: *result.InputTokens, CachedTokens: end.Usage.CachedReadTokens, OutputTokens: *result.OutputTokens}}
	}
	result.IgnoreExitCode = result.Failure == nil // the protocol gives it no meaning
	if talk.turn.begun {
		saved.LastReply = fingerprintOf(result.Reply)
	}
	if saved.Plan.HasImages && cl.ImageModels != nil && result.Failure == nil {
		saved.ImageModel = result.Model
	}
	result.State = Encode(saved)
	return result, nil
}

// judgeTurn does not take end_turn for success: agents also give it after an error, and when they are stopped among retries.
func (c *conversation) judgeTurn() {
	t := c.turn
	switch {
	case t.end == nil:
	case t.isCutByDenial(*t.end):
		c.report.Fail(sdk.KindRuntime, "it kept asking for what it may not do, and never finished; see what was denied, and use --allow, --ask or a wider --permission")
	case t.end.StopReason == "end_turn" && (t.answered || t.usedTools && !t.retried):
		c.report.Finished = true
	case t.end.StopReason == "refusal":
		c.onRefusal()
	case t.retried && !t.answered, t.failed: // the report has the reason
	case t.end.StopReason == "end_turn":
		c.report.Fail(sdk.KindRuntime, "the agent ended its turn with no answer; run it by hand to see why")
	default:
		c.report.Fail(sdk.KindRuntime, "the agent stopped early: "+t.end.StopReason)
	}
}

func (c *conversation) countTokens() {
	if c.turn.end == nil || c.turn.end.Usage == nil {
		return
	}
	// These two count only the turn's last request, and no number is better than one that is far too low.
	if name := c.agent.AgentInfo.Name; (c.turn.usedTools || c.turn.resumptions > 0) && (name == "Kilo" || name == "OpenCode") {
		return
	}
	u := c.turn.end.Usage
	input := u.InputTokens
	// Only the total shows whether an agent counts cached tokens as input, and thinking as output.
	if withCached := input + u.CachedReadTokens + u.CachedWriteTokens; withCached+u.OutputTokens <= u.TotalTokens {
		input = withCached
	}
	c.report.AddTokens(input, max(u.OutputTokens, u.TotalTokens-input))
}

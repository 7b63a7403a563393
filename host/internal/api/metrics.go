package api

import (
	"time"

	"github.com/apx-runtimes/apx/host/internal/metrics"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// metrics are read from the records, so they count every run of the home, whatever started it. Pruning can lower them, so they are gauges.
func (c *call) metrics() (any, error) {
	const window = 24 * time.Hour
	runs := metrics.Gauge("apx_runs", "Runs that started in the last 24 hours.")
	waiting := metrics.Gauge("apx_runs_waiting", "Those of them that are running but wait.")
	failedChecks := metrics.Gauge("apx_runs_check_failed", "Those of them that completed and failed their check.")
	cost := metrics.Gauge("apx_cost_usd", "What they have cost, as far as their runtimes said.")
	tokens := metrics.Gauge("apx_tokens", "The tokens that they have used, as far as their runtimes said.")
	for _, reason := range []session.Wait{session.ForSlot, session.ForQuota, session.ForAnswer, session.ForWorker} {
		waiting.Add(0, "for", string(reason))
	}
	for r, err := range c.service.All(c.Context(), service.Filter{AllProjects: true, Since: time.Now().Add(-window)}) {
		if err != nil {
			return nil, err
		}
		runs.Add(1, "runtime", r.Runtime, "status", string(r.Status))
		if r.WaitingFor != "" {
			waiting.Add(1, "for", string(r.WaitingFor))
		}
		if r.FailedCheck() {
			failedChecks.Add(1, "runtime", r.Runtime)
		}
		if r.CostUSD != nil {
			cost.Add(*r.CostUSD, "runtime", r.Runtime)
		}
		if r.InputTokens != nil {
			tokens.Add(float64(*r.InputTokens), "runtime", r.Runtime, "direction", "input")
		}
		if r.OutputTokens != nil {
			tokens.Add(float64(*r.OutputTokens), "runtime", r.Runtime, "direction", "output")
		}
	}
	uptime := metrics.Gauge("apx_daemon_uptime_seconds", "How long the daemon has been up.").Add(time.Since(c.started).Round(time.Second).Seconds())
	c.w.Header().Set("Content-Type", metrics.ContentType)
	metrics.Write(c.w, uptime, runs, waiting, failedChecks, cost, tokens)
	return nil, nil
}

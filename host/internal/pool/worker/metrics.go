package worker

import (
	"maps"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/metrics"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// counts is what this process has done.
type counts struct {
	mu sync.Mutex
	// outcomes counts takes by runtime and outcome, and cost adds up dollars by runtime.
	outcomes map[[2]string]float64
	cost     map[string]float64
}

func (c *counts) add(outcome string, r session.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.outcomes == nil {
		c.outcomes = map[[2]string]float64{}
		c.cost = map[string]float64{}
	}
	c.outcomes[[2]string{r.Runtime, outcome}]++
	if r.CostUSD != nil {
		c.cost[r.Runtime] += *r.CostUSD
	}
}

func (c *counts) read() (outcomes map[[2]string]float64, cost map[string]float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.outcomes), maps.Clone(c.cost)
}

// serveMetrics serves for as long as the process lives. A port alone is on loopback.
func (w *worker) serveMetrics(address string) error {
	if _, err := strconv.Atoi(address); err == nil {
		address = "127.0.0.1:" + address
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fault.Usage.Errorf("--metrics: %w; give a free PORT or HOST:PORT", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(response http.ResponseWriter, _ *http.Request) {
		response.Header().Set("Content-Type", metrics.ContentType)
		metrics.Write(response, w.metrics()...)
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	go server.Serve(listener) //nolint:errcheck // nothing closes the listener
	w.log.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	return nil
}

func (w *worker) metrics() []metrics.Family {
	self := w.describe()
	oneIf := map[bool]float64{true: 1}
	paused := metrics.Gauge("apx_worker_paused", "Whether it takes no work for a runtime, as when that is out of quota.")
	for _, runtime := range self.Runtimes {
		paused.Add(oneIf[self.Paused[runtime] != ""], "runtime", runtime)
	}
	tasks := metrics.Counter("apx_worker_tasks_total", "Tasks that have ended here: with a status, or as handed_back, died or lost.")
	dollars := metrics.Counter("apx_worker_cost_usd_total", "What they have cost, as far as their runtimes said.")
	outcomes, cost := w.counts.read()
	for key, count := range outcomes {
		tasks.Add(count, "runtime", key[0], "outcome", key[1])
	}
	for runtime, usd := range cost {
		dollars.Add(usd, "runtime", runtime)
	}
	return []metrics.Family{
		metrics.Gauge("apx_worker_connected", "Whether the pool answers.").Add(oneIf[w.isSteadyFor(0)]),
		metrics.Gauge("apx_worker_draining", "Whether it is finishing its tasks in order to stop.").Add(oneIf[self.Draining]),
		metrics.Gauge("apx_worker_jobs", "How many tasks it can have at once.").Add(float64(self.Jobs)),
		metrics.Gauge("apx_worker_busy", "How many it has.").Add(float64(self.Busy)),
		paused, tasks, dollars,
	}
}

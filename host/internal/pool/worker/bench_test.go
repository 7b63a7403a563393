package worker

import (
	"context"
	"fmt"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/pool/link"
	"github.com/apx-runtimes/apx/host/internal/pool/server"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// instant reads a task and starts nothing. All else that a worker does with it is real.
type instant struct {
	link *link.Link
	done *sync.WaitGroup
}

func (i instant) execute(ctx context.Context, t *take) (ending, error) {
	defer i.done.Done()
	err := i.link.GetJSON(ctx, link.TaskBlob(t.Task), new(pool.Task))
	return ending{Result: pool.Result{Record: session.Record{Status: session.Completed}}}, err
}

func (instant) abandon(*take) {}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // which fails only for a wrong argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkPoolWorkers has the server and every worker in this process, each worker with a home and a connection of its own.
func BenchmarkPoolWorkers(b *testing.B) {
	const tasks = 3000
	for _, count := range []int{4, 200} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			served := pool.Pool{Home: home.Home(b.TempDir()), Name: "team"}
			submitter := serve(b, served)
			var done, working sync.WaitGroup
			done.Add(tasks)
			for i := range tasks {
				id := fmt.Sprintf("%012x", i)
				check(b, submitter.PutJSON(b.Context(), link.TaskBlob(id), pool.Task{Job: run.Job{Prompt: "Do it."}}))
				check(b, submitter.Create(b.Context(), pool.State{ID: id, Runtimes: []string{"instant"}, Needs: sdk.Edit, Phase: pool.Queued}))
				check(b, submitter.Enqueue(b.Context(), link.Lane{Runtime: "instant", Needs: sdk.Edit}, id))
			}
			var workers []*worker
			for i := range count {
				l := join(b, served)
				self := pool.Worker{Name: fmt.Sprint("worker-", i), Runtimes: []string{"instant"}, Permission: sdk.Edit, Jobs: 1}
				workers = append(workers, &worker{link: l, log: hclog.NewNullLogger(), executor: instant{l, &done}, roster: newRoster(self)})
			}
			draining, drain := context.WithCancel(b.Context())
			began := time.Now()
			cpuBefore := cpuTime()
			for _, w := range workers {
				working.Go(func() {
					if err := w.work(draining); err != nil {
						b.Error(err)
					}
				})
			}
			done.Wait()
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(time.Since(began).Seconds()*1000/tasks, "ms-a-task")
			b.ReportMetric((cpuTime()-cpuBefore).Seconds()*1000/tasks, "cpu-ms-a-task")
			drain()
			working.Wait()
		})
	}
}

func serve(b *testing.B, p pool.Pool) *link.Link {
	ctx, stop := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(ctx, p, "127.0.0.1:0", hclog.NewNullLogger()); err != nil {
			b.Error(err)
		}
	})
	b.Cleanup(serving.Wait)
	b.Cleanup(stop)
	check(b, poll.Until(ctx, func() (bool, error) { return files.Size(p.File()) > 0 || b.Failed(), nil }))
	return join(b, p)
}

func join(b *testing.B, served pool.Pool) *link.Link {
	p := pool.Pool{Home: home.Home(b.TempDir()), Name: served.Name}
	file, err := os.ReadFile(served.File())
	check(b, err)
	check(b, files.Write(p.File(), file, files.PrivateFile))
	l, err := link.Dial(b.Context(), p)
	check(b, err)
	b.Cleanup(l.Close)
	return l
}

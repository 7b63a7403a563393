package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

var poolTasks = flag.Int("pool-tasks", 24, "tasks in the test that breaks the parts of a pool; there is a fault for every three")

// poolPatience is short, so that most faults outlast it.
const poolPatience = 5 * time.Second

// poolTask leaves the id of its run in its change and in its result, and notes each start where all machines can.
const poolTask = `echo $APX_SESSION_ID >>$SHARED/starts; echo $APX_SESSION_ID >>task-%d.txt; sleep %.1f; echo APC_RESULT: $APX_SESSION_ID`

type cluster struct {
	*network
	servers, workers []*machine
	submitter        *machine
	residents        map[*machine]*resident
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{network: newNetwork(t), residents: map[*machine]*resident{}}
	var routes, servers []string
	for i := range 3 {
		server := c.addMachine(fmt.Sprint("server", i))
		c.servers = append(c.servers, server)
		c.workers = append(c.workers, c.addMachine(fmt.Sprint("worker", i)))
		routes = append(routes, `"nats://`+server.address+`:6222"`)
		servers = append(servers, `"nats://`+server.address+`:4222"`)
	}
	c.submitter = c.addMachine("submitter")
	for _, server := range c.servers {
		server.write("nats.conf", fmt.Sprintf(`server_name: %s
listen: "%s:4222"
authorization { user: apx, password: swordfish }
jetstream { store_dir: %q, sync_interval: always }
cluster { name: team, listen: "%[2]s:6222", routes: [%[4]s] }
`, server.name, server.address, server.home, strings.Join(routes, ", ")))
		c.start(server)
	}
	for _, h := range append(c.workers, c.submitter) {
		h.write(poolFile, "servers = ["+strings.Join(servers, ", ")+"]\nuser = 'apx'\npassword = 'swordfish'\n")
		h.env = append(h.env, "SHARED="+c.submitter.home, "APX_POOL_PATIENCE="+poolPatience.String())
	}
	c.awaitPool(c.submitter)
	for _, worker := range c.workers {
		c.start(worker)
	}
	return c
}

func (c *cluster) awaitPool(from *machine) {
	from.await("the cluster", func() bool { return from.command("pool", "status", "team").Run() == nil })
}

func (c *cluster) start(h *machine) {
	cmd := h.command("pool", "work", "team", "-j", "2", "--no-sandbox")
	ready := "working:"
	if slices.Contains(c.servers, h) {
		cmd = h.program(filepath.Join(bin, "nats-server"), "-c", h.path("nats.conf"))
		ready = "Server is ready"
	} else {
		c.awaitPool(h)
	}
	var err error
	c.residents[h], err = startResident(cmd, h.path("log"), ready)
	h.check(err)
}

// fault is one way to break the pool. It returns how to mend that.
type fault struct {
	name  string
	cause func(random *rand.Rand) (mend func())
}

func (c *cluster) faults() []fault {
	anyOf := func(random *rand.Rand, hosts []*machine) *machine { return hosts[random.IntN(len(hosts))] }
	powerCut := func(hosts ...*machine) func() {
		for _, h := range hosts {
			killProcessesOf(h.home)
		}
		return func() {
			for _, h := range hosts {
				c.start(h)
			}
		}
	}
	return []fault{
		{"a worker is killed", func(random *rand.Rand) func() {
			worker := anyOf(random, c.workers)
			c.residents[worker].kill()
			return func() { c.start(worker) }
		}},
		{"a worker's machine dies", func(random *rand.Rand) func() { return powerCut(anyOf(random, c.workers)) }},
		{"a worker is cut off", func(random *rand.Rand) func() { return anyOf(random, c.workers).cutOff() }},
		{"a server dies", func(random *rand.Rand) func() { return powerCut(anyOf(random, c.servers)) }},
		{"all servers die", func(*rand.Rand) func() { return powerCut(c.servers...) }},
		{"a server is cut off", func(random *rand.Rand) func() { return anyOf(random, c.servers).cutOff() }},
		{"a server is cut off from its peers alone", func(random *rand.Rand) func() {
			server := anyOf(random, c.servers)
			return server.cutFrom(slices.DeleteFunc(slices.Clone(c.servers), func(h *machine) bool { return h == server })...)
		}},
		{"the submitter dies or is cut off", func(random *rand.Rand) func() {
			if random.IntN(2) == 0 {
				return c.submitter.cutOff()
			}
			killProcessesOf(c.submitter.home)
			return func() { c.submitter.apx("session", "list") }
		}},
	}
}

// submit goes on with the batch until its runner has started, unless it has ended. The pool may be electing a leader.
func (c *cluster) submit() {
	u := c.submitter
	u.await("the batch to start", func() bool {
		said, err := u.command("batch", "run", u.path("tasks.txt"), "--pool", "team", "-r", "script", "--background").CombinedOutput()
		return err == nil || strings.Contains(string(said), "nothing was run")
	})
}

func TestKillingAndPartitioningAPoolLeavesOneResultForEachTask(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat(filepath.Join(bin, "nats-server")); err != nil {
		if output, err := exec.Command("go", "build", "-o", bin+"/nats-server", "github.com/nats-io/nats-server/v2").CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	if !inOwnNetwork(t) {
		return
	}
	random := rand.New(rand.NewPCG(*seed, 0))
	c := newCluster(t)
	t.Cleanup(c.showLogsAfterFailure)
	u := c.submitter
	u.commitProject()
	var lines []string
	for i := range *poolTasks {
		lines = append(lines, fmt.Sprintf(poolTask, i, 6+12*random.Float64()))
	}
	u.write("tasks.txt", strings.Join(lines, "\n"))

	// The first fault strikes while the tasks are being sent.
	first, _, _ := u.start("batch", "run", u.path("tasks.txt"), "--pool", "team", "-r", "script", "--background")
	struck := 1 + random.IntN(*poolTasks/2)
	u.await("some tasks to be sent", func() bool { return u.count(".apx/runs/*/pool.json") >= struck })
	killProcessesOf(u.home)
	_ = first.Wait()
	c.submit()

	var due []fault
	for range *poolTasks / 3 {
		if len(due) == 0 {
			due = c.faults()
			random.Shuffle(len(due), func(i, j int) { due[i], due[j] = due[j], due[i] })
		}
		length := time.Duration((0.2 + 2*random.Float64()) * float64(poolPatience))
		t.Logf("%s %s, for %s", time.Now().Format(time.TimeOnly), due[0].name, length.Round(time.Second))
		mend := due[0].cause(random)
		time.Sleep(length) // the fault's own length, which nothing waits for
		mend()
		c.awaitPool(u)
		due = due[1:]
	}
	c.submit()
	c.awaitEnd()
	c.checkResults()
}

// awaitEnd gives up only when nothing has ended for a long time.
func (c *cluster) awaitEnd() {
	u := c.submitter
	open := func() (count int) {
		for _, task := range u.batchStatus("tasks") {
			if task.State == "running" || task.State == "queued" {
				count++
			}
		}
		return count
	}
	for left := open(); left > 0; left = open() {
		u.await("one more task to end", func() bool {
			time.Sleep(time.Second) // each look reads every record
			return open() < left
		})
	}
}

func (c *cluster) checkResults() {
	u := c.submitter
	if sessions := u.sessions(); len(sessions) != *poolTasks {
		c.Errorf("%d tasks have %d sessions", *poolTasks, len(sessions))
	}
	given := 0
	for i, task := range u.batchStatus("tasks") {
		// Three of the faults can strike one task, which is then rightly given up.
		if task.State == "failed" && strings.Contains(task.Detail, "may be what kills them") {
			given++
			continue
		}
		if task.State != "passed" {
			c.Errorf("%+v", task)
			continue
		}
		u.apx("session", "apply", task.Session)
		if written := u.read(fmt.Sprintf("project/task-%d.txt", i)); written != task.Detail+"\n" {
			c.Errorf("%s has the result of the run %s, and the change of %q", task.Name, task.Detail, written)
		}
	}
	starts := strings.Fields(u.read("starts"))
	if slices.Sort(starts); len(slices.Compact(slices.Clone(starts))) != len(starts) {
		c.Errorf("a run was started twice: %s", starts)
	}
	c.Logf("%d tasks took %d runs; %d were given up", *poolTasks, len(starts), given)
	if given > *poolTasks/10 {
		c.Errorf("%d tasks were given up", given)
	}
	for _, worker := range c.workers {
		worker.await("the late runs to be stopped", func() bool {
			return len(worker.processes("__supervise")) == 0 && worker.count(".apx/pools/team/takes/*") == 0
		})
	}
	var status struct {
		Queue []any
		Runs  []struct{ ID, Status string }
	}
	u.check(json.Unmarshal([]byte(u.apx("pool", "status", "team", "--json", "--last", "10000")), &status))
	if len(status.Queue) > 0 || len(status.Runs) != *poolTasks {
		c.Errorf("the pool has %+v", status)
	}
}

func (c *cluster) showLogsAfterFailure() {
	if !c.Failed() {
		return
	}
	status, _ := c.submitter.command("pool", "status", "team").CombinedOutput()
	c.Logf("%s\nthe follower:\n%s", status, c.submitter.read(".apx/pools/team/follower.log"))
	for _, worker := range c.workers {
		c.Logf("%s:\n%s", worker.name, worker.read("log"))
	}
}

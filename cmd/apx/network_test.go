package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

const insideVariable = "APX_TEST_NETWORK"

// inOwnNetwork runs the test again in a network namespace of its own, where it is true.
func inOwnNetwork(t *testing.T) bool {
	if os.Getenv(insideVariable) != "" {
		return true
	}
	unshare := []string{"--user", "--map-root-user", "--net"}
	if runtime.GOOS != "linux" || exec.Command("unshare", append(unshare, "ip", "link", "add", "try", "type", "bridge")...).Run() != nil {
		if os.Getenv("CI") != "" {
			t.Fatal("network namespaces cannot be made")
		}
		t.Skip("needs network namespaces, unshare and ip")
	}
	args := append(unshare, os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	for _, arg := range os.Args[1:] {
		if !strings.HasPrefix(arg, "-test.") || strings.HasPrefix(arg, "-test.timeout") {
			args = append(args, arg)
		}
	}
	again := exec.Command("unshare", args...)
	again.Env = append(os.Environ(), insideVariable+"="+bin)
	output, err := again.CombinedOutput()
	t.Logf("%s", output)
	if err != nil {
		t.Fatal(err)
	}
	return false
}

// network is a bridge, which leads nowhere else.
type network struct {
	*testing.T
	hosts int
}

func newNetwork(t *testing.T) *network {
	n := &network{T: t}
	n.run("ip", "link", "add", "bridge0", "type", "bridge")
	n.run("ip", "link", "set", "bridge0", "up")
	return n
}

func (n *network) run(command ...string) {
	n.Helper()
	if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		n.Fatalf("%q: %v\n%s", command, err, output)
	}
}

// machine is a user with a network namespace on the bridge.
type machine struct {
	*user
	network *network
	name    string
	address string
	// holder is the process that keeps the namespace.
	holder string
}

func (n *network) addMachine(name string) *machine {
	n.hosts++
	holder := exec.Command("unshare", "--net", "sh", "-c", "echo; exec cat")
	stdin, _ := holder.StdinPipe()
	stdout, _ := holder.StdoutPipe()
	h := &machine{user: newUser(n.T), network: n, name: name, address: fmt.Sprintf("10.99.0.%d", n.hosts)}
	h.check(holder.Start())
	n.Cleanup(func() {
		killProcessesOf(h.home)
		stdin.Close()
		_ = holder.Wait()
	})
	_, err := stdout.Read(make([]byte, 1))
	h.check(err)
	h.holder = strconv.Itoa(holder.Process.Pid)
	h.wrapper = []string{"nsenter", "--target", h.holder, "--net"}
	n.run("ip", "link", "add", name, "type", "veth", "peer", "name", "eth0", "netns", h.holder)
	n.run("ip", "link", "set", name, "master", "bridge0", "up")
	h.ip("address", "add", h.address+"/24", "dev", "eth0")
	h.ip("link", "set", "eth0", "up")
	h.ip("link", "set", "lo", "up")
	return h
}

func (h *machine) ip(args ...string) {
	h.Helper()
	h.network.run(append(append(h.wrapper[:len(h.wrapper):len(h.wrapper)], "ip"), args...)...)
}

// cutOff drops all its packets, with no word to either end.
func (h *machine) cutOff() (mend func()) {
	h.network.run("ip", "link", "set", h.name, "nomaster")
	return func() { h.network.run("ip", "link", "set", h.name, "master", "bridge0") }
}

// cutFrom leaves it able to reach the rest.
func (h *machine) cutFrom(others ...*machine) (mend func()) {
	route := func(verb string) {
		for _, other := range others {
			h.ip("route", verb, "blackhole", other.address)
		}
	}
	route("add")
	return func() { route("del") }
}

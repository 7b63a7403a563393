package pool

// How apx starts apx-pool.

import (
	"encoding/json"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/install"
	"github.com/apx-runtimes/apx/sdk"
)

const programName = "apx-pool"

// Role is what apx-pool is started for. It is the first argument, and a Call the second.
type Role string

// The roles.
const (
	Serve  Role = "serve"
	Work   Role = "work"
	Follow Role = "follow"
	Report Role = "status"
)

// Call is what apx-pool is told, as JSON. It holds no secret.
type Call struct {
	Version int  `json:"version"`
	Pool    Pool `json:"pool"`
	// APX is the program that has started it.
	APX string `json:"apx"`
	// Listen is a server's address, or that of a worker's metrics.
	Listen string `json:"listen,omitempty"`
	// These are for a worker.
	Jobs       int            `json:"jobs,omitempty"`
	Permission sdk.Permission `json:"permission,omitempty"`
	NoSandbox  bool           `json:"no_sandbox,omitempty"`
	// Last is how many runs that have ended a status shows, or a worker keeps.
	Last int `json:"last,omitempty"`
}

// Command finds apx-pool beside apx, or else on PATH.
func (p Pool) Command(role Role, call Call) (executor.Command, error) {
	self, err := install.Current()
	if err != nil {
		return executor.Command{}, err
	}
	path, err := self.Companion(programName, "pools")
	if err != nil {
		return executor.Command{}, err
	}
	call.Version = Version
	call.Pool = p
	call.APX = self.Link
	encoded, err := json.Marshal(call)
	return executor.Command{Path: path, Args: []string{string(role), string(encoded)}}, err
}

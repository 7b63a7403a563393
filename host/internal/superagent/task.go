package superagent

// The arguments that let a run finish unattended. None is a command or a file: a model can only ask for those that the user has set.

import (
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/request"
)

type checkArguments struct {
	Check   bool `json:"check,omitempty" jsonschema:"Afterwards run the check that the user has set for the project, such as its tests. In a worktree it runs anyway."`
	Retries *int `json:"retries,omitempty" jsonschema:"How often to tell the runtime why that check failed, and check again."`
	quotaArgument
}

type quotaArgument struct {
	WaitForQuotaSeconds float64 `json:"wait_for_quota_s,omitempty" jsonschema:"If the runtime is out of quota, wait up to this many seconds for it to come back."`
}

func (a checkArguments) addTo(req *request.Request) error {
	wait, err := durationOf("wait_for_quota_s", a.WaitForQuotaSeconds)
	if err != nil {
		return err
	}
	req.WantsCheck = a.Check
	req.Retries = a.Retries
	req.WaitForQuota = wait
	return nil
}

type worktreeArguments struct {
	Worktree bool   `json:"worktree,omitempty" jsonschema:"Work in a git worktree, so that the user's files stay as they are until the user applies the change."`
	Base     string `json:"base,omitempty" jsonschema:"A branch or commit to start a worktree from, in place of the user's files as they are now."`
}

func (a worktreeArguments) addTo(req *request.Request) {
	req.Worktree = new(a.Worktree || a.Base != "")
	if a.Base != "" {
		req.Base = &a.Base
	}
}

const maxDuration = 7 * 24 * time.Hour

// durationOf takes 0 for an argument that was left out.
func durationOf(argument string, seconds float64) (request.Duration, error) {
	if seconds != 0 && seconds < 1 || seconds > maxDuration.Seconds() {
		return "", fault.Usage.Errorf("%s must be between 1 and %.0f", argument, maxDuration.Seconds())
	}
	return request.DurationOf(time.Duration(seconds * float64(time.Second))), nil
}

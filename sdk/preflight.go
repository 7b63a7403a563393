package sdk

import "context"

// Preflighter is a Runtime whose CLI can be installed and yet be unable to work on a machine, in a way that its output would not show.
type Preflighter interface {
	// Preflight returns what keeps the CLI from working at a level, or nil. It may start programs, but none that calls a model.
	// apx asks before each headless run, so the answer must come fast when all is well. The failure ends the attempt before
	// the CLI starts. `apx env detect` and `apx doctor` ask too, with a Context as in Detect.
	Preflight(ctx context.Context, c Context, r PreflightRequest) (*Failure, error)
}

// PreflightRequest has the fields of a Request that may decide whether the CLI can work.
type PreflightRequest struct {
	Permission Permission
	ExtraArgs  []string
}

// Package fault has the errors that a user can act on, sorted so that each surface can give its own status for them.
package fault

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
)

// Kind sorts errors by whose move it is.
type Kind string

const (
	// Other is any failure that has no other kind.
	Other Kind = ""
	// Usage is bad input or configuration.
	Usage Kind = "usage"
	// NotFound is a name that matches no project, agent or session.
	NotFound Kind = "not_found"
	// Conflict is a request that cannot be met while something else is going on.
	Conflict Kind = "conflict"
	// Unfit is a change that does not fit where it is to go. The request was in order, so a command that ends with it has failed.
	Unfit Kind = "unfit"
	// Missing is a runtime that has no plugin, or whose CLI is not installed.
	Missing Kind = "missing"
	// TimedOut is a run whose time ran out before it could start.
	TimedOut Kind = "timed_out"
	// Killed is a program of apx's own, such as git, that something outside has ended. Another try may well work.
	Killed Kind = "killed"
	// Machine is a disk that is full, out of quota or inodes, or read-only. It says nothing about the request.
	Machine Kind = "machine"
)

// Error can cross from one apx process to another, though its cause stays behind.
type Error struct {
	Kind    Kind   `json:"kind"`
	Message string `json:"message"`

	cause error
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.cause }

// Errorf makes an error of this kind. As in fmt.Errorf, %w wraps a cause.
func (k Kind) Errorf(format string, args ...any) error {
	cause := fmt.Errorf(format, args...)
	return &Error{Kind: k, Message: cause.Error(), cause: cause}
}

// KindOf returns the kind of err, or Other.
func KindOf(err error) Kind {
	if known, ok := errors.AsType[*Error](err); ok && known.Kind != Other {
		return known.Kind
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return Machine
	}
	return Other
}

// IsOfMachine tells whether the same request may well work later, once the machine is well.
func IsOfMachine(err error) bool { return KindOf(err) == Machine || KindOf(err) == Killed }

// Choices lists names for a message.
func Choices[S ~string](names []S) string {
	if len(names) == 0 {
		return "none"
	}
	var list strings.Builder
	for _, name := range names {
		list.WriteString(", " + string(name))
	}
	return list.String()[2:]
}

// The exit statuses of apx's programs.
const (
	ExitFailed    = 1
	ExitUsage     = 2
	ExitTimedOut  = 124
	ExitMissing   = 127
	ExitCancelled = 130
)

// ExitStatus returns the one for a program that ends with err.
func ExitStatus(err error) int {
	switch kind := KindOf(err); {
	case err == nil:
		return 0
	case errors.Is(err, context.Canceled):
		return ExitCancelled
	case kind == Other || kind == Unfit || IsOfMachine(err):
		return ExitFailed
	case kind == Missing:
		return ExitMissing
	case kind == TimedOut:
		return ExitTimedOut
	}
	return ExitUsage
}

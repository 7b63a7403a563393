// Package fault has the errors that a user can act on, sorted so that each surface can give its own status for them.
package fault

import (
	"errors"
	"fmt"
	"strings"
)

// Kind sorts errors by whose move it is.
type Kind string

const (
	// Other is a failure of apx or of the machine.
	Other Kind = ""
	// Usage is bad input or configuration.
	Usage Kind = "usage"
	// NotFound is a name that matches no project, agent or session.
	NotFound Kind = "not_found"
	// Conflict is a request that cannot be met while something else is going on.
	Conflict Kind = "conflict"
	// Missing is a runtime that has no plugin, or whose CLI is not installed.
	Missing Kind = "missing"
)

// Error has plain fields so that it can cross from one apx process to another.
type Error struct {
	Kind    Kind
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an error of this kind.
func (k Kind) Errorf(format string, args ...any) error {
	return &Error{Kind: k, Message: fmt.Sprintf(format, args...)}
}

// KindOf returns the kind of err, or Other.
func KindOf(err error) Kind {
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Kind
	}
	return Other
}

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

// Package pace lets the tests build an apx whose longest waits are shorter. No setting or variable can.
package pace

import "time"

// quick is set by the linker, to anything.
var quick string

// Of returns a wait as it is or, in a build for the tests, a third of it.
func Of(wait time.Duration) time.Duration {
	if quick != "" {
		return wait / 3
	}
	return wait
}

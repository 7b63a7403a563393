package geminifamily

import "strings"

// maxMessage bounds a message that grows with each line.
const maxMessage = 2000

// BadArgument finds the error that yargs, the argument parser of both CLIs, prints just before its help.
type BadArgument struct {
	// Message is empty until the help has begun.
	Message  string
	previous string
}

// Line takes the next line of stderr, as Report.AddStderr returns it.
func (b *BadArgument) Line(text string) {
	switch {
	case b.Message != "" || text == "":
	case strings.HasPrefix(text, "Usage: "):
		b.Message = b.previous
	case strings.HasPrefix(text, "Argument: "): // the detail under "Invalid values:"
		joined := b.previous + " " + text
		b.previous = joined[:min(len(joined), maxMessage)]
	default:
		b.previous = text
	}
}
